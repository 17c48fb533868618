"""Give mentions their measurements and categories, and read what a report spreads over several sentences.

A report is read in order. The subject is the finding that the text is about so far. "It measures 8 mm" and the field
"Size: 8 mm" describe the subject. "A second measures 5 mm", an item of a list and a row of a table each add a mention
of the subject's kind. Only reports with a measurement, a category or a numbered lesion are read so.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow.compute as pc

from radevents.extractors.findings.measured import Lesion, Measurement, sort_into_lesions
from radevents.extractors.findings.mentions import POSITIVE, Mention, Reports, values_of
from radevents.extractors.findings.wording import Wording
from radevents.extractors.sections import BOILERPLATE, FIELD, ITEM, LEAD_IN, ORDER_SECTIONS, TABLE_HEADER, TABLE_ROW

SUBJECT_LASTS = 3  # sentences that may pass before one that refers back
LABEL_WITHIN = 2000  # characters at the start of a report that may say what a table lists
EVENT_COLUMNS = ("attr", "loc", "concept", "certainty", "change", "laterality")


def add_details(reports: Reports, mentions: list[Mention], wording: Wording) -> list[Mention]:
    """The mentions with their details, and those that lists and tables add, in the order of the text."""
    batch = reports.batch
    measured, assessed = batch.tables["measurements"], batch.tables["assessments"]
    is_listed = pc.is_in(reports.sentences["role"], value_set=pc.cast([ITEM, LEAD_IN], "string")).to_numpy()
    telling = np.concatenate([batch.sentence_rows(measured), batch.sentence_rows(assessed), np.flatnonzero(is_listed)])
    chosen = np.unique(reports.report_of_sentence[telling])
    sentences = {
        at: Sentence(reports, at) for at in np.flatnonzero(np.isin(reports.report_of_sentence, chosen)).tolist()
    }

    rows = np.flatnonzero(np.isin(reports.report_of_sentence[reports.sentence_of_event], chosen) & reports.is_stated)
    columns = [values_of(reports.events[name].take(rows)) for name in ("event_no", *EVENT_COLUMNS)]
    row_of = {}
    for row, at, event_no, *values in zip(
        rows.tolist(), reports.sentence_of_event[rows].tolist(), *columns, strict=True
    ):
        sentences[at].events[row], row_of[at, event_no] = dict(zip(EVENT_COLUMNS, values, strict=True)), row
    for at, row in zip(batch.sentence_rows(measured).tolist(), measured.to_pylist(), strict=True):
        if row["event_no"] is None or (at, row["event_no"]) in row_of:
            span = row["start_char"] - reports.starts[at], row["end_char"] - reports.starts[at]
            values = [row[name] for name in Measurement._fields[:4]]
            sentences[at].measurements.append(Measurement._make([*values, *span, row_of.get((at, row["event_no"]))]))
    for at, row in zip(batch.sentence_rows(assessed).tolist(), assessed.to_pylist(), strict=True):
        sentences[at].assessments.append(row)

    detailed: list[Mention] = []
    for mention in mentions:
        (sentences[mention.sentence].mentions if mention.sentence in sentences else detailed).append(mention)
    for _, of_report in groupby(sentences.values(), lambda sentence: sentence.report):
        reader = ReportReader(reports, wording)
        for sentence in of_report:
            if sentence.role not in BOILERPLATE and sentence.section not in ORDER_SECTIONS:
                reader.read(sentence)
            detailed += sentence.mentions
    return sorted(detailed, key=lambda mention: (mention.sentence, mention.start))


class Sentence:
    """A sentence with its layout, and all that earlier steps found in it."""

    def __init__(self, reports: Reports, at: int) -> None:
        self.at, self.start, self.text = at, reports.starts[at], reports.text(at)
        self.report, self.section, self.role = (reports.column(name)[at] for name in ("report", "section", "role"))
        self.number, self.item, self.lead_in = (reports.column(n)[at] for n in ("sentence_no", "item_no", "lead_in_no"))
        self.mentions: list[Mention] = []
        self.events: dict[int, dict[str, Any]] = {}
        self.measurements: list[Measurement] = []
        self.assessments: list[dict[str, Any]] = []


class ReportReader:
    """Reads the sentences of one report in order."""

    def __init__(self, reports: Reports, wording: Wording) -> None:
        self.reports, self.wording = reports, wording
        self.subject: Mention | None = None
        self.last_described = 0  # the last sentence that spoke of the subject
        self.subjects: dict[int, Mention] = {}  # of the sentences that open a list or an item, by sentence_no

    def read(self, sentence: Sentence) -> None:
        """Give out the sentence's details, add its further mentions, and move the subject on."""
        is_property = self.wording.opens_with("property", sentence.text)
        self._keep_or_drop_subject(sentence, is_property)
        self._number_mentions(sentence)
        if is_property and self.subject:
            self.subject.events += [row for mention in sentence.mentions for row in mention.events]
            sentence.mentions = []
        elif sentence.role == TABLE_ROW or sentence.item == sentence.number:
            self._open_item(sentence)

        by_owner: dict[Mention | None, list[Measurement]] = defaultdict(list)
        owners = {row: mention for mention in sentence.mentions for row in mention.events}
        for measurement in sentence.measurements:
            event = sentence.events.get(measurement.event, {})  # type: ignore[arg-type]
            if measurement.event in owners or not event.get("concept"):
                owner = owners.get(measurement.event)  # type: ignore[arg-type]
                is_item = sentence.role == TABLE_ROW or (
                    sentence.item == sentence.number and len(sentence.mentions) == 1
                )
                if not owner and sentence.mentions and (is_item or measurement.quantity != "size"):
                    owner = self._main(sentence.mentions) if is_item else self._nearest(sentence, measurement.start)
                by_owner[owner].append(measurement)
        unowned = by_owner.pop(None, [])
        for owner, measurements in by_owner.items():
            assert owner
            self._measure(sentence, owner, measurements)

        is_detail = is_property or (sentence.item in self.subjects and sentence.role != FIELD and not sentence.mentions)
        goes_on = is_detail or self.wording.opens_with("refers_back", sentence.text)
        goes_on &= not any(
            mention.concept and mention.introduction not in ("explains", "hedged") and mention.size_mm
            for mention in sentence.mentions
        )
        if (
            self.subject
            and goes_on
            and not any(mention.is_alone and mention.start == sentence.start for mention in sentence.mentions)
        ):
            self._describe_subject(sentence, self.subject, unowned, is_detail)
        elif unowned and (mention := self._measured_without_concept(sentence, unowned)):
            sentence.mentions.append(mention)
            self._measure(sentence, mention, unowned)
        if len(sentence.mentions) == 1 or sentence.role == TABLE_ROW:
            for mention in sentence.mentions:
                self._take_bare_events(sentence, mention)
        self._categorise(sentence)
        self._move_on(sentence, goes_on)

    def _keep_or_drop_subject(self, sentence: Sentence, is_property: bool) -> None:
        if sentence.item in self.subjects:
            self.subject = self.subjects[sentence.item]
        elif self.subject and (
            self.subject.section != sentence.section
            or sentence.at - self.last_described > SUBJECT_LASTS + 3 * is_property
            or (not is_property and sentence.role in (FIELD, ITEM, "heading"))
            or (sentence.item == sentence.number and sentence.lead_in < 0 and sentence.section == "impression")
        ):
            self.subject = None

    def _number_mentions(self, sentence: Sentence) -> None:
        """Give "nodule 2" its number. "Observation 2" at the start of a sentence is a mention, even with no event."""
        for label in self.wording.label.finditer(sentence.text):
            if label[2]:
                start, end = (sentence.start + edge for edge in label.span(1))
                mention = next((m for m in sentence.mentions if m.start < end and start < m.end), None)
                if not mention and label.start() == 0 and sentence.role != TABLE_HEADER:
                    mention = self._new_mention(sentence, label[1], self.wording.labels[label[1].lower()])
                    sentence.mentions.insert(0, mention)
                if mention:
                    mention.list_no, mention.is_label = int(label[2]), False
                    mention.concept = mention.concept or self.wording.labels[label[1].lower()]

    def _open_item(self, sentence: Sentence) -> None:
        """An item or row that names no finding of its own is one of the kind that its lead-in names."""
        kind = self.subjects.get(sentence.lead_in) or (
            self.subject if self.subject and self.subject.is_multiple else None
        )
        has_size = any(m.quantity in ("size", "prior_size") for m in sentence.measurements)
        # "Ground glass" in an item is its composition, though alone it would name an opacity.
        is_named = any(
            m.concept
            and m.introduction not in ("explains", "hedged")
            and not (m.concept == "opacity" and m.composition)
            for m in sentence.mentions
        )
        is_row = sentence.role == TABLE_ROW and any(m.quantity == "prior_size" for m in sentence.measurements)
        label = self.wording.patterns["node"].search(sentence.text)
        if not is_named and has_size and (kind or label or is_row) and not self.wording.says("normal", sentence.text):
            if label or not kind:
                label = label or self.wording.label.search(self.reports.texts[sentence.report], 0, LABEL_WITHIN)
                attr = label[0].lower().removesuffix("s").split()[0] if label else "lesion"
                item = self._new_mention(sentence, attr, self.wording.labels.get(attr))
            else:
                item = self._new_mention(sentence, kind.attr, kind.concept)
            item.events = list(sentence.events)
            sentence.mentions = [item]
        if not sentence.mentions or (not has_size and sentence.mentions[0].list_no is None):
            return
        item = self._main(sentence.mentions)
        if sentence.role == TABLE_ROW or not item.loc:
            self._take_words(sentence, item, (0, len(sentence.text)))
        if kind and kind.concept == item.concept:
            item.laterality = item.laterality or (kind.laterality if kind.laterality != "bilateral" else None)
            item.loc = ", ".join(filter(None, (item.loc, kind.loc))) or None
            item.composition, item.change = item.composition or kind.composition, item.change or kind.change
            item.events += [] if kind.is_label else kind.events
            kind.is_label = True
        if item.list_no is None and sentence.section != "impression":
            marker = self.reports.texts[sentence.report][max(0, sentence.start - 8) : sentence.start].split()[-1:]
            numbered = sentence.text if sentence.role == TABLE_ROW else f"{''.join(marker)} a" if kind else ""
            item.list_no = int(number[1]) if (number := self.wording.patterns["row_number"].match(numbered)) else None
        if sentence.role == TABLE_ROW and self.wording.says("gone", sentence.text):
            item.change, item.is_present, item.certainty = "resolved", False, "certainly_negative"
        elif sentence.role == TABLE_ROW and self.wording.says("is_new", sentence.text):
            item.change = "new"

    def _measure(self, sentence: Sentence, owner: Mention, measurements: list[Measurement]) -> None:
        """Give a mention its measurements. Each size after the first is another lesion of the same kind."""
        if owner.concept in self.wording.concepts["devices"]:
            return
        lesions = sort_into_lesions(sentence.text, measurements, self.wording)
        group = replace(owner, details={})
        for number, lesion in enumerate(lesions):
            side = self._side(sentence, lesion.span) if lesion.span else None
            is_one_of_group = len(lesions) == 1 and group.laterality == "bilateral" and side in ("left", "right")
            if number and not (group.is_multiple or self._is_apart(sentence, lesion, lesions[0])):
                continue
            mention = self._another(sentence, group, lesion) if number or is_one_of_group else owner
            if len(lesions) > 1:
                mention.is_multiple, mention.is_alone = False, False
                mention.laterality = group.laterality if group.laterality != "bilateral" else None
            if lesion.span:
                self._take_words(sentence, mention, lesion.span, shared=group.loc)
            _take_values(mention, lesion)

    def _is_apart(self, sentence: Sentence, lesion: Lesion, first: Lesion) -> bool:
        """Whether a further size of a noun in the singular is another lesion's, as in "a 7 mm and a 5 mm nodule"."""
        assert lesion.span and lesion.size
        before = sentence.text[lesion.span[0] : lesion.size.start]
        is_introduced = self.wording.introduction(before) == "another" or before.split()[-1:] in (
            ["a"],
            ["an"],
            ["A"],
            ["and"],
            ["AND"],
        )
        return is_introduced or self._side(sentence, lesion.span) not in (None, self._side(sentence, first.span))

    def _describe_subject(
        self, sentence: Sentence, subject: Mention, unowned: list[Measurement], is_detail: bool
    ) -> None:
        lesions = sort_into_lesions(sentence.text, unowned, self.wording)
        is_another = self.wording.introduction(sentence.text[:20]) == "another"
        for lesion in lesions:
            span = lesion.span or (0, len(sentence.text))
            side = self._side(sentence, span)
            is_elsewhere = side is not None and subject.laterality not in (None, side)
            is_taken = subject.size_mm is not None
            mention = subject
            if lesion.size and (is_another or len(lesions) > 1 or (subject.is_multiple and (is_elsewhere or is_taken))):
                mention = self._another(sentence, subject, lesion)
                subject.is_label |= len(lesions) > 1 and not is_taken
            elif lesion.size and is_taken:
                continue
            is_place = self.wording.opens_with("place_property", sentence.text) or (
                is_detail and not subject.loc and ":" not in sentence.text
            )
            if is_place or (lesion.size and (mention is not subject or subject.is_multiple)):
                self._take_words(sentence, mention, span, shared=subject.loc)
            elif is_detail or not sentence.mentions:
                mention.composition = mention.composition or self.wording.qualities(sentence.text)[0]
            _take_values(mention, lesion)
            self._take_bare_events(sentence, mention, is_detail)
        self.last_described = sentence.at

    def _measured_without_concept(self, sentence: Sentence, unowned: list[Measurement]) -> Mention | None:
        """A lymph node, an organ that is called abnormal, or a thing that the vocabulary lacks. Else normal anatomy."""
        size = next((m for m in unowned if m.quantity == "size"), None)
        event = sentence.events.get(size.event) if size and size.event is not None else None
        if not size or (event and event["certainty"] not in POSITIVE) or self.wording.says("normal", sentence.text):
            return None
        abnormal, attr = self.wording.first_of("abnormal", sentence.text), event["attr"] if event else None
        if node := self.wording.patterns["node"].search(sentence.text):
            mention = self._new_mention(
                sentence, node[0], self.wording.labels["node"] if abnormal or size.value >= 10 else None
            )
            mention.organ = "lymph_node"
        elif abnormal and not sentence.mentions:
            mention = self._new_mention(sentence, attr, abnormal if abnormal != "enlargement" else None)
        elif attr and self.wording.may_be_a_thing(attr):
            mention = self._new_mention(sentence, attr, None)
        else:
            return None
        mention.start = mention.end = sentence.start + size.start
        mention.is_multiple = self.wording.says("plural", mention.attr or "")
        self._take_words(sentence, mention, (0, len(sentence.text)))
        if event and size.event is not None:
            mention.events, mention.change = [size.event], event["change"]
            mention.laterality = event["laterality"] or mention.laterality
        return mention

    def _take_bare_events(self, sentence: Sentence, mention: Mention, is_detail: bool = False) -> None:
        """Events that name no finding and no place, such as "unchanged", speak of this mention."""
        for row, event in sentence.events.items():
            is_bare = not event["concept"] and (not event["attr"] or not self.wording.may_be_a_thing(event["attr"]))
            is_measured = any(measurement.event == row for measurement in sentence.measurements)
            if is_bare and (is_detail or is_measured or not event["loc"]):
                mention.events.append(row)
                if event["change"] != "resolved":
                    mention.change = mention.change or event["change"]

    def _categorise(self, sentence: Sentence) -> None:
        for row in sentence.assessments:
            mention = self._nearest(sentence, row["start_char"] - sentence.start) if sentence.mentions else self.subject
            if mention and (not mention.is_multiple or mention.size_mm or sentence.mentions):
                mention.details.setdefault("category_system", row["system"])
                mention.details.setdefault("category", row["category"])

    def _move_on(self, sentence: Sentence, goes_on: bool) -> None:
        named = [m for m in sentence.mentions if m.is_present and (not goes_on or m.size_mm)]
        is_item_detail = sentence.item in self.subjects and not any(m.size_mm for m in named)
        if named and not is_item_detail:
            rivals = [m for m in named if self._standing(m) == self._standing(self._main(named))]
            is_clear = len(rivals) == 1 or all(m.size_mm for m in rivals)
            self.subject, self.last_described = self._main(named) if is_clear else None, sentence.at
        elif sentence.role == TABLE_HEADER and not self.subject and (label := self.wording.label.search(sentence.text)):
            self.subject = self._new_mention(sentence, label[1], self.wording.labels[label[1].lower()])
            self.subject.is_label = True
        elif (
            not goes_on
            and any(event["loc"] for event in sentence.events.values())
            and sentence.role not in (TABLE_HEADER, FIELD)
        ):
            self.subject = None  # the text has turned to another organ
        if self.subject and (sentence.role in (LEAD_IN, TABLE_HEADER) or (named and sentence.item == sentence.number)):
            self.subjects[sentence.number] = self.subject

    def _standing(self, mention: Mention) -> tuple[bool, ...]:
        is_diagnosis = mention.introduction in ("explains", "hedged") and not mention.is_alone
        is_lump = "lump" in self.wording.kinds[mention.concept]
        return (
            mention.list_no is not None,
            mention.size_mm is not None,
            not is_diagnosis,
            is_lump,
            mention.introduction != "added" or mention.is_alone,
            bool(mention.concept),
        )

    def _main(self, mentions: list[Mention]) -> Mention:
        return max(mentions, key=self._standing)

    def _nearest(self, sentence: Sentence, start: int) -> Mention:
        """The last measured mention before a place in the sentence, else the main one."""
        before = [m for m in sentence.mentions if m.start <= sentence.start + start] or sentence.mentions
        return max(reversed(before), key=lambda mention: self._standing(mention)[:4])

    def _side(self, sentence: Sentence, span: tuple[int, int] | None) -> str | None:
        """The side in a span. "Bilateral nodes, 6 mm on the right" is on the right."""
        sides = self.reports.sides_in(sentence.report, *(sentence.start + edge for edge in span or (0, 0)))
        single = set(sides) - {"bilateral"}
        return single.pop() if len(single) == 1 else "bilateral" if sides else None

    def _take_words(
        self, sentence: Sentence, mention: Mention, span: tuple[int, int], shared: str | None = None
    ) -> None:
        """Let a span of the sentence give a mention its place and composition. Shared words come second."""
        words = " ".join(sentence.text[slice(*span)].split()).strip(" ,;.")
        mention.loc, mention.shared_loc = words, shared
        mention.laterality = self._side(sentence, span) or mention.laterality
        mention.composition = self.wording.qualities(words)[0] or mention.composition

    def _new_mention(self, sentence: Sentence, attr: str | None, concept: str | None) -> Mention:
        end = sentence.start + len(sentence.text.partition(" ")[0])
        return Mention(
            [], sentence.report, sentence.at, sentence.start, end, attr, None, concept, section=sentence.section
        )

    def _another(self, sentence: Sentence, kind: Mention, lesion: Lesion) -> Mention:
        """A further lesion of the same kind as a mention, in this sentence."""
        assert lesion.size
        start, end = sentence.start + lesion.size.start, sentence.start + lesion.size.end
        mention = replace(kind, sentence=sentence.at, start=start, end=end, size_mm=None, details={}, list_no=None)
        mention.events = [] if lesion.size.event is None else [lesion.size.event]
        mention.is_multiple = mention.is_label = mention.is_alone = False
        mention.introduction = "another" if kind.size_mm else kind.introduction
        if kind.sentence != sentence.at and not kind.is_multiple:
            mention.change = mention.composition = None
        sentence.mentions.append(mention)
        return mention


def _take_values(mention: Mention, lesion: Lesion) -> None:
    mention.details = {name: value for name, value in lesion.details.items() if value is not None} | mention.details
    if lesion.size:
        mention.size_mm, mention.is_label = lesion.size.value, False
