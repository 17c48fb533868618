"""Labels for whole reports: three for the surveillance of pneumonia and lung injury, and any that a site adds.

For each task, one classifier picks the sentences that justify a label and another classifies the report, from its
words and its events. Sentences and events go in, and `report_labels` comes out. See docs/classes.md.
"""

from radevents.extractors.declaration import Extractor, Task
from radevents.tables import FLOAT, REPORT_CONTEXT, REPORT_KEY, TEXT, Table

REPORT_LABELS = Table(
    "report_labels",
    "One row per report and task. Chest radiographs get cpis, pna and ali.",
    {
        **REPORT_KEY,
        **REPORT_CONTEXT,
        "task": (TEXT, "cpis, pna, ali, or a site's own."),
        "label": (TEXT, "The class."),
        "probability": (FLOAT, "The model's probability of that class."),
        "rationale": (TEXT, "The sentences that justify the label, one on each line. NULL when there is none."),
    },
    key=("report_key", "task"),
)
CLASSES = {
    "cpis": ("no_infiltrate", "diffuse", "localized"),
    "pna": ("none", "suspected", "probable"),
    "ali": ("not_consistent", "consistent"),
}
EXTRACTOR = Extractor(
    "classes",
    (REPORT_LABELS,),
    needs=("sections", "events"),
    tasks=tuple(
        Task(name, "classes", "report", classes, negative=classes[0], modalities=("CR", "DX"), body_regions=("chest",))
        for name, classes in CLASSES.items()
    ),
)
