"""The form of categories.toml, devices.toml and communications.toml. Those files explain each key."""

from radevents.extractors.policy_files import Names, Policy, Wording


class Rule(Policy):
    """One way in which a critical finding is worded. All the conditions that it gives must hold."""

    concepts: Names
    phrase: Wording | None = None
    sentence: Wording | None = None
    organs: Names | None = None
    exam: Wording | None = None
    unless: Wording | None = None
    unless_sentence: Wording | None = None
    unless_exam: Wording | None = None
    unless_history: Wording | None = None


class Category(Policy):
    """A kind of critical result."""

    rules: tuple[Rule, ...]
    expected: Wording | None = None


class CategoryWords(Policy):
    """Wording that holds for every category."""

    phrase_ends: Wording
    denied: Wording
    probable: Wording
    settled: Wording
    settled_after: Wording
    active: Wording
    not_stated: Wording
    not_stated_after: Wording
    not_stated_sentence: Wording
    settled_sentence: Wording


class CategoryRules(Policy):
    """The contents of categories.toml."""

    source: str
    words: CategoryWords
    terms: dict[str, str]
    categories: dict[str, Category]
    malposition_category: str | None = None


class Distance(Policy):
    """How far from a landmark a tip may lie."""

    landmark: Wording
    from_mm: float
    to_mm: float
    from_age: int


class Device(Policy):
    """A kind of line or tube."""

    terms: str = ""
    is_a: Names = frozenset()
    wrong_places: Wording | None = None
    distance: Distance | None = None


class DeviceWords(Policy):
    """Wording that holds for every device."""

    placed: Wording
    no_device: Wording
    goes_on: Wording
    tip: Wording
    tip_in: Wording
    tip_ends: Wording
    landmark: Wording
    new: Wording
    removed: Wording
    not_yet: Wording
    malpositioned: Wording
    repositioning: Wording
    satisfactory: Wording
    not_now: Wording
    doubt: Wording
    infant: Wording


class DeviceRules(Policy):
    """The contents of devices.toml."""

    source: str
    implants: Names
    general: Names
    words: DeviceWords
    devices: dict[str, Device]


class PeopleWords(Policy):
    """How a call's record names people."""

    titles: Wording
    degrees: Wording
    roles: Wording
    patient: Wording
    not_a_name: Wording
    author: Wording
    pronouns: Wording
    agent: Wording
    passive: Wording
    no_object: Wording
    names_recipient: Wording


class CommunicationRules(Policy):
    """The contents of communications.toml."""

    source: str
    cues: Names
    clause_ends: Wording
    told: Wording
    dialled: Wording
    acknowledged: Wording
    failed: Wording
    one_way: Wording
    not_done: Wording
    other_subject: Wording
    result: Wording
    needs_recipient: Wording
    not_acknowledged: Wording
    failed_call: Wording
    spoken: Wording
    sequel: Wording
    plan: Wording
    detail: Wording
    people: PeopleWords
    methods: dict[str, Wording]
