"""The register of extractors. Each stands after those that it needs."""

from radevents.extractors import classes, events, recommendations, sections

EXTRACTORS = {e.name: e for e in (sections.EXTRACTOR, events.EXTRACTOR, recommendations.EXTRACTOR, classes.EXTRACTOR)}
OUTPUTS = {name: table for extractor in EXTRACTORS.values() for name, table in extractor.outputs.items()}
TASKS = {task.name: task for extractor in EXTRACTORS.values() for task in extractor.tasks}
FLAGS = {name: comment for extractor in EXTRACTORS.values() for name, comment in extractor.flags.items()}
