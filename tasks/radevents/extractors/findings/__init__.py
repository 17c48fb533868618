"""One row per finding that a report describes, with its place, its sizes and what it is called.

In go `events`, `measurements`, `assessments` and the layout of `sentences`. Out come `findings`, `report_findings` and
`events.finding_key`. A batch's mentions are one table of numbers (mention_table.py), and model.py takes it through:

1. mentions.py picks the events that name a finding.
2. details.py gives them their measurements, and reads lists, tables and sentences such as "It measures 8 mm".
3. places.py gives each its organ, site and side, from its words, its heading or the exam.
4. linking.py decides which mentions are one finding, with a classifier over pairs that a site can teach.
5. merging.py merges each finding's values, denials.py adds what is absent, and rows.py fills the tables.

docs/findings.md is the manual.
"""

from radevents.extractors.declaration import AddedColumn, Extractor, ReferenceTable, Task
from radevents.extractors.events import EVENTS, FINDING
from radevents.extractors.findings.anatomy import anatomy_rows
from radevents.extractors.findings.wording import kind_rows
from radevents.tables import BOOL, FLOAT, INT, REPORT_CONTEXT, REPORT_KEY, TEXT, Columns, Table

MARK, SAME = "Finding", "Same"  # the names of a mention and of a link in a site's labels
ORGAN: Columns = {"organ": (TEXT, "The organ: from its own words, else its heading, else the exam. See anatomy.")}
FINDINGS = Table(
    "findings",
    "One row per finding that a report describes, present or denied. events.finding_key leads to its mentions.",
    {
        "finding_key": (TEXT, "The finding in this version of the report. New models may number it anew."),
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "sentence_no": (INT, "The sentence that first mentions it."),
        "attr": (TEXT, "What the report first calls it."),
        "loc": (TEXT, "Its place in the report's words."),
        **{name: FINDING[name] for name in ("concept", "certainty", "is_present")},
        **ORGAN,
        "site": (TEXT, "The finer place, such as right_upper_lobe, segment_7 or L3-L4. See anatomy."),
        "laterality": FINDING["laterality"],
        "is_multiple": (BOOL, "True when the row stands for several that the report does not describe one by one."),
        "list_no": (INT, "Its number in the report's list of lesions, as in 'Nodule 2'."),
        "size_mm": (FLOAT, "The longest stated dimension now, in millimetres."),
        "mean_size_mm": (FLOAT, "The mean of its two longest dimensions, when several are stated."),
        "short_axis_mm": (FLOAT, "The short axis, when the report names one."),
        "prior_size_mm": (FLOAT, "The longest dimension last time, when this report quotes it."),
        "change": (
            TEXT,
            "As stated; else increased or decreased when the two sizes differ by 2 mm or more, or stable.",
        ),
        "composition": (TEXT, "solid, part_solid, ground_glass, calcified, cystic or fatty."),
        "solid_size_mm": (FLOAT, "The size of its solid part."),
        "severity": (TEXT, "minimal, mild, moderate or severe. Of a range, the higher."),
        "acuity": (TEXT, "acute, subacute or chronic."),
        "hu": (FLOAT, "The first attenuation that is stated, in Hounsfield units."),
        "suv": (FLOAT, "Its standardised uptake value."),
        "percent": (FLOAT, "The degree of a stenosis. Of a range, the upper end."),
        "series": (INT, "The series that shows it."),
        "image": (INT, "The image that shows it."),
        "category_system": (TEXT, "The system of its own category, as in assessments, such as LI-RADS."),
        "category": (TEXT, "Its own category, as in assessments, such as 5 for LR-5."),
        "diagnosis": (TEXT, "The concept that the report offers to explain it. Of several, the surest."),
        "diagnosis_certainty": (TEXT, "How sure the report is of that diagnosis."),
    },
    key=("finding_key",),
)
REPORT_FINDINGS = Table(
    "report_findings",
    "One row per report, concept and side, with the values of one finding. A diagnosis has its finding's side.",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        **FINDING,
        **ORGAN,
        "finding_key": (TEXT, "The row of findings that the values are from."),
    },
    key=("report_key", "concept", "laterality"),
)
ANATOMY = Table(
    "anatomy",
    "One row per site or organ and each place that it is part of, itself included.",
    {
        "site": (TEXT, "A value of findings.site or findings.organ."),
        "part_of": (TEXT, "The site itself, or a site or organ that holds it."),
        "parent": (TEXT, "The place that holds the site directly. NULL for an organ."),
        "organ": (TEXT, "The site's organ."),
    },
    key=("site", "part_of"),
)
CONCEPT_KINDS = Table(
    "concept_kinds",
    "One row per concept and kind. Two concepts of one kind can be names for one finding.",
    {
        "concept": (TEXT, "A value of findings.concept."),
        "kind": (TEXT, "Such as lump, collection, clot or stone."),
        "is_sign": (BOOL, "True for what is seen, such as a mass, and false for a diagnosis."),
    },
    key=("concept", "kind"),
)
FINDING_KEY = AddedColumn(EVENTS, "finding_key", TEXT, "The row of findings that it speaks of. NULL when it is none.")
EXTRACTOR = Extractor(
    "findings",
    (FINDINGS, REPORT_FINDINGS),
    tasks=(Task("findings", "findings", "chains", (MARK,), (SAME,)),),
    needs=("sections", "events", "recommendations"),
    adds=(FINDING_KEY,),
    reference_tables=(ReferenceTable(ANATOMY, anatomy_rows), ReferenceTable(CONCEPT_KINDS, kind_rows)),
)
