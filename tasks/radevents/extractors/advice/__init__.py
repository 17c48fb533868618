"""What closing the loop needs of each report: the steps that it advises, and what its own exam covered."""

from radevents.extractors.advice.matching import read_matching
from radevents.extractors.declaration import Extractor
from radevents.tables import BOOL, DATE, FLOAT, REPORT_CONTEXT, REPORT_KEY, SENTENCE_KEY, TEXT, Table

ADVISED_STEPS = Table(
    "advised_steps",
    "One row per step that a report advises, or declines. For their status, see follow_ups.",
    {
        "follow_up_key": (TEXT, "The step. It survives corrections and new models."),
        **SENTENCE_KEY,
        **REPORT_CONTEXT,
        "is_declined": (BOOL, "True when the sentence says that the finding needs no follow-up."),
        "criticality": (TEXT, "That of its recommendation."),
        "is_conditional": (BOOL, "True when it is advised only if a condition holds."),
        "test": (TEXT, "The test in the report's words. NULL when it names none."),
        "closed_by": (TEXT, "The modalities that can close it, joined by spaces. NULL when it is no imaging exam."),
        "body_region": (TEXT, "The parts of the body that the exam must cover, joined by spaces."),
        "exam_side": (TEXT, "For a limb or breast, the side that the exam must cover."),
        "reason": (TEXT, "The finding in the report's words, else the purpose that it gives."),
        "concept": (TEXT, "The finding's concept."),
        "laterality": (TEXT, "The finding's side."),
        "site": (TEXT, "Where in the part it lies, such as upper or lower, joined by spaces."),
        "change": (TEXT, "The finding's change."),
        "is_minor": (BOOL, "True for a test, such as a radiograph, that replaces no advice for another."),
        "size_mm": (FLOAT, "The finding's size."),
        "earliest_date": (DATE, "An exam before this day closes nothing."),
        "window_start": (DATE, "The first day on which it is on time."),
        "due_date": (DATE, "When it is due."),
        "window_end": (DATE, "The last day on which it is on time."),
        "text_key": (TEXT, "The MD5 of the report's text."),
    },
    key=("follow_up_key",),
)
EXAM_SCOPES = Table(
    "exam_scopes",
    "One row per dated exam of a known patient that could close a follow-up.",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "covers": (TEXT, "The parts of the body that it covers, joined by spaces."),
        "exam_side": (TEXT, "left or right, when it names just one."),
    },
    key=("report_key",),
)
EXTRACTOR = Extractor(
    "advice",
    (ADVISED_STEPS, EXAM_SCOPES),
    tasks=(),
    needs=("sections", "events", "recommendations"),
    replaceable={"matching": read_matching},
)
