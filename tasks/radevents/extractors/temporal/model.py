"""Times by rule, events by a tagger, links by rules and classifiers, and then closure."""

from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.temporal import (
    EVENT_TYPES,
    EXTRACTOR,
    RELATIONS,
    TEMPORAL_EVENTS,
    TEMPORAL_LINKS,
    THREE_CLASSES,
    TIME_EXPRESSIONS,
    TYPES,
    VALUE,
)
from radevents.extractors.temporal.closure import close
from radevents.extractors.temporal.linking import Linker, Stated
from radevents.extractors.temporal.pairs import Pairs
from radevents.extractors.temporal.passages import Mentions, Passages, gold_mentions, readable
from radevents.extractors.temporal.times import Time, TimeFinder
from radevents.extractors.temporal.training import train
from radevents.extractors.training_data import EvaluationBatch
from radevents.learn.ranges import group_bounds, rank_in_group, spread
from radevents.learn.tagger import Tagger
from radevents.text.labels import Label, Link
from radevents.text.lexicon import Lexicon, read_toml

__all__ = ["Model", "train"]
EMPTY = {name: table.schema.empty_table() for name, table in EXTRACTOR.outputs.items()}
NONE = np.zeros(0, np.int64)
NO_MENTIONS = Mentions(Ranges(NONE, NONE), NONE)


class Model:
    """The time rules, the event tagger and the linker."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        lexicon = read_toml(folder / "lexicon.toml")
        self.lexicon, self.ordering = Lexicon(lexicon["classes"]), lexicon["ordering"]
        self.times = TimeFinder(read_toml(folder / "times.toml"), options["date_order"])
        self.tagger, self.linker = Tagger.load(folder / "events"), Linker.load(folder)

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """The batch's events, time expressions and links, both stated and inferred."""
        passages, days = Passages(batch, self.lexicon), batch.reports["report_time"].cast(pa.date32())
        mentions, times = self._find(passages, lambda report: days[report].as_py())
        if not len(mentions.types):
            return EMPTY
        doc_index, is_event = batch.tokens.doc_index[mentions.spans.firsts], mentions.types < len(EVENT_TYPES)
        numbers, texts = rank_in_group(doc_index), batch.tokens.column(*mentions.spans)
        shared = {"item_no": pa.array(numbers), "text": texts, "type": pa.array(TYPES).take(mentions.types)}
        values = {"value": [t.value.iso for t in times], "first_day": [t.value.first_day for t in times]}
        tables = {
            table.name: batch.build(
                table, mentions.spans.take(rows), **{n: c.take(rows) for n, c in shared.items()}, **further
            )
            for table, rows, further in (
                (TEMPORAL_EVENTS, np.flatnonzero(is_event), {}),
                (TIME_EXPRESSIONS, np.flatnonzero(~is_event), values),
            )
        }
        stated = self.linker.link(Pairs(passages, mentions))
        return {**tables, TEMPORAL_LINKS.name: _links(batch, stated, doc_index, texts)}

    def predict(self, task: Task, items: EvaluationBatch, on_gold: bool = False) -> list[Label]:
        """The stated links, the surest first. With on_gold, they are between the items' own marks."""
        passages = Passages(items.batch, self.lexicon)
        if on_gold:
            mentions, bounds = gold_mentions(items)
            marks, firsts = [label.flat()[0] for label in items.labels], bounds[:-1]
        else:
            # An EvaluationBatch leaves the reports' times out of its batch.
            written = {
                owner: label.report.get("report_time")
                for owner, label in zip(items.doc_index, items.labels, strict=True)
            }
            days = [date.fromisoformat(time[:10]) if time else None for _, time in sorted(written.items())]
            mentions, times = self._find(passages, days.__getitem__)
            values = {(t.report, t.start): ((VALUE, t.value.iso),) for t in times if t.value.iso}
            plain = items.marks_in(mentions.spans, [TYPES[n] for n in mentions.types])
            marks = [
                [mark._replace(attributes=values.get((owner, mark.start), ())) for mark in item_marks]
                for owner, item_marks in zip(items.doc_index.tolist(), plain, strict=True)
            ]
            firsts = np.searchsorted(mentions.spans.firsts, items.ranges.firsts)
        rows, predictions = self.linker.link(Pairs(passages, mentions)).rows, []
        for label, item_marks, first in zip(items.labels, marks, firsts.tolist(), strict=True):
            links = rows[(rows[:, 0] >= first) & (rows[:, 1] < first + len(item_marks))].tolist()
            predictions.append(
                label.answered(marks=item_marks, links=[Link(RELATIONS[r], a - first, b - first) for a, b, r in links])
            )
        return predictions

    def _find(self, passages: Passages, day_of: Callable[[int], date | None]) -> tuple[Mentions, list[Time]]:
        tokens, (sentences, is_note) = passages.tokens, readable(passages.batch)
        if not len(is_note):
            return NO_MENTIONS, []
        times = self.times.find(tokens, sentences, day_of)
        # Most histories only name a complaint, and are passed over.
        is_timed = np.zeros(len(tokens.texts), bool)
        is_timed[[time.report for time in times]] = True
        positions = spread(*sentences)[0]
        is_timed[tokens.doc_index[positions[passages.is_class(positions, *self.ordering)]]] = True
        sentences = sentences.take(is_note | is_timed[tokens.doc_index[sentences.firsts]])
        if not len(sentences.firsts):
            return NO_MENTIONS, []
        spans = Ranges(*tokens.covering(*np.array([time[:3] for time in times], np.int64).reshape(-1, 3).T))
        is_own = np.ones(len(sentences.firsts), bool) if "own" in self.tagger.rows else None
        columns, positions, bounds = passages.columns(sentences, spans, is_own)
        outside = self.tagger.labels.index("O") if "O" in self.tagger.labels else -1
        starts, ends, names = self.tagger.spans(columns, bounds, np.where(columns["time"].values, outside, -1))
        firsts = np.concatenate([positions[starts], spans.firsts])
        ends = np.concatenate([positions[ends - 1] + 1, spans.ends])
        types = np.array([TYPES.index(name) for name in [*names.tolist(), *(time.type for time in times)]], np.int64)
        order = np.argsort(firsts, kind="stable")
        return Mentions(Ranges(firsts, ends).take(order), types[order]), times


def _links(batch: Batch, stated: Stated, doc_index: np.ndarray, texts: pa.Array) -> pa.Table:
    is_contradiction, inferred = close(stated.rows, group_bounds(doc_index, len(batch.reports)))
    rows, numbers, blank = np.concatenate([stated.rows, inferred]), rank_in_group(doc_index), len(inferred)
    order = np.lexsort((rows[:, 1], rows[:, 0]))
    a, b, relations = rows[order].T
    columns = {
        "report_key": batch.reports["report_key"].take(doc_index[a]),
        "from_no": numbers[a],
        "to_no": numbers[b],
        "from_text": texts.take(a),
        "to_text": texts.take(b),
        "relation": pa.array(RELATIONS).take(relations),
        "coarse_relation": pa.array([THREE_CLASSES[name] for name in RELATIONS]).take(relations),
        "is_inferred": order >= len(stated.rows),
        "is_contradiction": np.append(is_contradiction, np.zeros(blank, bool))[order],
        "rule": pa.array(np.append(stated.rules, np.full(blank, None))[order], pa.string()),
        "probability": pa.array(np.append(stated.probabilities, np.full(blank, np.nan))[order], from_pandas=True),
    }
    return TEMPORAL_LINKS.build(columns)
