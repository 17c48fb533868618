"""Events, time expressions and the temporal links between them, in notes and in the history of radiology reports.

Rules find the times and give them ISO 8601 values, and a CRF tags the events. Rules and two classifiers link pairs of
them, and closure adds the links that follow and marks those that contradict. English sentences go in, and
`temporal_events`, `time_expressions` and `temporal_links` come out.
"""

from radevents.extractors.declaration import Extractor, Task
from radevents.tables import BOOL, DATE, FLOAT, INT, REPORT_KEY, SENTENCE_KEY, SPAN, TEXT, Columns, Table

EVENT_TYPES = ("problem", "test", "treatment", "department", "occurrence", "evidential")
TIME_TYPES = ("date", "time", "duration", "frequency")
TYPES = (*EVENT_TYPES, *TIME_TYPES)
INVERSES = {
    "before": "after",
    "simultaneous": "simultaneous",
    "begins": "begun_by",
    "ends": "ended_by",
    "during": "during_inv",
    "before_overlap": "overlap_after",
    "overlap": "overlap",
}
# An inferred link takes the first of these that is certain.
RELATIONS = tuple(dict.fromkeys(name for pair in INVERSES.items() for name in pair))
INVERSES |= {inverse: name for name, inverse in INVERSES.items()}
THREE_CLASSES = {name: name if name in ("before", "after") else "overlap" for name in RELATIONS}
VALUE = "Value"  # the attribute of a time's mark

ITEM: Columns = {
    **SENTENCE_KEY,
    "item_no": (INT, "Its place among the report's events and time expressions together, from 0."),
    **SPAN,
    "text": (TEXT, "Its words."),
}
TEMPORAL_EVENTS = Table(
    "temporal_events",
    "One row per event that a note or a report's history mentions, also if it is denied or only planned.",
    {**ITEM, "type": (TEXT, f"One of: {', '.join(EVENT_TYPES)}.")},
    key=("report_key", "item_no"),
)
TIME_EXPRESSIONS = Table(
    "time_expressions",
    "One row per time expression in a note or a report's history.",
    {
        **ITEM,
        "type": (TEXT, f"One of: {', '.join(TIME_TYPES)}."),
        "value": (TEXT, "In ISO 8601; for a frequency, the time between repeats. NULL when the text leaves it open."),
        "first_day": (DATE, "The first day of a date or time: 2024-03-01 for March 2024. Else NULL."),
    },
    key=("report_key", "item_no"),
)
TEMPORAL_LINKS = Table(
    "temporal_links",
    "One row per pair of events or times whose relation is stated or inferred. Read: from, relation, to.",
    {
        **REPORT_KEY,
        "from_no": (INT, "The item_no of the one that comes first in the text."),
        "to_no": (INT, "The item_no of the other."),
        "from_text": (TEXT, "The words of the first."),
        "to_text": (TEXT, "The words of the other."),
        "relation": (TEXT, f"One of: {', '.join(RELATIONS)}."),
        "coarse_relation": (TEXT, "The relation in three classes: before, after or overlap."),
        "is_inferred": (BOOL, "True when it follows from other links, and false when it was read from the text."),
        "is_contradiction": (BOOL, "True when surer links rule it out. Nothing is inferred from it."),
        "rule": (TEXT, "The rule that found it. NULL for the classifier's links and inferred ones."),
        "probability": (FLOAT, "The classifiers', that the coarse relation holds. NULL for other links."),
    },
    key=("report_key", "from_no", "to_no"),
)
EXTRACTOR = Extractor(
    "temporal",
    (TEMPORAL_EVENTS, TIME_EXPRESSIONS, TEMPORAL_LINKS),
    (Task("temporal", "temporal", "links", TYPES, RELATIONS),),
    needs=("sections",),
    options={"date_order": ("unknown", "dmy", "mdy")},
)
