"""Sections, sentences and their layout, which every other extractor builds on.

Two CRFs find the sections. Rules split them into sentences and read headings, fields, checkboxes, lists, tables and
page breaks. A classifier and a CRF over its scores then tell reference and administrative text from what is said of
the patient. Reports go in, and the tables `sections` and `sentences` come out. See docs/layout.md.
"""

from radevents.extractors.declaration import Extractor, Task
from radevents.extractors.sections.site_files import read_examples, read_headers, read_layout
from radevents.tables import INT, REPORT_KEY, SENTENCE_KEY, SPAN, TEXT, Columns, Table

CATEGORIES = (
    *("exam", "indication", "history", "comparison", "technique", "findings", "impression"),
    *("recommendation", "addendum", "communication", "other"),
)
ORDER_SECTIONS = ("exam", "indication", "history", "comparison", "technique")
CLOSING_SECTIONS = ("communication", "other")
ROLES = (
    *("statement", "reference", "administrative"),
    *("heading", "item", "lead_in", "field", "table_header", "table_row"),
)
STATEMENT, REFERENCE, ADMINISTRATIVE, HEADING, ITEM, LEAD_IN, FIELD, TABLE_HEADER, TABLE_ROW = ROLES
BOILERPLATE = (REFERENCE, ADMINISTRATIVE)  # the roles that say nothing about the patient
ANSWERS = ("yes", "no", "uncertain", "empty")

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
        "role": (TEXT, f"One of: {', '.join(ROLES)}. Reference and administrative text gives no finding or advice."),
        "heading": (TEXT, "The headings and field name in force, outermost first, such as 'Kidneys > Right'."),
        "heading_start": (INT, "Where the innermost of those starts in reports.text."),
        "heading_end": (INT, "Where it ends, exclusive."),
        "heading_no": (INT, "The sentence_no of the heading or field that this sentence stands under."),
        "lead_in_no": (INT, "The sentence_no of its list's lead-in, or of its table's header."),
        "item_no": (INT, "The sentence_no that opens the item that it belongs to, which may be its own."),
        "value_start": (INT, "Where a field's value starts in reports.text. Of checkboxes, the ticked option."),
        "answer": (TEXT, f"What a field or checkbox answers: {', '.join(ANSWERS)}. NULL for any other value."),
    },
    key=tuple(SENTENCE_KEY),
)
EXTRACTOR = Extractor(
    "sections",
    (SECTIONS, SENTENCES),
    tasks=(
        Task("sections", "sections", "tags", CATEGORIES),
        Task("role", "sections", "span", (STATEMENT, *BOILERPLATE), negative=STATEMENT),
    ),
    also_trains_on=("recommendations",),
    replaceable={"examples": read_examples, "headers": read_headers, "layout": read_layout},
)
