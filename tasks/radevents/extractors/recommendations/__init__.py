"""Follow-up recommendations: which sentences advise a next step, what and when, and how much it matters.

A logistic regression picks the sentences, a CRF tags Reason, Test and Time in them, and a second classifier gives the
criticality. Patterns read assessment categories, and rules that a site can replace give the test and the due date.
Sentences with their roles go in; `recommendations`, `assessments` and their entities come out. See
docs/recommendations.md.
"""

from radevents.extractors.declaration import Extractor, Task
from radevents.extractors.recommendations.rules import read_rules
from radevents.extractors.sections import SECTION
from radevents.tables import BOOL, DATE, ENTITIES, FLOAT, INT, REPORT_CONTEXT, SENTENCE_KEY, SPAN, TEXT, Columns, Table

# The lowest probability that each operating point accepts.
OPERATING_POINTS = {"balanced": 0.5, "high_recall": 0.1, "high_precision": 0.85}
CRITICALITIES = ("important", "contingent", "likely_reported", "unimportant")
ADVICE, NO_FOLLOW_UP, OTHER = "recommendation", "no_follow_up", "other"
ENTITY_TYPES = ("Reason", "Test", "Time")

PROBABILITY: Columns = {"probability": (FLOAT, "The model's probability that the sentence is a recommendation.")}
RECOMMENDATIONS = Table(
    "recommendations",
    "One row per sentence that advises a next step, at the chosen operating point.",
    {
        **SENTENCE_KEY,
        **REPORT_CONTEXT,
        **SECTION,
        **SPAN,
        "text": (TEXT, "The sentence's words."),
        **PROBABILITY,
        "reason": (TEXT, "The finding or purpose that the sentence gives. Several are joined by '; '."),
        "test": (TEXT, "The test that the sentence advises. Several are joined by '; '."),
        "timeframe": (TEXT, "When the sentence says to do it. Several are joined by '; '."),
        "criticality": (TEXT, f"One of: {', '.join(CRITICALITIES)}."),
        "follow_up_test": (TEXT, "The test advised, else the exam itself. After '+' stand exams that the rules add."),
        "interval_days": (INT, "Days until it is due: the stated time (the end of a range), else the rules' default."),
        "is_interval_stated": (
            BOOL,
            "True when the interval comes from the sentence or a category, false when it is a default.",
        ),
        "due_date": (DATE, "The exam's date plus interval_days. NULL without a report_time."),
        "window_start": (DATE, "The first day on which the follow-up is on time."),
        "window_end": (DATE, "The last day on which the follow-up is on time."),
        "rule": (TEXT, "The test rule and the timeframe rule that fired, joined by '; '."),
        "category": (TEXT, "The assessment category of the finding that it is about, such as 'BI-RADS 3'. Else NULL."),
    },
    key=tuple(SENTENCE_KEY),
)
CANDIDATES = Table(
    "recommendation_candidates",
    "One row per sentence that is a recommendation at any operating point, whichever is chosen.",
    {
        **SENTENCE_KEY,
        **PROBABILITY,
        **{f"is_{point}": (BOOL, f"Whether the {point} operating point accepts it.") for point in OPERATING_POINTS},
        **{f"{kind.lower()}_count": (INT, f"How many {kind} entities it holds.") for kind in ENTITY_TYPES},
    },
    key=tuple(SENTENCE_KEY),
)
ASSESSMENTS = Table(
    "assessments",
    "One row per assessment category that a report gives to its patient, such as BI-RADS 3.",
    {
        **SENTENCE_KEY,
        "system": (TEXT, "BI-RADS, Lung-RADS, TI-RADS, LI-RADS, PI-RADS, O-RADS, CAD-RADS or Bosniak."),
        "category": (TEXT, "Bare and in capitals, such as 3, 4A, M or IIF."),
        "modifier": (TEXT, "S, as in Lung-RADS 2S, which marks an unrelated finding. Else NULL."),
        **SPAN,
        "interval_days": (INT, "The interval that it sets for advice about its finding that gives none."),
    },
    key=("report_key", "start_char"),
)
EXTRACTOR = Extractor(
    "recommendations",
    (RECOMMENDATIONS, CANDIDATES, ENTITIES, ASSESSMENTS),
    tasks=(
        Task("recommendation", "recommendations", "span", (ADVICE, NO_FOLLOW_UP, OTHER), negative=OTHER),
        Task("recommendation_entities", "recommendations", "tags", ENTITY_TYPES),
        Task("criticality", "recommendations", "span", CRITICALITIES),
    ),
    needs=("sections", "events"),
    flags={"no_follow_up": "True when the sentence says that no follow-up is needed."},
    also_trains_on=("sections",),
    second_reader_tasks=("recommendation", "recommendation_entities"),
    options={"operating_point": tuple(OPERATING_POINTS)},
    replaceable={"rules": read_rules},
)
