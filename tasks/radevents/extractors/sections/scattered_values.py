"""Bring together a field that is named for a finding and a value that is given in parts.

"Pneumothorax: Right: No  Left: Yes" has a value for each side. In "Pneumothorax: ***" the value may have been dictated
on the next line. Each is made one sentence. As with boxes that are not ticked, what would mislead is not read: the
placeholder, and the side that lacks the finding. The words are those of [scattered_values] in layout.toml.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.sections.fields import DASHES, FieldReader, Kind
from radevents.text.sentences import Boundary
from radevents.text.tokens import Gap, Shape, Tokens

LONGEST_NAME, LONGEST_VALUE = 8, 80  # tokens
REACH = 400  # characters of each, so that no pattern takes long
SIDE_WITHIN = 6  # tokens from the start of a value, as in "None seen on the right"
AFTER_NAME = frozenset({":", "?", *DASHES})
OPENS_PLACEHOLDER = frozenset({*"*_[{<", "xx", "xxx", "xxxx"})
NAME = re.compile(r"(?:^|[.;:]|\s{3})\W*(?P<name>[^\W\d][^.;:]*?)\W*\Z")

# Each name in angle brackets stands for a list of words, or for a pattern above it.
PATTERNS = {
    "space": r"[^\S\n]",
    "side": r"\(? <sides> \)? (?:[\s-]<paired>)?",
    "link": r"<space>* (?: [:=\u2013\u2014.-]+ <space>* )? \[?",
    "absent": r"(?:<no>|<lacking>) (?:\s<filler>)*",
    "blank": r"(?: <empty> | [_*]{2,} | <space>*\] )",
    "stated": r"(?:<yes>|<uncertain>|<grade>)",
    "size": r"\d[\d.x\s]{0,15}[mc]m\b",
    "on_side": r"\s (?:(?:on|in)\s(?:the\s)?)? <side>",
    "ends": r"(?= <space>* (?: [,;/|.)\]\n] | \Z | (?:and|but)\b | <side> ) | \s\s )",
    "next_side": r"\W+ (?:(?:and|but)\s)? (?: <side><link> (?:<absent>|<blank>|<stated>|<size>) | <absent><on_side> )",
    "side_first": r"""<side> <link> (?: (?P<no><absent>) \]? <ends> | (?P<blank><blank>) <ends> |
        (?:<stated>|<size>) [^\n]*? (?= <next_side> | \.(?!\d) | \n | \Z ) )""",
    "side_last": r"(?: (?P<no_first><absent>) | <stated> (?:[\s-](?:to[\s-])?<grade>)* ) <on_side> <ends>",
    "part": r"""(?: [^\w\n] | and\b | but\b )*? (?:\n[^\w\n]*?)? (?:[a-d][.)]\s+)?
        (?P<part> <side_first> | <side_last> )""",
    "pair": r"""(?P<side_1> <sides> \s?/\s? ) (?P<side_2><sides>) \)? <link>
        (?P<value_1> (?:(?P<no_1><absent>)|<stated>) \s?/\s? ) (?: (?P<no_2><absent>) | <stated> )""",
    "describing": r"(?:<absent>|<stated>|<size>|<side>|<place>)",
    "dictated": r"""\s* (?:(?:<sides>|<place>)[\s,-]{1,2}){0,4} (?:<absent>|<stated>|<size>)
        (?:[\s,-]{1,2}<describing>){0,12} (?: [,.;] | \s*\Z | \s<tail> )""",
}


class Value(NamedTuple):
    """Where a value ends in the text from its start, and the spans in it that are not to be read."""

    end: int
    dropped: list[tuple[int, int]]


class ScatteredValues:
    """Finds such values by the words of layout.toml."""

    def __init__(self, lexicon: Mapping[str, Any], fields: FieldReader) -> None:
        lists = {name: words.split() for name, words in (lexicon["answers"] | lexicon["scattered_values"]).items()}
        patterns = {name: _any_of(phrases) for name, phrases in lists.items()}
        for name, pattern in PATTERNS.items():
            patterns[name] = re.sub(r"(?<!\?P)<(\w+)>", lambda part: patterns[part[1]], pattern)
        self.part, self.pair, self.size, self.dictated = (
            re.compile(patterns[name], re.X | re.I) for name in ("part", "pair", "size", "dictated")
        )
        self.names_finding = re.compile(
            rf"{lexicon['call_records']['finding']} | \b{patterns['other_findings']}", re.X | re.I
        )
        self.fields, self.sides, self.paired = (
            fields,
            lists["sides"],
            {name.partition("_")[0] for name in lists["paired"]},
        )
        opening = ("yes", "no", "uncertain", "empty", "grade", "lacking")
        self.openers = {phrase.partition("_")[0] for name in opening for phrase in lists[name]}

    def join(self, tokens: Tokens, boundaries: np.ndarray) -> np.ndarray:
        """Mark each such value as part of its name's sentence. Returns for each token whether it is not to be read."""
        is_dropped, end = np.zeros(len(tokens), bool), 0
        for first, limit, before, text in self._candidates(tokens):
            if first >= end and self._is_finding(before[-REACH:]) and (value := self._read(text[:REACH])):
                offsets = tokens.starts[first:limit] - tokens.starts[first]
                end = first + int(offsets.searchsorted(value.end))
                for start, stop in first + offsets.searchsorted(value.dropped):
                    is_dropped[start:stop] = True
                boundaries[first:end], gaps = Boundary.NEVER, tokens.gaps[first:end]
                gaps[(gaps > Gap.SPACE) | np.append(True, is_dropped[first : end - 1])] = Gap.SPACE
        return is_dropped

    def is_finding_field(self, sentence: str) -> bool:
        """Whether it is a finding's name and a plain value, as "Consolidation: (R) present" is."""
        name, colon, value = sentence[:REACH].partition(":")
        return bool(colon and (self.part.match(value) or self.dictated.match(value)) and self._is_finding(name))

    def _candidates(self, tokens: Tokens) -> Iterator[tuple[int, int, str, str]]:
        """Where a value may start, how far it may reach, and the text before and from there. Few reports have any."""
        sides, last = np.flatnonzero(tokens.among(self.sides)), len(tokens) - 1
        after, opens, is_set_off = np.minimum(sides + 1, last), tokens.among(self.openers), tokens.among(AFTER_NAME)
        is_marked = (tokens.shapes[after] == Shape.SYMBOL) | (tokens.gaps[after] >= Gap.LINE) | (sides == last)
        is_marked |= tokens.among(self.paired)[after]
        leading = sides[is_marked | opens[after] | (tokens.shapes[after] == Shape.NUMBER)]
        marked = leading[tokens.shapes[leading - 1] == Shape.SYMBOL]  # by "-" or "a."
        bullets = np.append(marked - 1, (marked - 2)[tokens.gaps[marked - 2] == Gap.LINE])
        before = (sides[is_marked, None] - np.arange(1, SIDE_WITHIN)).ravel().clip(0)
        trailing = before[opens[before] & is_set_off[before - 1]]
        blanks = np.flatnonzero(tokens.among(OPENS_PLACEHOLDER) & np.roll(is_set_off, 1))
        firsts = np.unique(np.concatenate([leading, bullets, trailing, blanks]))
        gaps = tokens.gaps[firsts]
        is_pair = tokens.equal_to("/")[np.minimum(firsts + 1, last)]
        firsts = firsts[(gaps < Gap.START) & ((gaps == Gap.LINE) | is_set_off[firsts - 1] | is_pair)]
        limits = np.minimum(firsts + LONGEST_VALUE, tokens.bounds[tokens.doc_index[firsts] + 1])
        names = tokens.read(np.maximum(firsts - LONGEST_NAME, tokens.bounds[tokens.doc_index[firsts]]), firsts)
        return zip(firsts.tolist(), limits.tolist(), names, tokens.read(firsts, limits), strict=True)

    def _is_finding(self, before: str) -> bool:
        """Whether the text before a value ends in a name that is a finding's, with no side."""
        if before.endswith(".") or not (named := NAME.search(before.rpartition("\n")[2])):
            return False
        name = self.fields.read_name(named["name"])
        return name.kind == Kind.OTHER and not name.has_side and bool(self.names_finding.search(named["name"]))

    def _read(self, text: str) -> Value | None:
        line, below, *_ = *text.split("\n", 2), ""
        if not self.fields.placeholder.sub("", line.lower()):
            is_value = self.dictated.match(below) and not self.names_finding.search(below)
            return Value(len(line) + len(below) - len(below.lstrip()) + 2, [(0, len(line))]) if is_value else None
        if pair := self.pair.match(text):
            return _read_pair(pair)
        parts: list[re.Match[str]] = []
        while len(parts) < 2 and (part := self.part.match(text, parts[-1].end() if parts else 0)):
            parts.append(part)
        absent = [part for part in parts if part["no"] or part["no_first"]]
        stated = [part for part in parts if part not in absent and not part["blank"]]
        if not absent and all(self.size.search(part[0]) for part in stated):
            return None  # sizes are a list of lesions, which `findings` reads
        kept, end = [part.span("part") for part in stated or absent], parts[-1].end()
        if len(absent) == 2:  # "Right: none, left: none" is "none"
            kept = [absent[-1].span("no" if absent[-1]["no"] else "no_first")]
        return Value(end, [(0, kept[0][0]), (kept[-1][1], end)])


def _read_pair(pair: re.Match[str]) -> Value:
    """Of "R/L: no/yes", only "L: yes" is read."""
    if bool(pair["no_1"]) == bool(pair["no_2"]):
        return Value(pair.end(), [pair.span("value_1")])
    if pair["no_1"]:
        return Value(pair.end(), [pair.span("side_1"), pair.span("value_1")])
    first_slash, last_slash = pair[0].index("/"), pair[0].rindex("/")
    return Value(pair.end(), [(first_slash, pair.end("side_2")), (last_slash, pair.end())])


def _any_of(phrases: list[str]) -> str:
    """A pattern for some phrases, which tries the longest first."""
    escaped = (re.escape(phrase).replace("_", r"\s") for phrase in sorted(phrases, key=len, reverse=True))
    return rf"(?:(?:{'|'.join(escaped)})(?!\w))"
