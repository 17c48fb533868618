"""The form of guidelines.toml, which explains each key."""

from pathlib import Path

from radevents.extractors.policy_files import Names, Policy, Wording, read_policy


class ProcedureWords(Policy):
    """Wording that shows which finding a procedure samples or treats."""

    named: Wording
    title: Wording
    advises: Wording
    done: Wording
    other_day: Wording
    abandoned: Wording
    organs: Wording
    targets: Names
    aside: Wording


class LesionWords(Policy):
    """Wording that holds for every guideline."""

    cancer: Wording
    known: Wording
    describes: Wording
    no_cancer: Wording
    screening: Wording
    stable: Wording
    tiny: dict[int, Wording]
    denial: Wording
    not_so_now: Wording
    goes_on: Wording
    procedures: ProcedureWords


class Conditions(Policy):
    """What must hold of a finding and its report. One that is left out always holds."""

    organ: str | None = None
    concepts: Names | None = None
    modalities: Names | None = None
    from_mm: float | None = None
    below_mm: float | None = None
    compositions: Names | None = None
    diagnoses: Names | None = None
    is_multiple: bool | None = None
    up_to_hu: float | None = None
    stable_days: int | None = None
    from_age: int | None = None
    below_age: int | None = None
    wording: Wording | None = None
    or_exam: Wording | None = None
    unless_wording: Wording | None = None
    unless_sampled: Wording | None = None
    unless_report: Wording | None = None
    unless_known_cancer: bool = False
    unless_screening: bool = False


class ExpectedStep(Policy):
    """A step that fits a rule. With no months, any time fits."""

    test: str
    months: tuple[float, float] | None = None

    @property
    def days(self) -> tuple[float, float] | None:
        """The two ends of its time."""
        return self.months and (self.months[0] * 365 / 12, self.months[1] * 365 / 12)


class GuidelineRule(Conditions):
    """One row of a guideline's table."""

    name: str
    is_exempt: bool = False
    expected: str = ""
    steps: tuple[ExpectedStep, ...] = ()
    is_required: bool = True


class Guideline(Conditions):
    """A guideline, with the conditions under which it applies."""

    source: str
    organ: str
    parts: Names
    named: Wording | None = None
    always_allowed: Names = frozenset()
    uses_mean_size: bool = False
    rules: tuple[GuidelineRule, ...]


class GuidelineRules(Policy):
    """The contents of guidelines.toml."""

    words: LesionWords
    guidelines: dict[str, Guideline]


def read_guidelines(path: Path) -> GuidelineRules:
    """Raises UsageError for a file that does not fit."""
    return read_policy(GuidelineRules, path)
