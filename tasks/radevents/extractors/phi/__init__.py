"""Find identifiers in text: names, places, dates, ages above 89, contact details and ids.

Patterns, lists of names and a CRF each propose spans. Those that are clinical words, such as an eponym or a spinal
level, are dropped, and overlaps are settled. English and Swedish texts go in, and each one's typed spans come out. It
fills no table, so the nightly job does not run it: snapshots and `find_phi` do.
"""

from radevents.extractors.declaration import Extractor, Task
from radevents.tables import INT, TEXT, Table

TYPES = ("name", "unit", "place", "organisation", "date", "age", "contact", "id")
ON_REQUEST = ("ethnicity", "relation")  # clinical facts too
IDENTIFIERS = Table(
    "identifiers",
    "One row per identifier. They do not overlap.",
    {
        "text_no": (INT, "The text's place in the list, from 0."),
        "type": (TEXT, f"One of: {', '.join(TYPES + ON_REQUEST)}."),
        "start_char": (INT, "Where it starts, in code points from 0."),
        "end_char": (INT, "Where it ends, exclusive."),
    },
)
# The others' labels only tell it which words are ordinary.
EXTRACTOR = Extractor(
    "phi", (), (Task("phi", "phi", "tags", TYPES),), also_trains_on=("sections", "events", "recommendations", "classes")
)
