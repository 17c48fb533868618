"""The features by which the classifier tells whether two mentions are one finding."""

import zlib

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


# Each trait's values, and the number by which the classifier knows each.
ROLES = ("diagnosis", "sign", "offered")
CONCEPTS = (*(f"{one}_then_{other}" for one in ROLES[:2] for other in ROLES[:2]), "unrelated", "unnamed", "same")
WHERE = ("same_sentence", "next_sentence", "same_section", "later_section", "after_order", "correction")
AGREEMENT = ("none", "first", "second", "different", "same")  # which of the two has a value, or how both compare
PLURAL = ("one_one", "one_several", "several_one", "several_several")
CLASH = ("False", "True")
NUMBERS = {values: _numbers(*values) for values in (ROLES, CONCEPTS, WHERE, AGREEMENT, PLURAL, CLASH, SIZES)}
DISAGREE, AGREE = AGREEMENT.index("different"), AGREEMENT.index("same")


def channels(linker: Linker, pairs: Pairs) -> dict[str, Channel]:
    """Each trait of each pair alone, and some together."""
    earlier, later = linker.mentions.take(pairs.earlier), linker.mentions.take(pairs.later)
    of_earlier, of_later = linker.facts.take(pairs.earlier), linker.facts.take(pairs.later)
    role = np.where(of_earlier["explains"], ROLES.index("offered"), of_earlier["is_sign"] | (earlier["concept"] == 0))
    clashes = [_agreement(earlier[name], later[name]) == DISAGREE for name in ("composition", "change", "acuity")]
    agreements = {"side": "laterality", "site": "site", "organ": "organ", "number": "list_no"}
    traits = {
        "concepts": NUMBERS[CONCEPTS][_concepts(earlier, later, of_earlier, of_later)],
        "where": NUMBERS[WHERE][_where(earlier, later, of_later["corrects"])],
        "intro": _numbers(*later.vocabularies["introduction"].values).take(later["introduction"]),
        "role": NUMBERS[ROLES][role],
        **{name: NUMBERS[AGREEMENT][_agreement(earlier[of], later[of])] for name, of in agreements.items()},
        "size": NUMBERS[SIZES][pairs.sizes],
        "plural": NUMBERS[PLURAL][2 * earlier["is_multiple"] + later["is_multiple"]],
        "words": NUMBERS[AGREEMENT][_place_words(linker, pairs)],
        "clash": NUMBERS[CLASH][1 * (clashes[0] | clashes[1] | clashes[2])],
    }
    numbers = np.array([np.zeros(len(later), np.int64), *(traits[name] for name in TRAITS)])
    codes = (numbers[FEATURES[:, 0]] * PRIME + numbers[FEATURES[:, 1]]) * PRIME + numbers[FEATURES[:, 2]]
    return {"traits": Channel.of_codes(np.ascontiguousarray(codes.T))}


def _agreement(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.where(one == other, AGREE * (one > 0), (one > 0) + 2 * (other > 0))


def _where(earlier: Mentions, later: Mentions, corrects: np.ndarray) -> np.ndarray:
    where = np.where(earlier.among("section", ORDER_SECTIONS), WHERE.index("after_order"), WHERE.index("later_section"))
    where[corrects] = WHERE.index("correction")
    in_one_section = np.minimum(later["sentence"] - earlier["sentence"], WHERE.index("same_section"))
    return np.where(earlier["section"] == later["section"], in_one_section, where)


def _concepts(earlier: Mentions, later: Mentions, of_earlier: np.ndarray, of_later: np.ndarray) -> np.ndarray:
    """Two mentions with no concept are the same when they use the same word."""
    unrelated, unnamed, same = map(CONCEPTS.index, ("unrelated", "unnamed", "same"))
    roles = 2 * of_earlier["is_sign"] + of_later["is_sign"]
    relation = np.where(of_earlier["kinds"] & of_later["kinds"], roles, unrelated)
    relation[earlier["concept"] == later["concept"]] = same
    rows, attrs = (earlier["concept"] + later["concept"] == 0).nonzero()[0], earlier.vocabularies["attr"].values
    words = zip(earlier["attr"][rows].tolist(), later["attr"][rows].tolist(), strict=True)
    relation[rows] = [same if a and b and attrs[a].lower() == attrs[b].lower() else unnamed for a, b in words]
    return relation


def _place_words(linker: Linker, pairs: Pairs) -> np.ndarray:
    """Whether the anatomical words of the two places overlap. Those of the first alone count as none."""
    locs, which = linker.mentions.distinct("loc", np.append(pairs.earlier, pairs.later))
    stems = list(map(linker.reports.wording.place_stems, locs))
    has_stems, (ones, others) = np.fromiter(map(bool, stems), bool, len(stems)), which.reshape(2, -1)
    agreement = has_stems[others] * np.where(has_stems[ones], DISAGREE, AGREEMENT.index("second"))
    both = (agreement == DISAGREE).nonzero()[0]
    compared = zip(ones[both].tolist(), others[both].tolist(), strict=True)
    agreement[both] = [DISAGREE if stems[one].isdisjoint(stems[other]) else AGREE for one, other in compared]
    return agreement
