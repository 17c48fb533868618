"""What closing the loop needs of each report: the steps that it advises, and what its own exam could answer.

Nothing here is learned. Recommendations are split into steps, one for each test and time, and each is tied to a row of
`findings`. An assessment category adds a step where the report gives no advice for that finding. The rules are in
four data files that a site can replace: matching.toml (tests and parts of the body), steps.toml (times, categories and
cancelling), exams.toml (evidence that an exam was done) and guidelines.toml (what a guideline expects).

In: sentences, events, findings, recommendations and assessments. Out: `advised_steps` and `exam_scopes`, which the dbt
model `follow_ups` matches with each other.
"""

from radevents.extractors.advice.guideline_rules import read_guidelines
from radevents.extractors.advice.matching import read_matching
from radevents.extractors.advice.policy import read_exam_rules, read_step_rules
from radevents.extractors.declaration import Extractor
from radevents.tables import BOOL, DATE, FLOAT, INT, REPORT_CONTEXT, REPORT_KEY, SENTENCE_KEY, TEXT, Table

ADVISED_STEPS = Table(
    "advised_steps",
    "One row per step that a report advises, or declines. For their status, see follow_ups.",
    {
        "step_key": (TEXT, "The step as this version of the report words it. follow_ups has it too."),
        **SENTENCE_KEY,
        **REPORT_CONTEXT,
        "advice": (TEXT, "The sentence that gives the advice or the category."),
        "kind": (TEXT, "imaging, biopsy (with aspiration and endoscopy), referral, lab or other."),
        "source": (TEXT, "advice, or category when an assessment category calls for it."),
        "category": (TEXT, "The finding's assessment category, such as Lung-RADS 4A."),
        "is_declined": (BOOL, "True when the sentence says that the finding needs no follow-up."),
        "is_cancelling": (BOOL, "True when it declines by calling off earlier advice in so many words."),
        "is_amended": (BOOL, "True when an addendum to its report cancels or replaces it."),
        "criticality": (TEXT, "That of its recommendation, or of its category."),
        "is_conditional": (BOOL, "True when it is advised only if a condition holds."),
        "test": (TEXT, "The test in the report's words, or the category's. NULL when it names none."),
        "closed_by": (TEXT, "The modalities that can close it, joined by spaces. NULL when it is no imaging exam."),
        "is_closed_by_biopsy": (BOOL, "True when a procedure or pathology report can close it."),
        "contrast": (TEXT, "with, or with_and_without, when the advice asks for contrast."),
        "protocol": (TEXT, "The protocols that the advice asks for, joined by spaces."),
        "body_region": (TEXT, "The parts of the body that the exam must cover, joined by spaces."),
        "exam_side": (TEXT, "For a limb, a breast or a biopsy, the side that the exam must cover."),
        "finding_key": (TEXT, "The row of findings that it is about."),
        "reason": (TEXT, "The finding in the report's words, else the purpose that it gives."),
        "concept": (TEXT, "The finding's concept."),
        "laterality": (TEXT, "The finding's side."),
        "site": (TEXT, "Where in the part it lies, such as upper or lower, joined by spaces."),
        "change": (TEXT, "The finding's change."),
        "is_minor": (BOOL, "True for a test, such as a radiograph, that replaces no advice for another."),
        "size_mm": (FLOAT, "The finding's size."),
        "time_rule": (
            TEXT,
            "What set its time: stated_time, assessment_category, guideline, or the name of another rule.",
        ),
        "interval_days": (INT, "The days from the exam until it is due."),
        "window_start_days": (INT, "The days from the exam until its window opens."),
        "earliest_date": (DATE, "An exam before this day closes nothing."),
        "window_start": (DATE, "The first day on which it is on time."),
        "due_date": (DATE, "When it is due."),
        "window_end": (DATE, "The last day on which it is on time."),
        "text_key": (TEXT, "The MD5 of the report's text."),
    },
    key=("step_key",),
)
EXAM_SCOPES = Table(
    "exam_scopes",
    "One row per dated exam, procedure or pathology report of a known patient that could close a follow-up.",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "kind": (TEXT, "imaging, or biopsy for a procedure or pathology report."),
        "modalities": (TEXT, "Its modality and any other that its description names, joined by spaces."),
        "covers": (TEXT, "The parts of the body that its description covers, joined by spaces."),
        "described": (TEXT, "Those of them that its findings or impression speak of."),
        "not_seen": (TEXT, "Those that it says were not seen or cannot be judged, as PART or PART:SIDE."),
        "exam_side": (TEXT, "left or right, when it names just one."),
        "contrast": (TEXT, "with, without or with_and_without. NULL when it does not say."),
        "protocols": (TEXT, "The protocols that it meets, joined by spaces."),
        "was_done": (BOOL, "False when it says that the exam did not happen, or reports nothing of the patient."),
    },
    key=("report_key",),
)
EXTRACTOR = Extractor(
    "advice",
    (ADVISED_STEPS, EXAM_SCOPES),
    tasks=(),
    needs=("sections", "events", "recommendations", "findings"),
    replaceable={
        "matching": read_matching,
        "steps": read_step_rules,
        "exams": read_exam_rules,
        "guidelines": read_guidelines,
    },
)
