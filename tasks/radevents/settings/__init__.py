"""Read radevents.toml. A key or value that means nothing is refused, so that a slip cannot pass for a default.

Each key is declared once, as a field of a pydantic model in `top_level`, `sources` or `outputs`. To add one, add the
field, and show it in the template radevents.toml beside this folder. An extractor declares its own keys, in its
`options` and `replaceable`.
"""

from radevents.settings.fields import UnknownChoice
from radevents.settings.outputs import Digest, Postgres
from radevents.settings.reading import read_digest_settings, read_settings
from radevents.settings.sources import FOLDER_KINDS, Source
from radevents.settings.top_level import TASK_NAME, Settings, Workbench

__all__ = [
    "FOLDER_KINDS",
    "TASK_NAME",
    "Digest",
    "Postgres",
    "Settings",
    "Source",
    "UnknownChoice",
    "Workbench",
    "read_digest_settings",
    "read_settings",
]
