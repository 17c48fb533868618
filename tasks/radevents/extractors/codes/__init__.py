"""Findings in the terms that others use: standard codes, and CheXpert's labels. Nothing is learned here.

`concept_codes` is read from codes.toml and from a site's own file of terms. `chexpert_labels` is made from
`report_findings` and `events`, by the rules of chexpert.toml. docs/codes.md is the manual.
"""

from radevents.extractors.codes.concept_codes import code_rows
from radevents.extractors.declaration import Extractor, ReferenceTable
from radevents.tables import BOOL, INT, REPORT_CONTEXT, REPORT_KEY, TEXT, Table

CONCEPT_CODES = Table(
    "concept_codes",
    "One row per concept or anatomical site, system and code.",
    {
        "concept": (TEXT, "A value of findings.concept. NULL in the row of a site."),
        "site": (TEXT, "A value of findings.site or findings.organ. NULL in the row of a concept."),
        "system": (TEXT, "RadLex, HPO, UMLS, ICD-10-CM, or one that your file of terms names."),
        "code": (TEXT, "The code, as that system writes it."),
        "name": (TEXT, "The system's name for the code. NULL for UMLS."),
        "is_broader": (BOOL, "True when the code means more than the concept or site, and false when the same."),
    },
    key=("concept", "site", "system", "code"),
)
OBSERVATIONS = (
    *("enlarged_cardiomediastinum", "cardiomegaly", "lung_opacity", "lung_lesion", "edema", "consolidation"),
    *("pneumonia", "atelectasis", "pneumothorax", "pleural_effusion", "pleural_other", "fracture", "support_devices"),
)
CHEXPERT_LABELS = Table(
    "chexpert_labels",
    "One row per chest radiograph, with the 14 observations of CheXpert (Irvin et al. 2019).",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "no_finding": (INT, "1 when no other column but support_devices is 1 or -1. Else NULL."),
        **dict.fromkeys(OBSERVATIONS, (INT, "1 if present, -1 if uncertain, 0 if absent, NULL if not mentioned.")),
    },
    key=("report_key",),
)
EXTRACTOR = Extractor(
    "codes",
    (CHEXPERT_LABELS,),
    tasks=(),
    needs=("events", "findings"),
    reference_tables=(ReferenceTable(CONCEPT_CODES, code_rows),),
)
