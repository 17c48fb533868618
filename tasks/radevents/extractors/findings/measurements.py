"""A batch's measurements and categories as columns, and the values that they give to mentions."""

import numpy as np

from radevents.extractors.findings.mention_table import Measurement, Mentions, Vocabulary
from radevents.extractors.findings.reports import Reports
from radevents.extractors.rows import as_rows
from radevents.learn.ranges import group_bounds

# The column of findings that each quantity fills, besides the size. A category is its row of assessments.
COLUMN_OF = {
    "prior_size": "prior_size_mm",
    "solid_size": "solid_size_mm",
    "attenuation": "hu",
    "uptake": "suv",
    **{name: name for name in ("percent", "series", "image", "category")},
}
DETAILS = ("mean_size_mm", "short_axis_mm", *COLUMN_OF.values())
Details = dict[str, np.ndarray]  # for each of DETAILS, a number for each mention, or NaN


class Measurements:
    """The rows of measurements and then those of assessments, each with its sentence and its row of events or -1."""

    def __init__(self, reports: Reports) -> None:
        self.reports, batch = reports, reports.batch
        measured, assessed = batch.tables["measurements"], batch.tables["assessments"]
        self.sentences = np.concatenate([batch.sentence_rows(measured), batch.sentence_rows(assessed)])
        shift = reports.report_spans.starts[reports.report_of_sentence[self.sentences]]
        self.starts, self.ends = (
            np.concatenate([measured[name].to_numpy(), assessed[name].to_numpy()]) + shift
            for name in ("start_char", "end_char")
        )
        self.values = np.concatenate([measured["value"].to_numpy(), np.arange(len(assessed))])
        self._axes = {
            "mean_size_mm": measured["mean_mm"].to_numpy(),
            "short_axis_mm": measured["short_axis_mm"].to_numpy(),
        }

        self._names, quantities = Vocabulary(), batch.coded(measured, "quantity")
        categories = np.full(len(assessed), self._names.code("category"))
        self._quantities = np.concatenate([self._names.encode(quantities.values).take(quantities.codes), categories])
        self._set_other_percentages_apart()

        firsts = group_bounds(reports.sentence_of_event, len(reports.sections))
        row_at, numbers = np.empty(len(reports.events), np.int64), measured["event_no"].fill_null(-1).to_numpy()
        row_at[firsts[reports.sentence_of_event] + batch.tables["events"]["event_no"].to_numpy()] = np.arange(
            len(row_at)
        )
        self.events, linked = np.full(len(self.sentences), -1), (numbers >= 0).nonzero()[0]
        self.events[linked] = row_at[firsts[self.sentences[linked]] + numbers[linked]]

    def _set_other_percentages_apart(self) -> None:
        """An ejection fraction is no degree of narrowing."""
        rows = self.are("percent").nonzero()[0]
        sentences = self.reports.sentences.take(self.sentences[rows])
        starts, ends = (
            np.maximum(sentences.starts, self.starts[rows] - 30),
            np.minimum(sentences.ends, self.ends[rows] + 15),
        )
        is_other = self.reports.wording.is_said_in("other_percentage", sentences.at(starts, ends))
        self._quantities[rows[is_other]] = self._names.code("other_percentage")

    def are(self, *quantities: str) -> np.ndarray:
        """For each row, whether it is of one of these quantities."""
        return self._names.among(quantities).take(self._quantities)

    def to_objects(self, rows: np.ndarray) -> list[Measurement]:
        """Some of the rows."""
        names, shift = self._names.values, self.reports.sentences.starts[self.sentences[rows]]
        quantities = [names[code] for code in self._quantities[rows].tolist()]
        columns = self.values[rows], self.starts[rows] - shift, self.ends[rows] - shift, self.events[rows]
        return as_rows(Measurement, (rows.tolist(), quantities, *(column.tolist() for column in columns)))

    def give_values(self, mentions: Mentions, rows: np.ndarray, receivers: np.ndarray) -> Details:
        """Set the mentions' sizes, and return their other values. Of each quantity, a mention's first row counts."""
        rows, receivers = rows[::-1], receivers[::-1]  # since the last assignment to a place stays
        names, values = [None, *DETAILS], np.full((len(DETAILS) + 1, len(mentions)), np.nan)
        columns = np.array([names.index(COLUMN_OF.get(quantity)) for quantity in self._names.values])
        values[columns[self._quantities[rows]], receivers] = self.values[rows]
        details, is_size = dict(zip(DETAILS, values[1:], strict=True)), self.are("size")[rows]
        sizes, sized = rows[is_size], receivers[is_size]
        mentions["size_mm"][sized], mentions["is_label"][sized] = self.values[sizes], False
        for name, axes in self._axes.items():
            details[name][sized] = axes[sizes]
        return details
