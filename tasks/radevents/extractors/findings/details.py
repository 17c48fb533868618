"""Give mentions their measurements and categories, and add those that lists and tables imply.

Only reports with a measurement, a category, a list or an addendum are read sentence by sentence. subjects.py does that.
"""

from itertools import groupby

import numpy as np

from radevents.extractors.findings.measured import Measurement, sort_into_lesions
from radevents.extractors.findings.mentions import Mention
from radevents.extractors.findings.reports import ONE_SIDE, Reports, is_among, values_of
from radevents.extractors.findings.sentence import Event, Sentence
from radevents.extractors.findings.subjects import ReportReader
from radevents.extractors.findings.wording import Wording
from radevents.extractors.sections import BOILERPLATE, ITEM, LEAD_IN, ORDER_SECTIONS

MOST_CORRECTED = 100  # earlier mentions that an addendum may mean


def add_details(reports: Reports, mentions: list[Mention], wording: Wording) -> list[Mention]:
    """The mentions with their details, and those that lists and tables add, in the order of the text."""
    sentences = _sentences_to_read(reports, wording)
    detailed: list[Mention] = []
    for mention in mentions:
        (sentences[mention.sentence].mentions if mention.sentence in sentences else detailed).append(mention)
    for _, of_report in groupby(sentences.values(), lambda sentence: sentence.report):
        reader = ReportReader(wording)
        first = len(detailed)
        for sentence in of_report:
            if sentence.section == "addendum" and not sentence.mentions:
                _name_what_is_corrected(sentence, detailed[max(first, len(detailed) - MOST_CORRECTED) :])
            reader.read(sentence)
            detailed += sorted(sentence.mentions, key=lambda mention: mention.start)
    return sorted(detailed, key=lambda mention: mention.sentence)


def _name_what_is_corrected(sentence: Sentence, earlier: list[Mention]) -> None:
    """An addendum such as "The size should read 18 mm" gets a mention, if only one thing can be meant."""
    if not sentence.wording.says("corrects", sentence.text):
        return
    if sentence.has("size"):
        retracted = {m.value for m in sentence.measurements if m.quantity == "retracted_size"}
        meant = [m for m in earlier if m.size_mm and (not retracted or m.size_mm in retracted)]
    else:
        meant = [m for m in earlier if m.laterality in ONE_SIDE] if sentence.side(None) else []
    if len({m.concept for m in meant}) == 1 and len({m.size_mm for m in meant} - {None}) <= 1:
        mention = sentence.new_mention(meant[0].attr, meant[0].concept)
        mention.introduction, mention.events = "definite", list(sentence.events)
        sentence.mentions.append(mention)
        sort_into_lesions(sentence.text, sentence.measurements, sentence.wording)[-1].give_values(mention)
        sentence.measurements = []


def _sentences_to_read(reports: Reports, wording: Wording) -> dict[int, Sentence]:
    """By their places in the batch, each with its events, measurements and assessments."""
    batch, table = reports.batch, reports.sentences
    measured, assessed = batch.tables["measurements"], batch.tables["assessments"]
    measured = measured.filter(~is_among(measured["quantity"], ["distance"]))
    measured_in, assessed_in = batch.sentence_rows(measured), batch.sentence_rows(assessed)
    is_read = ~is_among(table["section"], ORDER_SECTIONS) & ~is_among(table["role"], BOILERPLATE)
    is_listed_or_added = is_among(table["role"], (ITEM, LEAD_IN)) | is_among(table["section"], ["addendum"])
    telling = np.concatenate([measured_in, assessed_in, np.flatnonzero(is_listed_or_added)])
    is_read &= np.isin(reports.report_of_sentence, reports.report_of_sentence[telling[is_read[telling]]])
    chosen = np.flatnonzero(is_read)
    layout = [values_of(table[name].take(chosen)) for name in ("section", "role")]
    layout += [values_of(table[name].take(chosen).fill_null(-1)) for name in ("sentence_no", "item_no", "lead_in_no")]
    sentences = {
        at: Sentence(reports, wording, at, values) for at, *values in zip(chosen.tolist(), *layout, strict=True)
    }

    rows, row_of = np.flatnonzero(is_read[reports.sentence_of_event] & reports.is_stated), {}
    numbers, *columns = (values_of(reports.events[name].take(rows)) for name in ("event_no", *Event._fields))
    places = reports.sentence_of_event[rows].tolist()
    for row, at, event_no, event in zip(rows.tolist(), places, numbers, map(Event, *columns), strict=True):
        sentences[at].events[row], row_of[at, event_no] = event, row
    for at, row in zip(measured_in.tolist(), measured.to_pylist(), strict=True):
        if at in sentences and (row["event_no"] is None or (at, row["event_no"]) in row_of):
            values = [row[name] for name in Measurement._fields[:4]]
            span = [row[name] - reports.starts[at] for name in ("start_char", "end_char")]
            sentences[at].measurements.append(Measurement._make([*values, *span, row_of.get((at, row["event_no"]))]))
    for at, row in zip(assessed_in.tolist(), assessed.to_pylist(), strict=True):
        if at in sentences:
            sentences[at].assessments.append(row)
    return sentences
