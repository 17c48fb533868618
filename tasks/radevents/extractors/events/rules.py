"""Named rules that have the last word on an event. They stand in rules.toml, which a site can replace."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tomllib import TOMLDecodeError, loads
from typing import TYPE_CHECKING, Any, NamedTuple

from radevents.errors import UsageError
from radevents.text.trees import CERTAINTIES, EXPERIENCERS, TEMPORALITIES

if TYPE_CHECKING:
    import numpy as np

CHANGES = ("new", "increased", "decreased", "stable", "resolved", "changed")
SCALES = {
    "certainty": tuple(CERTAINTIES.values()),  # from the most positive to the most negative
    "temporality": tuple(TEMPORALITIES.values()),
    "experiencer": tuple(EXPERIENCERS.values()),
}
ANSWERS = {"change": ("none", *CHANGES), **SCALES}
CHANGE_CONDITIONS = ("change_is_negated", "is_level", "names_earlier_study", "seen_again", "only_says_seen")
LAYOUT_CONDITIONS = (
    *("under_history", "under_family_history", "lead_in_denies", "lead_in_hedges", "lead_in_asks"),
    *("answered_yes", "answered_no", "answered_uncertain", "under_findings"),
)
MENTION_CONDITIONS = (
    *("has_resolved", "has_not_resolved", "is_alternative", "is_looked_for", "is_aside", "follows_the"),
    "measures_zero",
    "is_acted_on",
    *("says_now", "says_past", "says_history", "leaves_a_mark", "names_patient", "names_relative", *LAYOUT_CONDITIONS),
)
OTHER_SENSES = ("always", "amounts", "amount_words")


class Rule(NamedTuple):
    """It gives an answer in one column. Answers are places in ANSWERS[column]."""

    name: str
    column: str
    answer: int
    when: Sequence[str]
    unless: Sequence[str]
    instead_of: Sequence[int]

    def applies(self, conditions: Mapping[str, "np.ndarray"], answers: "np.ndarray") -> "np.ndarray":
        """For each event, whether the rule speaks of it, given the answer that it has so far."""
        applies = (sum(1 << answer for answer in {self.answer, *self.instead_of}) >> answers) & 1 > 0
        for name in self.when:
            applies &= conditions[name]
        for name in self.unless:
            applies &= ~conditions[name]
        return applies


class Rules(NamedTuple):
    """All that rules.toml holds."""

    rules: list[Rule]
    other_senses: dict[str, str]


def read_rules(path: Path) -> Rules:
    """Refuses a file that names a condition or an answer that does not exist."""
    try:
        source = loads(path.read_text(encoding="utf-8-sig"))
        if unknown := source.keys() - Rules._fields or source.get("other_senses", {}).keys() - set(OTHER_SENSES):
            raise ValueError(f"{min(unknown)} is unknown")
        other_senses = {name: " ".join(source.get("other_senses", {}).get(name, "").split()) for name in OTHER_SENSES}
        return Rules([_read_rule(name, fields) for name, fields in source.get("rules", {}).items()], other_senses)
    except (OSError, TOMLDecodeError, ValueError) as error:
        raise UsageError(f"{path} is not a file of event rules: {error}") from None
    except AttributeError:
        raise UsageError(f"{path} is not a file of event rules: each rule is a table, and each value is text") from None


def _read_rule(name: str, fields: Mapping[str, Any]) -> Rule:
    columns = fields.keys() - {"when", "unless", "instead_of"}
    if len(columns) != 1 or not columns <= ANSWERS.keys() or not (fields.get("when") or fields.get("unless")):
        raise ValueError(f"{name} needs `when` or `unless`, and exactly one of {', '.join(ANSWERS)}")
    [column] = columns
    answers, conditions = ANSWERS[column], CHANGE_CONDITIONS if column == "change" else MENTION_CONDITIONS

    def checked(words: Sequence[str], allowed: Sequence[str]) -> Sequence[str]:
        if unknown := [word for word in words if word not in allowed]:
            raise ValueError(f"{name} names {unknown[0]}, which is not one of {', '.join(allowed)}")
        return words

    when, unless = (checked(fields.get(key, "").split(), conditions) for key in ("when", "unless"))
    replaced = fields.get("instead_of", "").split() or answers
    answer, *instead_of = map(answers.index, checked([fields[column], *replaced], answers))
    return Rule(name, column, answer, when, unless, instead_of)
