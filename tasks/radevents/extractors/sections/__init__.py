"""Sections and sentences, which every other extractor builds on."""

from radevents.extractors.declaration import Extractor, Task
from radevents.tables import INT, REPORT_KEY, SENTENCE_KEY, SPAN, TEXT, Columns, Table

CATEGORIES = (
    *("exam", "indication", "history", "comparison", "technique", "findings", "impression"),
    *("recommendation", "addendum", "communication", "other"),
)
ORDER_SECTIONS = ("exam", "indication", "history", "comparison", "technique")
CLOSING_SECTIONS = ("communication", "other")
SECTION: Columns = {"section": (TEXT, f"One of: {', '.join(CATEGORIES)}.")}
SECTIONS = Table(
    "sections",
    "One row per section of a report, header included. Text with no header is findings.",
    {**REPORT_KEY, **SECTION, **SPAN},
    key=("report_key", "start_char"),
)
SENTENCES = Table(
    "sentences",
    "One row per sentence. Section headers and list markers belong to none.",
    {
        **SENTENCE_KEY,
        **SECTION,
        **SPAN,
        "text": (TEXT, "The sentence's words."),
        "token_count": (INT, "Its length in words, numbers and punctuation marks."),
    },
    key=tuple(SENTENCE_KEY),
)
EXTRACTOR = Extractor("sections", (SECTIONS, SENTENCES), (Task("sections", "sections", "tags", CATEGORIES),))
