"""Read who signed a report, for extracts that do not say who the radiologist is."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from radevents.vocabulary import VOCABULARY

WORDS = VOCABULARY["signatures"]
NOT_A_NAME = rf"(?:{'|'.join(WORDS['not_a_name'].split())}|{WORDS['degrees']})(?![\w'-])"
WORD = rf"(?!{NOT_A_NAME})(?:[^\W\d_]\.|[^\W\d_]+(?:['\u2019-][^\W\d_]+)*)"
WHEN = r"(?:(?:on|at|[ap]\.?m\.?|[ecmp][sd]t|\d[\d/:.-]*)[ ,]+){0,6}"
NAME = (
    rf"(?P<name>(?P<title>(?:{WORDS['titles']})\.? +)?(?P<words>{WORD}(?:(?: +|(?<=\.)){WORD}){{0,3}})"
    rf"(?:, +{WORD}(?: +{WORD})?(?=,? +(?:{WORDS['degrees']})(?!\w)))?(?P<degree>,? +(?:{WORDS['degrees']})(?!\w))?)"
)
SIGNATURES = [
    re.compile(rf"\b(?:{verbs})[ ,]*{WHEN}(?:(?:by\b ?:?|[:-])\s*{WHEN})?(?:(?:{WORDS['roles']})[ ,:]+)*{NAME}", re.I)
    for verbs in WORDS["verbs"]
]
CUE, ADDENDUM = re.compile(WORDS["cue"]), re.compile(WORDS["addendum"], re.I)
VERB_STEMS = sorted({*re.findall("[a-z]{4,}", " ".join(WORDS["verbs"]))})  # each of the verbs begins with one
NOT_THE_REPORT = re.compile(WORDS["not_the_report"], re.I)


def may_be_signed(texts: Sequence[str | None]) -> list[bool | None]:
    """A quick test of many texts at once. `signer_of` finds nobody in one that fails it."""
    has_verb = rf"\b(?:{'|'.join(VERB_STEMS)})"
    return pc.match_substring_regex(pa.array(texts, pa.large_string()), has_verb, ignore_case=True).to_pylist()


def signer_of(text: str) -> str | None:
    """Who signed or approved it, else who read or dictated it. Whoever signs only an addendum is not its author."""
    lowered = text.lower()
    verbs = [place for stem in VERB_STEMS if (place := lowered.find(stem)) >= 0]
    if not verbs or not CUE.search(lowered):
        return None
    # The patterns are slow, so they start at the first verb. A few letters, such as İ, are longer in lower case.
    start, addendum = min(verbs) if len(lowered) == len(text) else 0, ADDENDUM.search(text, 1)
    for pattern in SIGNATURES:
        for signature in pattern.finditer(text, start, addendum.start() if addendum else len(text)):
            clause = re.split(r"[.\n]", text[max(0, signature.start() - 60) : signature.start()])[-1]
            if _is_name(signature) and not NOT_THE_REPORT.search(clause):
                return signature["name"]
    return None


def _is_name(signature: re.Match[str]) -> bool:
    """With no title or degree, it takes a colon or "by" and two words with capitals."""
    if signature["title"] or signature["degree"]:
        return True
    words, opening = signature["words"].split(), signature.string[signature.start() : signature.start("name")].lower()
    is_introduced = ":" in opening or ("by" in opening and not signature["words"].isupper())
    return is_introduced and len(words) > 1 and words[0][0].isupper() and words[-1][0].isupper()
