"""Find what a report says was seen, and how sure it is: a row in `events` for each mention of a finding.

In go the sentences of `sections`, with their layout. Out come `events`, `measurements`, the trees' `entities`
and `sentence_cues`. An English sentence is read in five steps, which reader.py holds together:

1. spelling.py reads contractions, abbreviations and misspelt terms as their plain words.
2. forest.py tags entities with a CRF, and links them into trees (Klassen 2016).
3. tuples.py walks each tree and gives one event for each finding, and changes.py says how it has changed.
4. mentions.py describes each event by its cues, its tree and its layout, and certainty.py decides its certainty,
   temporality and experiencer (Velupillai 2012). The named rules of rules.toml have the last word.
5. rows.py adds the concept and the side, and gives the sentence's rows as whole numbers (readings.py).

memory.py sees to it that sentences that are alike are read once. tables.py then gives each sentence its own words and
offsets, and its sizes (sizes.py).

A Swedish sentence gets no tree: swedish.py finds listed terms, and step 4 follows. docs/events.md is the manual.
"""

from radevents.extractors.declaration import Extractor, Task
from radevents.extractors.events.rules import CHANGES, SCALES, read_rules
from radevents.extractors.events.vocabulary import read_terms
from radevents.extractors.sections import SECTION
from radevents.tables import (
    BOOL,
    ENTITIES,
    FLOAT,
    INT,
    REPORT_CONTEXT,
    SENTENCE_KEY,
    SPAN,
    TEXT,
    Columns,
    Table,
)
from radevents.text import trees
from radevents.text.trees import RELATIONS, TYPES

LANGUAGES = ("en", "sv")
LEVELS = SCALES["certainty"]
SIDES = ("left", "right", "bilateral")

ASSESSMENT = Table(
    "assessment",
    "One row per span that was asked about.",
    {
        "certainty": (TEXT, f"One of: {', '.join(LEVELS)}."),
        "temporality": (TEXT, "current, historical or hypothetical."),
        "experiencer": (TEXT, "patient or other."),
        "cue": (TEXT, "The words that decided the certainty. NULL for a plain statement."),
    },
)
FINDING: Columns = {
    "concept": (TEXT, "A stable name, the same for synonyms. NULL when the vocabulary has none."),
    "laterality": (TEXT, "left, right, bilateral or NULL."),
    "certainty": ASSESSMENT.columns["certainty"],
    "change": (TEXT, f"Against an earlier study: {', '.join(CHANGES)} or NULL."),
    "size_mm": (FLOAT, "The largest current dimension, in millimetres."),
    "is_present": (BOOL, "True when the report says that this patient has, or may have, this finding now."),
}
EVENTS = Table(
    "events",
    "One row per tuple of an event tree. To count findings use report_findings, since sections repeat each other.",
    {
        **SENTENCE_KEY,
        "event_no": (INT, "The event's number within its sentence, from 0."),
        **REPORT_CONTEXT,
        **SECTION,
        "kind": (TEXT, "change when it has a cos, else diagnosis when it has a dhead, else observation."),
        "cos": (TEXT, "The words for its change of state, with any negation."),
        "dhead": (TEXT, "The words that make it an interpretation."),
        "attr": (TEXT, "What is observed or diagnosed. NULL in a statement such as 'the lungs are clear'."),
        "val": (TEXT, "Its values."),
        "loc": (TEXT, "Its places."),
        "ref": (TEXT, "What it is compared with."),
        "attr_start": (INT, "Where attr starts in reports.text, in code points from 0."),
        "attr_end": (INT, "Where attr ends in reports.text, exclusive."),
        **FINDING,
        **ASSESSMENT.columns,
        "is_existing": (BOOL, "The view for surveillance: every certainty but certainly_negative."),
        "is_plausible": (BOOL, "The view for alerts: every certainty but probably_negative and certainly_negative."),
        "assertion": (TEXT, "The view for summaries: affirmed, negated, or speculated for the four levels between."),
    },
    key=(*SENTENCE_KEY, "event_no"),
)
SENTENCE_CUES = Table(
    "sentence_cues",
    "One row per cue of negation or speculation.",
    {
        **SENTENCE_KEY,
        "kind": (TEXT, "negation or speculation."),
        **SPAN,
        "text": (TEXT, "The cue's words."),
        "token_count": (INT, "Its length in tokens."),
    },
    key=("report_key", "start_char"),
)
MEASUREMENTS = Table(
    "measurements",
    "One row per measurement in a sentence. For the size of a lesion use findings, which joins its mentions.",
    {
        **SENTENCE_KEY,
        "event_no": (INT, "The event of this sentence that it belongs to. NULL when there is none."),
        "quantity": (
            TEXT,
            "In millimetres: size, prior_size, solid_size, part_size (such as a wall), retracted_size or distance."
            " Else attenuation (HU), uptake (SUV), percent, series or image.",
        ),
        "value": (FLOAT, "Its value: the longest of several dimensions, and the upper end of a range."),
        "mean_mm": (FLOAT, "The mean of its two longest dimensions, when it has several."),
        "short_axis_mm": (FLOAT, "Its short axis, when the text names one."),
        **SPAN,
    },
    key=("report_key", "start_char", "quantity"),
)
EXTRACTOR = Extractor(
    "events",
    (EVENTS, MEASUREMENTS, SENTENCE_CUES, ENTITIES),
    tasks=(
        Task("events", "events", "trees", tuple(TYPES.values()), RELATIONS, (*map(str.title, trees.CHANGES), "Hedge")),
        Task("certainty", "events", "span", LEVELS, is_ordered=True),
        Task("temporality", "events", "span", SCALES["temporality"], shares_with="certainty"),
        Task("experiencer", "events", "span", SCALES["experiencer"], shares_with="certainty"),
    ),
    needs=("sections",),
    flags={"is_uncertain": "True when the sentence speculates, whether for or against a finding."},
    replaceable={"terms": read_terms, "rules": read_rules},
)
