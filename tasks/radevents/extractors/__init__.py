"""The register of extractors. Each stands after those that it needs."""

from radevents.extractors import advice, asthma, classes, events, phi, recommendations, sections, temporal
from radevents.extractors.declaration import FAILURES

REGISTERED = (sections, events, recommendations, classes, advice, asthma, temporal, phi)
EXTRACTORS = {module.EXTRACTOR.name: module.EXTRACTOR for module in REGISTERED}
OUTPUTS = {name: table for extractor in EXTRACTORS.values() for name, table in extractor.outputs.items()}
OUTPUTS[FAILURES.name] = FAILURES
TASKS = {task.name: task for extractor in EXTRACTORS.values() for task in extractor.tasks}
FLAGS = {name: comment for extractor in EXTRACTORS.values() for name, comment in extractor.flags.items()}
