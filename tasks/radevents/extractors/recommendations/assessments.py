"""Assessment categories, such as BI-RADS 3, and the intervals that they imply."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.batch import Batch
from radevents.extractors.recommendations import ASSESSMENTS
from radevents.extractors.sections import ORDER_SECTIONS

CATEGORY = re.compile(
    r"\b(bi|lung|ti|li|pi|o|cad)[ -]?rads\b\W{0,3}(?:v?\.? ?(?:\d\.\d|20\d\d)\W+)?"
    r"(?:(?:final|overall|assessment|category|cat|score|classification|is|tr|lr)\W{0,3}){0,4}([0-6][abcx]?)s?\b(?!\.\d)",
    re.I,
)
EARLIER = re.compile(r"\b(?:previous\w*|prior|was|from)\b(?:\W+\w+){0,3}\W*$", re.I)


def find_assessments(batch: Batch, intervals: Mapping[str, Any]) -> pa.Table:
    sentences = batch.tables["sentences"]
    places = np.flatnonzero(batch.tokens.where(lambda word: word.endswith("rads")))
    rows = []
    if len(places):
        chosen = sentences.take(np.unique(np.maximum(batch.sentence_at(places), 0)))
        for sentence in chosen.filter(pc.invert(pc.is_in(chosen["section"], pa.array(ORDER_SECTIONS)))).to_pylist():
            for found in CATEGORY.finditer(sentence["text"]):
                if not EARLIER.search(sentence["text"], max(0, found.start() - 60), found.start()):
                    system = "Lung-RADS" if found[1].lower() == "lung" else f"{found[1].upper()}-RADS"
                    start, end = (sentence["start_char"] + edge for edge in found.span())
                    own = {"system": system, "category": found[2].upper(), "start_char": start, "end_char": end}
                    rows.append({**sentence, **own, "interval_days": intervals.get(system, {}).get(own["category"])})
    return ASSESSMENTS.from_rows(rows) if rows else ASSESSMENTS.empty
