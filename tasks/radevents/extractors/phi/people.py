"""Names that their place gives away: after a title, in a header's field or a signature, or after "her daughter".

The cues are in people.toml. After one, words are taken for as long as they can be part of a name or a list of names.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from radevents.extractors.phi.patterns import Identifier
from radevents.extractors.phi.words import Words
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.tokens import Gap, Shape, Tokens

# What parts two words of a list of names, and a word. A wider gap, or any other mark, ends the list.
NEXT_WORD = re.compile(r"(\.?[ \xa0]?[,;/&^(]?\)?[ \xa0]?|\.?[ \xa0]*\r?\n[ \t]*)([^\W\d_](?:[\w'\u2019\\-]*\w)?)")
OPENING = re.compile(r"\.?(?: ?\(s\))?[ \t]*([:=/#-]?)[ \t]*")
AFTER_A_CLOSING = re.compile(r"(,?\s{0,6})")
FIELD_END = re.compile(r"[\n\r\t(\[,;/]|  | (?:on|at|and) |\d|\w+:|$", re.I)
DOTTED_DEGREE = re.compile(r"(?:M\.D|D\.O|R\.N|Ph\.D|N\.P|P\.A)\b")
BEFORE_A_RELATIVE = re.compile(r"\b([^\W\d_]{2,})(?:, | \()(?:his|her|their|(?:the )?patient['\u2019]s) \Z")
MOST_WORDS = 24  # after one cue
LONGEST_NAME = 4  # words


class People:
    """Finds the names that follow cues."""

    def __init__(self, folder: Path, words: Words) -> None:
        given = read_toml(folder / "people.toml")
        self.words, self.cues = words, Lexicon(given["cues"])
        self.lists = {name: frozenset(listed.split()) for name, listed in given["lists"].items()}
        self.titles = frozenset(given["cues"]["title"].split())
        self.passed_over = self.lists["roles"] | self.titles | words.lists["degree"]
        self.given_names = words.lists["given"] | self.lists["given_names_that_are_words"]
        self.listed_names = self.given_names | words.lists["family"]

    def find(self, tokens: Tokens) -> Iterator[tuple[int, Identifier]]:
        """Each name, with the number of its text."""
        kinds, lengths = self.cues.find(tokens)
        for at in np.flatnonzero(lengths).tolist():
            text_no, kind = int(tokens.doc_index[at]), self.cues.names[kinds[at]]
            text, start, end = tokens.texts[text_no], int(tokens.starts[at]), int(tokens.ends[at + lengths[at] - 1])
            cue, opening = text[start:end], next(OPENING.finditer(text, end))
            has_colon = opening[1] == ":" or cue.endswith("/")
            if cue.lower() in self.lists["closings"]:  # the name stands on the next line
                opening = next(AFTER_A_CLOSING.finditer(text, end))
            if kind == "title" and not self._is_title(cue):
                continue
            if kind == "patient_field" and not has_colon:
                continue
            is_field = has_colon and kind in ("staff_field", "signature") and self._is_short(text, opening.end())
            names = self._names_from(text, opening.end() if opening[1] else end, cue.lower(), kind, is_field)
            yield from ((text_no, name) for name in names)
            before = kind == "relative" and BEFORE_A_RELATIVE.search(text, max(0, start - 60), start)
            if before and before[1].istitle() and self._is_rare_or_a_name(before[1]):  # "Barnaby, his brother"
                yield text_no, Identifier(*before.span(1), "name")
        is_given = tokens.where(self.given_names.__contains__)
        for starts, length in ((self._subjects(tokens, is_given), 2), (self._banners(tokens, is_given), 3)):
            for at in np.flatnonzero(starts).tolist():
                span = int(tokens.starts[at]), int(tokens.ends[at + length - 1])
                yield int(tokens.doc_index[at]), Identifier(*span, "name")

    def _banners(self, tokens: Tokens, is_given: np.ndarray) -> np.ndarray:
        """Where a line opens with a family name, a comma and a given name, though both are words: "GREEN, DAWN"."""
        is_family = tokens.where(self.words.lists["family"].__contains__) & (tokens.gaps >= Gap.LINE)
        return is_family[:-2] & tokens.equal_to(",")[1:-1] & (is_given & (tokens.shapes != Shape.LOWER))[2:]

    def _subjects(self, tokens: Tokens, is_given: np.ndarray) -> np.ndarray:
        """Where a given name and another capitalised word stand before a verb: "Grace Church was told"."""
        is_title, goes_on = tokens.shapes == Shape.TITLE, tokens.gaps == Gap.SPACE
        is_verb = tokens.where(self.words.lists["after_a_person"].__contains__) & (tokens.shapes == Shape.LOWER)
        is_surname = is_title & ~tokens.where(self.words.lists["named_thing"].__contains__)
        is_given = is_title & is_given
        return is_given[:-2] & (is_surname & goes_on)[1:-1] & (is_verb & goes_on)[2:]

    def _is_title(self, written: str) -> bool:
        """MR, MS and "miss" are also an exam, a disease and a verb."""
        return written.istitle() or written.lower() not in self.lists["titles_with_another_sense"]

    def _is_short(self, text: str, start: int) -> bool:
        """Whether a field's value is a name, and not a sentence."""
        value = text[start : start + 100]
        return len(value[: next(FIELD_END.finditer(value)).start()].split()) <= LONGEST_NAME

    def _is_rare_or_a_name(self, word: str) -> bool:
        lower = word.lower()
        is_known = lower in self.words.ordinary or word.upper() in self.words.abbreviations
        return lower not in self.lists["never_names"] and (lower in self.listed_names or not is_known)

    def _names_from(self, text: str, at: int, cue: str, kind: str, is_field: bool) -> Iterator[Identifier]:
        previous, particles = "", None
        has_lines = cue.split()[0] in self.lists["lists_of_recipients"]
        has_several = kind != "relative" or cue.endswith(("s", "children"))
        is_after_title, is_after_name = kind == "title", False
        for _ in range(MOST_WORDS):
            if not (match := NEXT_WORD.match(text, at)):
                break
            (gap, word), (start, at) = match.groups(), match.span(2)
            lower = word.lower().removesuffix("'s")
            is_initial = len(word) == 1 and (word.isupper() or text[at : at + 1] == ".")
            ends_sentence = gap.startswith(".") and not (len(previous) == 1 or is_after_title)
            wraps = is_after_title or (is_after_name and previous in self.words.lists["given"] and word.istitle())
            if "\n" in gap and (has_lines or (is_field and not previous)) and word[0].isupper():
                wraps |= self._is_rare_or_a_name(word) and self._is_short(text, start)
            if text[at : at + 1] == ":" or ends_sentence or ("\n" in gap and not wraps):
                break
            if is_after_name and (degree := DOTTED_DEGREE.match(text, start)):
                at, lower = degree.end(), degree[0][-1]
            elif lower in self.lists["particles"] and not is_initial:
                particles = (particles[0] if particles else start, at)
            elif lower in self.passed_over or (lower == "and" and is_after_name and has_several):
                is_after_title = lower in self.titles and self._is_title(word)
            elif (is_initial and (is_field or is_after_name or lower not in "ai" or is_after_title)) or (
                not is_initial and self._may_be_name(word, kind, is_field or is_after_title)
            ):
                yield Identifier(particles[0] if particles else start, at, "name")
                particles, is_after_title, is_after_name = None, False, True
            else:
                break
            previous = lower
        if particles and (is_field or is_after_title):  # Dr. Le
            yield Identifier(*particles, "name")

    def _may_be_name(self, word: str, kind: str, is_expected: bool) -> bool:
        lower = word.lower().removesuffix("'s")
        if lower in self.lists["never_names"] or self.words.cue_of.get(lower) in ("unit", "label", "at", "from"):
            return is_expected and word.istitle() and lower in self.listed_names
        is_ordinary = all(part in self.words.ordinary for part in lower.split("-"))
        if is_expected:
            return True
        if word[0].isupper() and not word.isupper():
            return kind in ("signature", "told", "alias") or lower in self.listed_names or not is_ordinary
        # With no capital to go by, a short unknown word is more likely an abbreviation.
        if is_ordinary or word.upper() in self.words.abbreviations:
            return False
        is_long = len(word) > 4 and kind != "staff_field"
        return lower in self.listed_names or is_long or kind in ("signature", "alias")
