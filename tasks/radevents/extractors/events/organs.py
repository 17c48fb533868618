"""Tell a nodule of the thyroid from one of the lung."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.learn.distinct import each_distinct


class Organs:
    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        self.concepts, self.names = pa.array(lexicon["concepts"].split()), [None, *lexicon["words"]]
        self.pattern = re.compile(rf"\b(?=\w)(?:{'|'.join(f'({words})' for words in lexicon['words'].values())})\b")
        self.lung = self.names.index("lung")

    def named(self, events: pa.Table, rows: np.ndarray) -> np.ndarray:
        """For each of the rows, the place in names of the organ that it names."""
        found = np.zeros(len(rows), np.int64)
        which = np.flatnonzero(pc.is_in(events["concept"], self.concepts).to_numpy()[rows])
        if len(which):
            words = (events[name].take(rows[which]).combine_chunks() for name in ("attr", "val", "loc"))
            organs, like = each_distinct(self._first, *words)
            found[which] = np.array(organs)[like]
        return found

    def _first(self, *words: str | None) -> int:
        text = " ".join(" ".join(filter(None, words)).lower().split())
        return min((found.lastindex or 0 for found in self.pattern.finditer(text)), default=0)
