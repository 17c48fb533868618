"""Give mentions their measurements and categories, and add the mentions that lists and tables imply.

A measurement belongs to the mention of its event. Where that may not be the whole story (selection.py), the sentence is
read in order with those before it (subjects.py).
"""

from itertools import chain, groupby, repeat
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from radevents.extractors.findings.groups import marked
from radevents.extractors.findings.lesions import sort_into_lesions
from radevents.extractors.findings.measurements import Details, Measurements
from radevents.extractors.findings.mention_table import ONE_SIDE, Evidence, Mention, Mentions
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.selection import Selection, detailed_sentences
from radevents.extractors.findings.sentence import Event, Sentence
from radevents.extractors.findings.subjects import ReportReader
from radevents.extractors.findings.wording import lower
from radevents.extractors.rows import as_rows

MOST_CORRECTED = 100  # earlier mentions that an addendum may mean


class BareEvents(NamedTuple):
    """Two columns for the batch's events."""

    is_bare: np.ndarray  # it names no finding, as "unchanged in size"
    speaks_of_measured: np.ndarray  # it has a measurement, or is bare and names no part of the body


class Given(NamedTuple):
    """Pairs of a row of the measurements and the mention that it belongs to, or -1."""

    rows: np.ndarray
    mentions: np.ndarray


def add_details(reports: Reports, mentions: Mentions, evidence: Evidence) -> tuple[Mentions, Details, Evidence]:
    """The mentions with those that lists and tables add, in the order of the text, and their values and events."""
    measurements = Measurements(reports)
    is_detailed = detailed_sentences(reports, measurements)
    counts = is_detailed[measurements.sentences] & np.append(reports.is_stated, True)[measurements.events]
    only_mention = np.full(len(is_detailed), -1)  # for each sentence
    only_mention[mentions["sentence"][mentions["is_alone"]]] = mentions["is_alone"].nonzero()[0]
    given = _give_by_events(measurements, counts, evidence, only_mention)
    selection = Selection(mentions, measurements, is_detailed, *given)

    only_mention[selection.is_read | ~marked(measurements.sentences[given.rows], len(is_detailed))] = -1
    bare = _bare_events(reports, selection.is_read | (only_mention >= 0), measurements.events[given.rows])
    evidence = _give_bare_events(reports, mentions, evidence, only_mention, bare)
    sentences = _sentences(selection, bare, evidence)
    rows = (counts & ~measurements.are("distance") & selection.is_read[measurements.sentences]).nonzero()[0]
    for at, measurement in zip(measurements.sentences[rows].tolist(), measurements.to_objects(rows), strict=True):
        sentence = sentences[at]
        (sentence.categories if measurement.quantity == "category" else sentence.measurements).append(measurement)

    mentions, given, evidence = _put_back(selection, _read(reports, list(sentences.values())), given, evidence)
    return mentions, measurements.give_values(mentions, *given), evidence


def _give_by_events(
    measurements: Measurements, counts: np.ndarray, evidence: Evidence, only_mention: np.ndarray
) -> Given:
    """What is no size and has no finding's event, such as an image's number, is of its sentence's only mention."""
    rows, concepts = (
        (counts & ~measurements.are("distance", "category")).nonzero()[0],
        measurements.reports.events["concept"],
    )
    mention_of, events = np.full(len(concepts) + 1, -1), measurements.events[rows]
    mention_of[evidence.events] = evidence.mentions
    is_spare = (mention_of[events] < 0) & (np.append(concepts, 0)[events] == 0) & ~measurements.are("size")[rows]
    return Given(rows, np.where(is_spare, only_mention[measurements.sentences[rows]], mention_of[events]))


def _put_back(
    selection: Selection, read: list[Mention], given: Given, evidence: Evidence
) -> tuple[Mentions, Given, Evidence]:
    """The mentions that were read take the place of those that their sentences had, and all are numbered anew."""
    is_kept, count = ~selection.is_read[selection.mentions["sentence"]], len(selection.mentions)
    mentions = selection.mentions.followed_by(selection.mentions.of_objects(read))
    kept = np.append(is_kept, np.ones(len(read), bool)).nonzero()[0]
    sentences = mentions["sentence"][kept].astype(np.int64)
    order = kept[(sentences << 32 | mentions["start"][kept] * selection.is_detailed[sentences]).argsort(kind="stable")]
    number_of = np.empty(len(mentions), np.int64)
    number_of[order] = np.arange(len(order))

    def renumbered(pairs: Given | Evidence, keeps: np.ndarray, lists: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of the mentions that keep theirs, and then those of the mentions that were read."""
        rows, of_rows = (column[np.append(keeps, False)[pairs.mentions]] for column in pairs)
        of_lists = np.arange(count, count + len(read)).repeat(np.fromiter(map(len, lists), np.int64))
        return np.append(rows, np.fromiter(chain(*lists), np.int64)), number_of[np.append(of_rows, of_lists)]

    is_device = selection.mentions.among("concept", selection.wording.concepts["devices"])
    measured = [[measurement.row for measurement in mention.measurements] for mention in read]
    return (
        mentions.take(order),
        Given(*renumbered(given, is_kept & ~is_device, measured)),
        Evidence(*renumbered(evidence, is_kept, [mention.events for mention in read])),
    )


def _bare_events(reports: Reports, is_asked: np.ndarray, measured: np.ndarray) -> BareEvents:
    """For the events of some sentences."""
    events, wording = reports.events, reports.wording
    rows = (is_asked[reports.sentence_of_event] & reports.is_stated & (events["concept"] == 0)).nonzero()[0]
    rows = rows[(events["attr"][rows] == 0) | events.where("attr", wording.is_extent, rows)]
    placeless = rows[~events.where("loc", wording.names_anatomy, rows)]
    return BareEvents(marked(rows, len(events)), marked(np.append(placeless, measured[measured >= 0]), len(events)))


def _give_bare_events(
    reports: Reports, mentions: Mentions, evidence: Evidence, only_mention: np.ndarray, bare: BareEvents
) -> Evidence:
    """Such events are evidence for the only mention of a measured sentence, and give it a change if it has none."""
    events = reports.events
    rows = (bare.speaks_of_measured & (only_mention[reports.sentence_of_event] >= 0)).nonzero()[0]
    receivers = only_mention[reports.sentence_of_event[rows]]
    gives = (
        bare.is_bare[rows] & ~events.among("change", (None, "resolved"))[rows] & (mentions["change"][receivers] == 0)
    )
    mentions["change"][receivers[gives][::-1]] = events["change"][rows[gives][::-1]]
    return Evidence(np.append(evidence.events, rows), np.append(evidence.mentions, receivers))


def _sentences(selection: Selection, bare: BareEvents, evidence: Evidence) -> dict[int, Sentence]:
    """The sentences to read by their places in the batch, with their mentions and events."""
    reports, is_read = selection.reports, selection.is_read
    chosen = is_read.nonzero()[0]
    spans, sections = reports.sentences.take(chosen), reports.events.vocabularies["section"].values
    texts, roles = spans.texts(), reports.batch.coded(reports.layout, "role")
    numbers = reports.sentence_numbers, reports.item_numbers, reports.lead_in_numbers
    traits = attrgetter("has_numbered_label", "refers_back", "is_property", "is_title", "is_unmarked_item")(selection)
    in_order = map(
        Sentence,
        repeat(reports),
        *(column.tolist() for column in (chosen, reports.report_of_sentence[chosen], spans.starts)),
        texts,
        map(lower, texts),
        [sections[code] for code in reports.sections[chosen].tolist()],
        [roles.values[code] for code in roles.codes[chosen].tolist()],
        *(column[chosen].tolist() for column in (*numbers, *traits)),
    )
    sentences = {sentence.at: sentence for sentence in in_order}

    is_chosen = is_read[selection.mentions["sentence"]]
    rows = is_chosen.nonzero()[0]
    mentions = dict(zip(rows.tolist(), selection.mentions.take(rows).to_objects(), strict=True))
    for mention in mentions.values():
        sentences[mention.sentence].mentions.append(mention)
    for event, row in zip(*(part[is_chosen[evidence.mentions]].tolist() for part in evidence), strict=True):
        mentions[row].events.append(event)

    rows = (is_read[reports.sentence_of_event] & reports.is_stated).nonzero()[0]
    stated = reports.events.take(rows)
    columns = *map(stated.values, Event._fields[: -len(bare)]), *(flags[rows].tolist() for flags in bare)
    for row, at, stated_event in zip(rows.tolist(), stated.values("sentence"), as_rows(Event, columns), strict=True):
        sentences[at].events[row] = stated_event
    return sentences


def _read(reports: Reports, sentences: list[Sentence]) -> list[Mention]:
    """The mentions that the sentences have once they are read."""
    mentions: list[Mention] = []
    for _, of_report in groupby(sentences, attrgetter("report")):
        reader, first = ReportReader(reports.wording), len(mentions)
        for sentence in of_report:
            if sentence.section == "addendum" and not sentence.mentions:
                _name_what_is_corrected(sentence, mentions[max(first, len(mentions) - MOST_CORRECTED) :])
            reader.read(sentence)
            mentions += sentence.mentions
    return mentions


def _name_what_is_corrected(sentence: Sentence, earlier: list[Mention]) -> None:
    """An addendum such as "The size should read 18 mm" gets a mention, if only one finding can be meant."""
    wording = sentence.reports.wording
    if not wording.says("corrects", sentence.text):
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
        sort_into_lesions(sentence.lower, sentence.measurements, wording)[-1].give_to(mention)
        sentence.measurements = []
