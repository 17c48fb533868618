"""Find time expressions by the rules of times.toml."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from functools import cached_property, lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.rows import CACHED
from radevents.extractors.temporal.values import Calendar, Said, Value, date_order
from radevents.learn.ranges import spread
from radevents.text.patterns import Pattern, compile_pattern
from radevents.text.tokens import Tokens

GAP = re.compile(r"[\s\-\u2010\u2011]+")
NAME = re.compile(r"\{([a-z_]+)\}")
LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)  # unlike str.lower, it keeps offsets true
CASED = "(?-i:"
FUTURE_REACH = 60  # characters before a date in which a word such as "will" counts


class Time(NamedTuple):
    """A time expression: its report's place in the batch, its characters, its type and its value."""

    report: int
    start: int
    end: int
    type: str
    value: Value


class Rule(NamedTuple):
    """One pattern of times.toml. `reading` names the method of Calendar that gives its value."""

    type: str
    needs: int
    reading: str | None
    pattern: Pattern
    is_cased: bool


class TimeFinder:
    """`order` says how to read 3/4/24 in a report whose other dates do not show it."""

    def __init__(self, source: Mapping[str, Any], order: str = "unknown") -> None:
        self.source, self.order = source, order
        self.meanings = {
            name: {word.replace("_", " "): value for value, words in values.items() for word in words.split()}
            for name, values in {**source["meanings"], "numeral": source["numbers"]}.items()
        }
        self.lists = {name: list(words) for name, words in self.meanings.items()}
        self.lists |= {name: [w.replace("_", " ") for w in words.split()] for name, words in source["words"].items()}
        needed = dict.fromkeys(["digit", "age", *(rule["needs"] for rule in source["rules"])])
        self.bits = {name: 1 << n for n, name in enumerate(needed)}
        self.word_bits: dict[str, int] = {}
        for name, bit in self.bits.items():
            for phrase in self.lists.get(name, ()):
                word = phrase.split()[-1].split(".")[0]
                self.word_bits[word] = self.word_bits.get(word, 0) | bit
        self._matches = lru_cache(CACHED)(self._find_matches)

    @cached_property
    def rules(self) -> list[Rule]:
        """Compiled at first use, since most batches hold no time."""
        return [
            Rule(rule["type"], self.bits[rule["needs"]], rule.get("reading"), self._compile(pattern), CASED in pattern)
            for rule in self.source["rules"]
            for pattern in rule["patterns"]
        ]

    @cached_property
    def future(self) -> Pattern:
        """Words such as "will", after which a date with no year lies ahead."""
        return self._compile("{future}")

    def _compile(self, pattern: str) -> Pattern:
        def expand(name: re.Match[str]) -> str:
            words = sorted(self.lists.get(name[1], ()), key=len, reverse=True)
            return self.source["parts"].get(name[1]) or f"(?:{'|'.join(word.replace('.', '[.]') for word in words)})"

        while NAME.search(pattern):
            pattern = NAME.sub(expand, pattern)
        pattern = pattern.replace(" ?", f"(?:{GAP.pattern})?").replace(" ", GAP.pattern)
        # Matching lower case is much faster than ignoring case, so only a pattern that looks at capitals gets them.
        return compile_pattern(rf"\b(?=\w)(?<!\d[.,/:])(?:{pattern})(?!\w)", re.I if CASED in pattern else 0)

    def triggers(self, tokens: Tokens, sentences: Ranges) -> np.ndarray:
        """For each sentence, a bit for each list of which it holds a word. The "year" of "year-old" is none."""
        positions, bounds = spread(*sentences)
        used, ids = np.unique(tokens.ids[positions], return_inverse=True)
        words = [tokens.lower[word].removesuffix("'s") for word in used.tolist()]
        bits = np.array([word[0].isdigit() or self.word_bits.get(word, 0) for word in words], np.int64)[ids]
        ages = np.flatnonzero(bits == self.bits["age"])
        bits[np.maximum(ages[:, None] - np.arange(3), 0)] &= ~(self.bits["age"] | self.bits["unit"])
        return np.bitwise_or.reduceat(bits, bounds[:-1])

    def find(self, tokens: Tokens, sentences: Ranges, day_of: Callable[[int], date | None]) -> list[Time]:
        """The function gives a report's day, from its place in the batch."""
        triggers = self.triggers(tokens, sentences)
        firsts, ends = sentences.take(triggers > 0)
        places = tokens.doc_index[firsts], tokens.starts[firsts], triggers[triggers > 0]
        by_report: dict[int, list[tuple[int, Rule, re.Match[str], Said]]] = {}
        for text, report, shift, bits in zip(tokens.read(firsts, ends), *(p.tolist() for p in places), strict=True):
            for rule, match in self._matches(text, bits):
                said = {name: GAP.sub(" ", words.lower()) for name, words in match.groupdict().items() if words}
                by_report.setdefault(report, []).append((shift, rule, match, said))
        times = []
        for report, matches in by_report.items():
            calendar = Calendar(self.meanings, day_of(report), date_order((said for *_, said in matches), self.order))
            for shift, rule, match, words in matches:
                start, end = match.span("span" if "span" in match.re.groupindex else 0)
                before = match.string[max(0, start - FUTURE_REACH) : start]
                calendar.is_future = bool(self.future.search(before.lower()))
                value = Value()
                with suppress(ValueError, KeyError, ArithmeticError):  # 31 February is a date with no value
                    value = getattr(calendar, rule.reading)(words) if rule.reading else value
                times.append(
                    Time(report, shift + start, shift + end, "duration" if value.is_offset else rule.type, value)
                )
        return times

    def _find_matches(self, text: str, bits: int) -> list[tuple[Rule, re.Match[str]]]:
        lower = text.translate(LOWER)
        matches = [
            (rule, match)
            for rule in self.rules
            if rule.needs & bits
            for match in rule.pattern.finditer(text if rule.is_cased else lower)
        ]
        reached, kept = 0, []
        for rule, match in sorted(matches, key=lambda pair: (_precedence(pair[1]), bool(pair[0].type))):
            if _precedence(match)[0] >= reached:
                reached = match.end()
                kept += [(rule, match)] * bool(rule.type)
        return kept


def _precedence(match: re.Match[str]) -> tuple[int, int]:
    return match.start("span" if "span" in match.re.groupindex else 0), -match.end()
