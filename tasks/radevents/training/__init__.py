"""The training loop: from a site's labels to the models in use.

Labels come in from `radevents.labels`. A challenger is trained when a task's labels change, is scored against the
champion on held-out labels, and is promoted only on evidence. Out come the registry of champions and their scores.
"""
