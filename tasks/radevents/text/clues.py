"""Work out a regular expression's clues: some words or parts of words, of which every match holds one.

Clues are *folded*: in lower case, with one space for each run of anything but the letters a to z. So the clues of
`\\bno (?:new|acute) \\w+|heal(?:ed|ing)` are " no new ", " no acute ", "healed" and "healing".

The expression is spelled out as outlines, such as " no new *", in which * stands for anything. An outline may allow
more than the expression does, but never less. The longest known part of each outline is a clue.
"""

import re
from re import _parser  # type: ignore[attr-defined]  # the standard library has no public parser
from typing import Any

UNKNOWN = "*"
ANYTHING, NOTHING, BREAK = frozenset([UNKNOWN]), frozenset([""]), frozenset([" "])
LONG_ENOUGH = 11  # characters, at which a clue is rare
MOST_OUTLINES, MOST_IN_CLASS = 600, 3
NO_LETTERS = ("CATEGORY_SPACE", "CATEGORY_DIGIT", "CATEGORY_NOT_WORD")
NOT_A_WORD_CHARACTER = str(_parser.parse(r"\w"))


def fold(character: str) -> str:
    """The letter in lower case, or a space."""
    return character.lower() if character.isascii() and character.isalpha() else " "


def clues_of(pattern: re.Pattern[str]) -> set[str]:
    """A pattern that needs no letter gets the clue " ", which every text holds."""
    return {_longest_part(outline) or " " for outline in _outlines(_parser.parse(pattern.pattern, pattern.flags))}


def _outlines(sequence: Any) -> frozenset[str]:
    outlines, letters = NOTHING, ""
    for operator, argument in sequence:
        if operator.name == "LITERAL":
            letters += fold(chr(argument))
        else:
            outlines = _joined(_joined(outlines, frozenset([letters])), _of_operator(operator.name, argument))
            letters = ""
    return _joined(outlines, frozenset([letters]))


def _of_operator(operator: str, argument: Any) -> frozenset[str]:
    match operator:
        case "SUBPATTERN":
            return _outlines(argument[-1])
        case "BRANCH":
            return frozenset().union(*map(_outlines, argument[1]))
        case "IN":
            members = frozenset(_of_member(kind.name, value) for kind, value in argument)
            return members if UNKNOWN not in members and len(members) <= MOST_IN_CLASS else ANYTHING
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, repeated = argument
            once = _outlines(repeated)
            if most > 1 and not once <= BREAK | NOTHING:
                return _joined(once, ANYTHING) if least else ANYTHING
            return once if least else once | NOTHING
        case "AT":
            return BREAK if argument.name == "AT_BOUNDARY" else NOTHING
        case "ASSERT_NOT":
            return BREAK if str(argument[1]) == NOT_A_WORD_CHARACTER else NOTHING
        case "ASSERT":
            return NOTHING
    return ANYTHING


def _of_member(kind: str, value: Any) -> str:
    """Of a class such as [sz] or [\\d-]."""
    if kind == "LITERAL":
        return fold(chr(value))
    is_no_letter = (kind == "RANGE" and value[1] < ord("A")) or (kind == "CATEGORY" and value.name in NO_LETTERS)
    return " " if is_no_letter else UNKNOWN


def _joined(heads: frozenset[str], tails: frozenset[str]) -> frozenset[str]:
    if tails == NOTHING:
        return heads
    if len(heads) * len(tails) > max(MOST_OUTLINES, 2 * len(heads), 2 * len(tails)):  # keep the more telling side
        if _shortest_clue(heads) >= _shortest_clue(tails):
            tails = ANYTHING
        else:
            heads = ANYTHING
    return frozenset(_shortened(head + tail) for head in heads for tail in tails)


def _shortened(outline: str) -> str:
    """Without the parts that cannot become its clue, so that many outlines become one."""
    while "  " in outline:
        outline = outline.replace("  ", " ")
    if len(longest := _longest_part(outline)) >= LONG_ENOUGH:
        return f"*{longest[:LONG_ENOUGH]}*"
    first, *inner = outline.split(UNKNOWN)
    return f"{first}*{max(inner[:-1], key=len)}*{inner[-1]}" if len(inner) > 2 else outline


def _shortest_clue(outlines: frozenset[str]) -> int:
    return min(len(_longest_part(outline)) for outline in outlines)


def _longest_part(outline: str) -> str:
    return max(outline.split(UNKNOWN), key=len)
