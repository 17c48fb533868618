"""Whether a report's advice is what a guideline expects, and whether it meets each quality measure.

Nothing here is learned. In go `findings`, `advised_steps`, and each report's age and history. What a guideline expects
is in advice/guidelines.toml, since advice takes times from it too. verdicts.py compares that with the steps, and fills
`guideline_checks`. measures.py applies measures.toml, and fills `measure_cases`, which dbt counts in
`quality_measures`. docs/quality.md is the manual.
"""

from functools import partial

from radevents.extractors.declaration import Extractor
from radevents.extractors.policy_files import read_policy
from radevents.extractors.quality.policy import MeasureRules
from radevents.tables import BOOL, FLOAT, INT, REPORT_CONTEXT, REPORT_KEY, TEXT, Table

GUIDELINE_CHECKS = Table(
    "guideline_checks",
    "One row per report and guideline that applies to one of its findings.",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "guideline": (TEXT, "fleischner, thyroid, adrenal or aorta."),
        "finding_key": (TEXT, "The row of findings that decides: the one whose step is due first, else the largest."),
        "sentence_no": (INT, "The sentence that first mentions that finding."),
        "text": (TEXT, "That sentence's words."),
        "size_mm": (FLOAT, "The size that the guideline goes by. For a lung nodule, the rounded mean of two axes."),
        "rule": (TEXT, "The guideline's rule. Several, joined by '; ', when the report can be read in several ways."),
        "expected": (TEXT, "What that rule expects, in words."),
        "advised": (TEXT, "The sentence that advises or declines a step for this finding. NULL when there is none."),
        "step_key": (TEXT, "That step's row of advised_steps."),
        "verdict": (TEXT, "concordant, missing, different (another test, or outside the interval) or unneeded."),
    },
    key=("report_key", "guideline"),
)
MEASURE_CASES = Table(
    "measure_cases",
    "One row per report and quality measure whose denominator it is in.",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "measure": (TEXT, "The measure's number in MIPS: 364, 405 or 406."),
        "finding_key": (TEXT, "The row of findings that puts it in the denominator."),
        "is_in_numerator": (BOOL, "True when the report does what the measure counts."),
        "is_lower_better": (BOOL, "True when the measure counts what should not be done."),
    },
    key=("report_key", "measure"),
)
EXTRACTOR = Extractor(
    "quality",
    (GUIDELINE_CHECKS, MEASURE_CASES),
    tasks=(),
    needs=("sections", "events", "recommendations", "findings", "advice"),
    replaceable={"measures": partial(read_policy, MeasureRules)},
)
