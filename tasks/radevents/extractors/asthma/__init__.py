"""Evidence in clinical notes for the Predetermined Asthma Criteria. dbt turns it into a status over time.

Patterns that a site can replace find each criterion, and the events model says whether it is affirmed of the patient.
The sentences of English notes go in, and `asthma_evidence` comes out. See docs/asthma.md.
"""

from radevents.extractors.asthma.criteria import read_criteria
from radevents.extractors.declaration import Extractor
from radevents.extractors.sections import SECTION
from radevents.tables import REPORT_CONTEXT, SENTENCE_KEY, SPAN, TEXT, Table

ASTHMA_EVIDENCE = Table(
    "asthma_evidence",
    "One row per sentence of a note and asthma criterion that it meets.",
    {
        **SENTENCE_KEY,
        **REPORT_CONTEXT,
        **SECTION,
        "criterion": (TEXT, "Its name in the criteria file."),
        "role": (TEXT, "What it counts as: diagnosis, wheeze, companion, minor, medication, exclusion and so on."),
        **SPAN,
        "text": (TEXT, "The sentence's words."),
    },
    key=(*SENTENCE_KEY, "criterion"),
)
EXTRACTOR = Extractor(
    "asthma", (ASTHMA_EVIDENCE,), tasks=(), needs=("sections", "events"), replaceable={"criteria": read_criteria}
)
