"""The features by which the classifier tells whether two mentions are one finding."""

import zlib
from collections.abc import Sequence

import numpy as np

from radevents.extractors.findings.linking import SIZES, Linker, Pairs
from radevents.extractors.findings.mention_table import Mentions
from radevents.extractors.sections import ORDER_SECTIONS
from radevents.learn.classifier import Channel

SAME, DIFFERENT = "same", "different"
PRIME = 1_000_003  # three traits fit one code
TRAITS = ("concepts", "where", "intro", "role", "side", "site", "organ", "size", "number", "plural", "words", "clash")
COMBINED = (
    *(("concepts", name) for name in ("where", "intro", "size", "plural", "words", "organ")),
    *(("where", name) for name in ("intro", "size", "side", "site", "plural", "words")),
    *(("where", "intro", name) for name in ("concepts", "role")),
    ("intro", "role"),
)
# Each feature as three places among the traits, of which 0 is none.
FEATURES = np.array([[0, 0, *(TRAITS.index(n) + 1 for n in names)][-3:] for names in (*zip(TRAITS), *COMBINED)])


def _numbers(*values: str | None) -> np.ndarray:
    return np.array([zlib.crc32((value or "").encode()) % PRIME for value in values], np.int64)


ROLES = ("diagnosis", "sign")
CONCEPTS = _numbers(*(f"{one}_then_{other}" for one in ROLES for other in ROLES), "unrelated", "unnamed", "same")
WHERE = _numbers("same_sentence", "next_sentence", "same_section", "later_section", "after_order", "correction")
AGREEMENT = _numbers("none", "first", "second", "different", "same")
ROLE, SIZE, CLASH = _numbers(*ROLES, "offered"), _numbers(*SIZES), _numbers("False", "True")
PLURAL = _numbers("one_one", "one_several", "several_one", "several_several")


def channels(linker: Linker, pairs: Pairs) -> dict[str, Channel]:
    """Each trait of each pair alone, and some together."""
    earlier, later = linker.mentions.take(pairs.earlier), linker.mentions.take(pairs.later)
    of_earlier, of_later = linker.facts.take(pairs.earlier), linker.facts.take(pairs.later)
    in_other_section = np.where(of_later["corrects"], 5, 3 + earlier.among("section", ORDER_SECTIONS))
    distance = np.minimum(later["sentence"] - earlier["sentence"], 2)
    clashes = [_agreement(earlier[name], later[name]) == AGREEMENT[3] for name in ("composition", "change", "acuity")]
    traits = {
        "concepts": _concepts(earlier, later, of_earlier, of_later),
        "where": WHERE[np.where(earlier["section"] == later["section"], distance, in_other_section)],
        "intro": _numbers(*later.vocabularies["introduction"].values).take(later["introduction"]),
        "role": ROLE[np.where(of_earlier["explains"], 2, of_earlier["is_sign"] | (earlier["concept"] == 0))],
        "side": _agreement(earlier["laterality"], later["laterality"]),
        "site": _agreement(earlier["site"], later["site"]),
        "organ": _agreement(earlier["organ"], later["organ"]),
        "size": SIZE[pairs.sizes],
        "number": _agreement(earlier["list_no"], later["list_no"]),
        "plural": PLURAL[2 * earlier["is_multiple"] + later["is_multiple"]],
        "words": _place_words(linker, pairs),
        "clash": CLASH[1 * (clashes[0] | clashes[1] | clashes[2])],
    }
    numbers = np.array([np.zeros(len(later), np.int64), *(traits[name] for name in TRAITS)])
    codes = (numbers[FEATURES[:, 0]] * PRIME + numbers[FEATURES[:, 1]]) * PRIME + numbers[FEATURES[:, 2]]
    return {"traits": Channel.of_codes(np.ascontiguousarray(codes.T))}


def _agreement(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return AGREEMENT[np.where(one == other, 4 * (one > 0), (one > 0) + 2 * (other > 0))]


def _concepts(earlier: Mentions, later: Mentions, of_earlier: np.ndarray, of_later: np.ndarray) -> np.ndarray:
    """Two mentions with no concept are alike when they use the same word."""
    relation = np.where(of_earlier["kinds"] & of_later["kinds"], 2 * of_earlier["is_sign"] + of_later["is_sign"], 4)
    relation[earlier["concept"] == later["concept"]] = 6
    unnamed, attrs = (earlier["concept"] + later["concept"] == 0).nonzero()[0], earlier.vocabularies["attr"].values
    words = zip(earlier["attr"][unnamed].tolist(), later["attr"][unnamed].tolist(), strict=True)
    relation[unnamed] = [5 + ((attrs[one] or "").lower() == (attrs[other] or "-").lower()) for one, other in words]
    return CONCEPTS[relation]


def _place_words(linker: Linker, pairs: Pairs) -> np.ndarray:
    """Whether the anatomical words of the two places overlap."""
    locs, which = linker.mentions.distinct("loc", np.append(pairs.earlier, pairs.later))
    stems: Sequence[frozenset[str]] = list(map(linker.reports.wording.place_stems, locs))
    has_stems, (ones, others) = np.fromiter(map(bool, stems), bool, len(stems)), which.reshape(2, -1)
    agreement = has_stems[others] * (2 + has_stems[ones])
    both = (agreement == 3).nonzero()[0]
    compared = zip(ones[both].tolist(), others[both].tolist(), strict=True)
    agreement[both] = [3 if stems[one].isdisjoint(stems[other]) else 4 for one, other in compared]
    return AGREEMENT[agreement]
