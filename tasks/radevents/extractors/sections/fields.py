"""Read what each sentence is by its own form: a name alone, a name and its value, or neither."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.sections import ANSWERS
from radevents.learn.distinct import each_distinct
from radevents.text.lexicon import Lexicon
from radevents.text.sentences import Sentences, wrapped
from radevents.text.tokens import Gap, Shape, Tokens

LONGEST_NAME = 14  # tokens
LONGEST_HEADING = 9  # tokens, for a name with no colon
LONGEST_PLACEHOLDER = 40  # tokens
LONGEST_NON_ANSWER = 24  # tokens
LONGEST_BEFORE_DASH = 2  # tokens of a name, since more before "- ***" are a statement
LONGEST_AFTER_BLANK = 3  # tokens of a name
NO_ANSWER = -1
WORD = re.compile(r"[^\W\d_]+(?:-de-sac)?|\d+")
SPINAL_LEVEL = re.compile(r"\b[ctls]\d\d?(?:\s?[-/\u2013]\s?[ctls]?\d\d?)?\b")
DASHES = frozenset("-\u2013\u2014=")
LEADERS = frozenset("._\u2026")  # repeated, they lead from a name to its value
OPENING, CLOSING = frozenset("[{("), frozenset("]})")


class Kind(IntEnum):
    """What a name stands for, from the widest to the narrowest."""

    NONE = 0
    REGION = 1
    ORGAN = 2
    SIDE = 3
    ITEM = 4
    OTHER = 5
    PROPERTY = 6


class Name(NamedTuple):
    """What the words before a colon, or alone on a line, are."""

    kind: Kind
    has_side: bool
    is_capitals: bool


class Fields(NamedTuple):
    """For each sentence. Ranges are of tokens, and are empty where there is no such part."""

    name_firsts: np.ndarray
    name_ends: np.ndarray
    value_firsts: np.ndarray
    answers: np.ndarray  # in ANSWERS, or NO_ANSWER
    kinds: np.ndarray
    has_side: np.ndarray
    is_capitals: np.ndarray


class Answers(NamedTuple):
    """The places where an answer such as "None seen" stands whole."""

    firsts: np.ndarray
    values: np.ndarray  # in ANSWERS
    is_last: np.ndarray  # whether its line or sentence ends with it, or it follows its question


class FieldReader:
    """Finds names, values and answers by the words of layout.toml."""

    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        self.answers = Lexicon({name: lexicon["answers"][name] for name in (*ANSWERS, "filler")})
        self.words = {
            name: set(words.split()) for part in ("names", "phrases") for name, words in lexicon[part].items()
        }
        self.place_words = set.union(*(self.words[name] for name in ("region", "organ", "side", "narrowing")))
        self.numbered_item = re.compile(
            rf"(?:\b(?:{'|'.join(sorted(self.words['item']))})\s*(?:#|no\.?|number)?|^#)\s*(?:\d\d?|\b[a-f])\s*(?:$|[(,])"
        )
        self.placeholder = re.compile("|".join(lexicon["placeholders"].values()), re.VERBOSE)
        self.describing = re.compile(lexicon["blank_fields"]["describing"], re.VERBOSE)
        self.unanswered = {name: re.compile(pattern, re.VERBOSE) for name, pattern in lexicon["unanswered"].items()}
        self.read_name = lru_cache(maxsize=4096)(self._read_name)

    def find_answers(self, tokens: Tokens) -> Answers:
        """Those that could be a value: after a colon, question mark, dash, dot leader, wide gap or line end."""
        is_line = np.append(tokens.gaps >= Gap.LINE, True)
        classes, lengths = self.answers.find(tokens, is_line[:-1])
        firsts = np.flatnonzero((lengths > 0) & (classes <= len(ANSWERS)))
        is_set_off = (
            (tokens.gaps[firsts] >= Gap.WIDE) & (tokens.shapes[firsts] != Shape.LOWER) & ~wrapped(tokens)[firsts]
        )
        is_bracketed = tokens.among(OPENING)[firsts - 1] & tokens.equal_to(":")[np.maximum(firsts - 2, 0)]
        is_set_off |= is_bracketed | follows_leader(tokens, firsts)
        firsts = firsts[is_set_off | tokens.among({":", "?", *DASHES})[firsts - 1]]
        ends, lengths = firsts + lengths[firsts], np.append(lengths, 0)
        for _ in range(2):  # "None seen today"
            ends = ends + lengths[ends] * ~is_line[ends]
        sign_of = {**dict.fromkeys({".", *CLOSING}, 1), **dict.fromkeys(",;(", 2), **dict.fromkeys(DASHES, 3)}
        signs = np.append(tokens.look_up(sign_of), 0)[ends]
        gaps, shapes = np.append(tokens.gaps, Gap.START)[ends], np.append(tokens.shapes, Shape.SYMBOL)[ends]
        # "No" at the end of a wrapped line is the start of "No effusion".
        goes_on = (gaps == Gap.LINE) & (shapes == Shape.LOWER) & (tokens.shapes[firsts] != Shape.LOWER)
        is_last = (signs == 1) | ((gaps >= Gap.WIDE) & ~goes_on)
        is_whole = is_last | (signs == 2) | ((signs == 3) & (gaps > Gap.NONE))
        is_last |= tokens.equal_to("?")[firsts - 1] & (tokens.gaps[firsts] < Gap.LINE)  # "Effusion? Yes, small"
        values = classes[firsts] - 1
        is_excused = (values == ANSWERS.index("empty")) & ~is_whole & tokens.equal_to(":")[firsts - 1]
        is_excused &= np.append(tokens.among(self.words["excuse"]), False)[ends]
        values[is_excused], is_whole = ANSWERS.index("uncertain"), is_whole | is_excused
        return Answers(firsts[is_whole], values[is_whole], is_last[is_whole])

    def read(self, tokens: Tokens, sentences: Sentences, answers: Answers, is_conclusion: np.ndarray) -> Fields:
        """A name ends at a colon, before an answer, or at a dash or line end if it names a place or an item."""
        firsts, ends, count = sentences.firsts, sentences.ends, len(tokens)
        gaps, shapes = np.append(tokens.gaps, Gap.START), np.append(tokens.shapes, Shape.SYMBOL)

        def first_within(places: np.ndarray, longest: int) -> np.ndarray:
            at = np.append(places, count)[np.searchsorted(places, firsts, "right")]
            return np.where((at < ends) & (at - firsts <= longest), at, 0)

        colons = np.flatnonzero(tokens.equal_to(":"))
        colon = first_within(
            colons[
                (shapes[colons - 1] != Shape.NUMBER)
                | (gaps[colons + 1] > Gap.NONE)
                | (shapes[colons + 1] != Shape.NUMBER)
            ],
            LONGEST_NAME,
        )
        answer = first_within(answers.firsts[answers.is_last], LONGEST_NAME)
        dashes = np.flatnonzero(tokens.among(DASHES))
        dash = first_within(dashes[gaps[dashes + 1] > Gap.NONE], LONGEST_HEADING)
        is_alone = (gaps[sentences.leads] >= Gap.LINE) & (gaps[ends] >= Gap.LINE) & (ends - firsts <= LONGEST_HEADING)
        is_alone &= ~tokens.equal_to(".")[ends - 1]
        value_firsts = np.select([colon > 0, answer > 0, dash > 0, is_alone], [colon + 1, answer, dash + 1, ends], 0)

        named = np.flatnonzero(value_firsts)
        name_firsts, name_ends = firsts.copy(), firsts.copy()
        name_firsts[named], name_ends[named] = _trim(tokens, firsts[named], value_firsts[named])
        names, which = each_distinct(self.read_name, tokens.column(name_firsts[named], name_ends[named]))
        traits = np.zeros((len(firsts), len(Name._fields)), np.int64)
        traits[named] = np.array(names, np.int64).reshape(-1, len(Name._fields))[which]
        kinds = traits[:, 0]

        place = np.minimum(np.searchsorted(answers.firsts, value_firsts), len(answers.firsts))
        skipped = np.append(answers.firsts, -1)[place] - value_firsts
        is_answered = (skipped == 0) | ((skipped == 1) & np.append(tokens.among(OPENING), False)[value_firsts])
        is_answered &= (value_firsts < ends) & (value_firsts > 0)
        is_question = tokens.among({":", "?"})[value_firsts - 1]  # "Is there an effusion? No"
        is_question &= ~tokens.among(self.words["denial"])[firsts]
        is_dashed = (value_firsts == dash + 1) & (dash > 0) & (dash - firsts <= LONGEST_BEFORE_DASH)
        asked = np.flatnonzero((kinds > Kind.NONE) & (is_question | is_dashed) & ~is_answered & (value_firsts < ends))
        is_emphasised = tokens.equal_to("*")[name_firsts[asked] - 1] & (gaps[name_firsts[asked]] == Gap.NONE.value)
        blank = self._left_blank(tokens, asked, value_firsts[asked], ends[asked], is_emphasised)
        names_of_blanks = zip(tokens.read(name_firsts[blank], name_ends[blank]), is_conclusion[blank], strict=True)
        blank = blank[[not self._states_finding(*name) for name in names_of_blanks]]
        is_answered[blank], value_firsts[blank] = True, ends[blank]
        kinds[is_answered & is_question & (kinds == Kind.NONE)] = Kind.OTHER
        kinds[(colon == 0) & ~is_answered & (kinds > Kind.ITEM) | (name_firsts >= name_ends)] = Kind.NONE
        is_named = kinds > Kind.NONE
        values = np.where(is_answered & is_named, np.append(answers.values, NO_ANSWER)[place], NO_ANSWER)
        values[blank] = ANSWERS.index("empty")
        asked = asked[(kinds[asked] == Kind.OTHER) & ~is_answered[asked] & ~is_conclusion[asked]]
        asked = asked[ends[asked] - value_firsts[asked] <= LONGEST_NON_ANSWER]
        is_open = [self._gives_no_answer(value) for value in tokens.read(value_firsts[asked], ends[asked])]
        values[asked[is_open]] = ANSWERS.index("uncertain")
        return Fields(
            name_firsts,
            np.where(is_named, name_ends, name_firsts),
            np.where(is_named, value_firsts, ends),
            values,
            kinds,
            traits[:, 1] > 0,
            traits[:, 2] > 0,
        )

    def _left_blank(
        self, tokens: Tokens, fields: np.ndarray, firsts: np.ndarray, ends: np.ndarray, is_emphasised: np.ndarray
    ) -> np.ndarray:
        """Those of some fields whose value, on the line of its name, only marks where an answer would stand."""
        may_be = (tokens.shapes[firsts] == Shape.SYMBOL.value) | tokens.among(self.words["opens_placeholder"])[firsts]
        may_be &= (tokens.gaps[firsts] < Gap.LINE.value) & (ends - firsts <= LONGEST_PLACEHOLDER)
        may_be &= (tokens.gaps[firsts] > Gap.NONE.value) | ~tokens.among(DASHES)[firsts]  # ":-" is a colon
        may_be &= ~((tokens.gaps[firsts] == Gap.NONE.value) & is_emphasised)  # "**Pneumothorax:**"
        rows = np.flatnonzero(may_be)
        # Most values that open with a word are like "No effusion", so a mark of a choice must follow soon.
        soon = np.minimum(firsts[rows, None] + (1, 2), ends[rows, None] - 1)
        rows = rows[~tokens.equal_to("no")[firsts[rows]] | tokens.among({"/", "|"})[soon].any(axis=1)]
        values = tokens.read(firsts[rows], ends[rows])
        return fields[rows[[not self.placeholder.sub("", value.lower()) for value in values]]]

    def _gives_no_answer(self, value: str) -> bool:
        """Whether a value only points elsewhere, or only says that the place was not seen."""
        words, patterns = " ".join(value.lower().split()).lstrip("(["), self.unanswered
        is_put_off = patterns["elsewhere"].match(words) or patterns["unseen"].match(words)
        return bool(is_put_off) and not patterns["answering"].search(words)

    def _states_finding(self, name: str, is_conclusion: bool) -> bool:
        """Whether a name is no label, as in "New left pneumothorax: *** mm". In a conclusion, one sign is enough."""
        lower = name.lower()
        signs = bool(self.describing.search(lower)), not self.words["side"].isdisjoint(WORD.findall(lower))
        return any(signs) if is_conclusion else all(signs)

    def _read_name(self, text: str) -> Name:
        lower = text.lower()
        without_levels, levels = SPINAL_LEVEL.subn("", re.sub(r"\(.*", "", lower) or lower)
        words = WORD.findall(without_levels)
        has_side = not self.words["side"].isdisjoint(words)
        if (
            not (words or levels)
            or not self.words["verb"].isdisjoint(words)
            or lower.split()[0] in self.words["denial"]
        ):
            kind = Kind.NONE
        elif self.numbered_item.search(lower):
            kind = Kind.ITEM
        elif not self.place_words.issuperset(words):
            is_property = words[-1] in self.words["property"] and self.words["organ"].isdisjoint(words)
            kind = Kind.PROPERTY if is_property else Kind.OTHER
        elif not self.words["region"].isdisjoint(words) and self.words["organ"].isdisjoint(words):
            kind = Kind.REGION
        elif levels or not self.words["organ"].isdisjoint(words) or not has_side:
            kind = Kind.PROPERTY if len(words) == 1 and words[0] in self.words["property"] else Kind.ORGAN
        else:
            kind = Kind.SIDE
        return Name(kind, has_side, text.isupper() and any(len(word) > 3 for word in words))


def follows_leader(tokens: Tokens, places: np.ndarray) -> np.ndarray:
    """For each of some tokens, whether a row of dots or underscores leads to it on its line."""
    is_leader = tokens.among(LEADERS)
    return is_leader[places - 1] & is_leader[np.maximum(places - 2, 0)] & (tokens.gaps[places] < Gap.LINE)


def names_after_blanks(tokens: Tokens) -> np.ndarray:
    """Where the next field starts on the line of a blank one, as in "Pneumothorax: *** Effusion: None"."""
    colons = np.flatnonzero(tokens.equal_to(":"))
    at = (colons[:, None] - np.arange(1, LONGEST_AFTER_BLANK + 1)).ravel()
    at = at[at > 2]
    at = at[(tokens.gaps[at] == Gap.SPACE.value) & (tokens.shapes[at - 1] == Shape.SYMBOL.value)]
    at = at[(tokens.shapes[at] == Shape.TITLE.value) | (tokens.shapes[at] == Shape.UPPER.value)]
    if not len(at):
        return at
    is_rule, is_word = tokens.among("*_"), tokens.ends[at - 2] - tokens.starts[at - 2] > 1  # and not the tick of "[x]"
    return at[(is_rule[at - 1] & is_rule[at - 2] & is_rule[at - 3]) | (tokens.among("]>}")[at - 1] & is_word)]


def excess_leaders(tokens: Tokens) -> np.ndarray:
    """The tokens of each leader after its third, which would only make a name too long."""
    at = np.flatnonzero(tokens.among(LEADERS) & (tokens.gaps < Gap.LINE))
    at = at[3:][at[3:] - at[:-3] == 3]
    return at[np.append(tokens.gaps, Gap.START)[at + 1] < Gap.LINE]


def _trim(tokens: Tokens, firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the colon, and without decoration such as "**"."""
    is_edge = tokens.among({":", "?", "*", "_", ".", "[", "]", *DASHES})
    for _ in range(LONGEST_NAME):
        is_loose_end = (firsts < ends) & is_edge[ends - 1]
        ends = ends - is_loose_end
        is_loose_start = (firsts < ends) & is_edge[np.minimum(firsts, len(tokens) - 1)]
        firsts = firsts + is_loose_start
        if not (is_loose_end | is_loose_start).any():
            break
    return firsts, ends
