"""Read a report in order, and give each measurement and category to the finding that it describes.

The subject is the finding that the text is about so far. "It measures 8 mm" and the field "Size: 8 mm" describe the
subject. "A second measures 5 mm", an item of a list and a row of a table each add a mention of the subject's kind.
"""

from collections import defaultdict

from radevents.extractors.findings.lesions import Lesion, sort_into_lesions
from radevents.extractors.findings.mention_table import POSITIVE, Measurement, Mention
from radevents.extractors.findings.sentence import Sentence
from radevents.extractors.findings.wording import Wording, lower
from radevents.extractors.sections import FIELD, HEADING, ITEM, LEAD_IN, TABLE_HEADER, TABLE_ROW

SUBJECT_LASTS, THROUGH_FIELDS = 3, 6  # sentences that may pass before one that refers back
LABEL_WITHIN = 2000  # characters at the start of a report that may say what a table lists
ENLARGED_NODE_MM = 10


class ReportReader:
    """Reads the sentences of one report in order."""

    def __init__(self, wording: Wording) -> None:
        self.wording = wording
        self.subject: Mention | None = None
        self.listed: Mention | None = None  # what the last item was one of
        self.last_described = 0  # the last sentence that spoke of the subject
        self.subjects: dict[int, Mention] = {}  # of the sentences that open a list or an item, by number

    def read(self, sentence: Sentence) -> None:
        """Give out the sentence's details, add its further mentions, and move the subject on."""
        self._keep_or_drop_subject(sentence)
        if sentence.is_title:
            self._read_title(sentence)
            return
        is_property = sentence.is_property
        is_listed = (
            self.listed and sentence.role == FIELD and not (is_property and self.subject and not self.subject.size_mm)
        )
        if sentence.is_unmarked_item and sentence.at == self.last_described + 1:
            is_listed = self.listed or (self.subject and self.subject.is_multiple)
        is_property &= not is_listed
        if not (self.subject or sentence.mentions or sentence.measurements or sentence.role in (ITEM, FIELD, LEAD_IN)):
            return
        if sentence.has_numbered_label:
            self._number_mentions(sentence)
        is_unnamed_item = False
        if is_property and self.subject:
            self.subject.events += [row for mention in sentence.mentions for row in mention.events]
            sentence.mentions = []
        elif sentence.opens_item or is_listed:
            is_unnamed_item = self._open_item(sentence)

        is_detail = is_property or (sentence.item in self.subjects and sentence.role != FIELD and not sentence.mentions)
        goes_on = is_detail or (bool(self.subject) and sentence.refers_back and not sentence.brings_in_a_finding)
        spare = self._give_to_mentions(sentence, is_unnamed_item) if sentence.measurements else []
        if self.subject and goes_on:
            self._describe_subject(sentence, self.subject, spare, is_detail)
        elif spare and (mention := self._measured_without_concept(sentence, spare)):
            sentence.mentions.append(mention)
            self._measure(sentence, mention, spare)
        if sentence.measurements and len(sentence.mentions) == 1:
            sentence.give_bare_events(sentence.mentions[0])
        for category in sentence.categories:
            mention = sentence.nearest(category.start) if sentence.mentions else self.subject
            if mention and (sentence.mentions or mention.size_mm or not mention.is_multiple):
                mention.measurements.append(category)
        self._move_on(sentence, goes_on)

    def _read_title(self, sentence: Sentence) -> None:
        """A heading such as "Liver metastases:" asserts nothing, but says what the measured lines below it are."""
        label = self.wording.patterns["title"].search(sentence.lower)
        assert label
        self.listed = sentence.new_mention(sentence.quote(label, 1), self.wording.concept_of(label[1]))
        self.listed.is_label, self.subject, self.last_described = True, None, sentence.at
        sentence.give_words(self.listed)

    def _keep_or_drop_subject(self, sentence: Sentence) -> None:
        if sentence.at > self.last_described + 1:
            self.listed = None
        if sentence.item in self.subjects:
            self.subject = self.subjects[sentence.item]
        elif self.subject and (
            self.subject.section != sentence.section
            or sentence.at - self.last_described > (THROUGH_FIELDS if sentence.is_property else SUBJECT_LASTS)
            or (not sentence.is_property and sentence.role in (FIELD, ITEM, HEADING))
            or (sentence.opens_item and sentence.lead_in < 0 and sentence.section == "impression")
        ):
            self.subject = None

    def _move_on(self, sentence: Sentence, goes_on: bool) -> None:
        named = [m for m in sentence.mentions if m.is_present and (not goes_on or m.size_mm)]
        if named and (sentence.item not in self.subjects or any(m.size_mm for m in named)):
            main = sentence.main(named)
            has_rival = any(m is not main and sentence.standing(m) == sentence.standing(main) for m in named)
            self.subject, self.last_described = None if has_rival else main, sentence.at
        elif self.subject and not goes_on and sentence.role not in (TABLE_HEADER, FIELD) and sentence.names_a_place:
            self.subject = None  # the text has turned to another organ
        is_opener = sentence.role in (LEAD_IN, TABLE_HEADER) and (named or (self.subject and self.subject.is_multiple))
        if self.subject and (is_opener or (named and sentence.opens_item)):
            self.subjects[sentence.number] = self.subject

    def _number_mentions(self, sentence: Sentence) -> None:
        """Give "nodule 2" its number. "Observation 2" at the start of a sentence is a mention, even with no event."""
        for label in self.wording.patterns["numbered_label"].finditer(sentence.lower):
            start, end = (sentence.start + edge for edge in label.span(1))
            mention = next((m for m in sentence.mentions if m.start < end and start < m.end), None)
            if not mention and label.start() == 0 and sentence.role != TABLE_HEADER:
                mention = sentence.new_mention(sentence.quote(label, 1), None)
                sentence.mentions.insert(0, mention)
            if mention:
                mention.list_no, mention.concept = int(label[2]), mention.concept or self.wording.labels[label[1]]

    def _open_item(self, sentence: Sentence) -> bool:
        """An item or row that names no finding is one of the kind that its lead-in names. Returns whether it is so."""
        kind = self.subjects.get(sentence.lead_in)
        kind = kind or (self.subject if self.subject and self.subject.is_multiple else None)
        kind, self.listed = kind or self.listed, None
        has_size = sentence.has("size", "prior_size")
        unnamed = self._unnamed_item(sentence, kind) if has_size and not sentence.names_a_finding else None
        if unnamed:
            unnamed.events, sentence.mentions = list(sentence.events), [unnamed]
        if sentence.mentions and (has_size or sentence.mentions[0].list_no):
            self._describe_item(sentence, sentence.main(sentence.mentions), kind)
        return unnamed is not None

    def _describe_item(self, sentence: Sentence, item: Mention, kind: Mention | None) -> None:
        if sentence.role == TABLE_ROW or not item.loc:
            sentence.give_words(item)
        if kind and kind.size_mm and sentence.is_unmarked_item:
            self.listed = kind  # the list's first lesion stood beside its name, and has nothing to share
        elif kind and kind.concept == item.concept:
            item.laterality = item.laterality or (kind.laterality if kind.laterality != "bilateral" else None)
            item.shared_loc, item.composition = kind.loc, item.composition or kind.composition
            item.change = item.change or kind.change
            item.measurements += [measurement for measurement in kind.measurements if measurement.quantity != "size"]
            item.events += [] if kind.is_label else kind.events
            kind.is_label, self.listed = not kind.size_mm, kind
        if item.list_no is None and sentence.section != "impression" and (kind or sentence.role == TABLE_ROW):
            item.list_no = sentence.leading_number
        if sentence.role == TABLE_ROW and self.wording.says("gone", sentence.text):
            item.change, item.is_present, item.certainty = "resolved", False, "certainly_negative"
        elif not item.change and self.wording.says("is_new", sentence.text):
            item.change = "new"

    def _unnamed_item(self, sentence: Sentence, kind: Mention | None) -> Mention | None:
        """With no lead-in, a table of earlier and current sizes lists whatever its report is about."""
        if self.wording.says("normal", sentence.text) or self.wording.opens_with("measured_organ", sentence.text):
            return None
        if node := self.wording.patterns["node"].search(sentence.lower):
            return sentence.new_mention(sentence.quote(node), self.wording.concept_of(node[0]))
        if kind:
            return sentence.new_mention(kind.attr, kind.concept)
        if not (sentence.role == TABLE_ROW and sentence.has("prior_size")):
            return None
        opening = sentence.reports.batch.tokens.texts[sentence.report][:LABEL_WITHIN]
        label = self.wording.patterns["label"].search(lower(opening))
        attr = opening[slice(*label.span())] if label else "lesion"
        return sentence.new_mention(attr, self.wording.concept_of(attr))

    def _give_to_mentions(self, sentence: Sentence, is_unnamed_item: bool) -> list[Measurement]:
        """Give the sentence's mentions their measurements. Returns those that belong to none."""
        given: dict[Mention | None, list[Measurement]] = defaultdict(list)
        mention_of = {row: mention for mention in sentence.mentions for row in mention.events}
        is_one_item = (
            is_unnamed_item or sentence.role == TABLE_ROW or (sentence.opens_item and len(sentence.mentions) == 1)
        )
        # In "Observation 1: segment 8, 12 mm, enhancement" the first size is the numbered lesion's.
        first = sentence.mentions[0] if sentence.mentions else None
        numbered = first if first and first.list_no and first.start == sentence.start else None
        for measurement in sentence.measurements:
            mention, event = mention_of.get(measurement.event), sentence.events.get(measurement.event)
            if numbered and measurement.quantity == "size":
                mention, numbered = numbered, None
            if not mention and event and event.concept:
                continue  # it belongs to something that is denied
            if not mention and sentence.mentions and (is_one_item or measurement.quantity != "size"):
                mention = sentence.main(sentence.mentions) if is_one_item else sentence.nearest(measurement.start)
            given[mention].append(measurement)
        for mention, measurements in given.items():
            if mention:
                self._measure(sentence, mention, measurements)
        return given[None]

    def _measure(self, sentence: Sentence, measured: Mention, measurements: list[Measurement]) -> None:
        """Give a mention its measurements. Each size after the first is another lesion of the same kind."""
        if measured.concept in self.wording.concepts["devices"]:
            return
        if not measured.concept and self.wording.says("lesion_noun", measured.attr or "") and sentence.has("size"):
            measured.concept = "lesion"
        first, *others = sort_into_lesions(sentence.lower, measurements, self.wording)
        others = [lesion for lesion in others if measured.is_multiple or self._is_apart(sentence, lesion, first)]
        group_loc, is_bilateral = measured.loc, measured.laterality == "bilateral"
        if not others:
            # "Bilateral cysts, the largest 5 cm on the left" is a group and one of it.
            is_one_of_group = (
                is_bilateral and first.size and first.span and sentence.side(first.span) in ("left", "right")
            )
            mention = sentence.another(measured, first) if is_one_of_group else measured
            if first.span and measured.is_multiple:
                sentence.give_words(mention, first.span, group_loc)
            first.give_to(mention)
            return
        measured.is_multiple, measured.is_alone, measured.laterality = (
            False,
            False,
            None if is_bilateral else measured.laterality,
        )
        mentions = [measured, *(sentence.another(measured, lesion) for lesion in others)]
        for mention, lesion in zip(mentions, [first, *others], strict=True):
            sentence.give_words(mention, lesion.span, group_loc)
            lesion.give_to(mention)

    def _is_apart(self, sentence: Sentence, lesion: Lesion, first: Lesion) -> bool:
        """Whether a further size of a noun in the singular is another lesion's, as in "a 7 mm and a 5 mm nodule"."""
        assert lesion.span and lesion.size
        is_introduced = self.wording.says("next_item", sentence.text[lesion.span[0] : lesion.size.start])
        return is_introduced or sentence.side(lesion.span) not in (None, sentence.side(first.span))

    def _describe_subject(
        self, sentence: Sentence, subject: Mention, spare: list[Measurement], is_detail: bool
    ) -> None:
        lesions = sort_into_lesions(sentence.lower, spare, self.wording)
        is_another = self.wording.introduction(sentence.text[:20]) == "another"
        is_place = self.wording.opens_with("place_property", sentence.text) or (
            is_detail and not subject.loc and sentence.role != FIELD
        )
        for lesion in lesions:
            is_elsewhere = subject.laterality is not None and sentence.side(lesion.span) not in (
                None,
                subject.laterality,
            )
            is_taken, mention = subject.size_mm is not None, subject
            if lesion.size and (is_another or len(lesions) > 1 or (subject.is_multiple and (is_elsewhere or is_taken))):
                mention = sentence.another(subject, lesion)
                subject.is_label |= len(lesions) > 1 and not is_taken
            elif lesion.size and is_taken:
                continue
            if is_place or (lesion.size and (mention is not subject or subject.is_multiple)):
                sentence.give_words(mention, lesion.span, subject.loc)
            elif not sentence.mentions:
                mention.composition = mention.composition or self.wording.quality("composition", sentence.text)
            lesion.give_to(mention)
            sentence.give_bare_events(mention, is_detail)
        self.last_described = sentence.at

    def _measured_without_concept(self, sentence: Sentence, spare: list[Measurement]) -> Mention | None:
        """A lymph node, an organ that is called abnormal, or a finding with no concept. Else normal anatomy."""
        wording, text = self.wording, sentence.lower
        node = wording.patterns["node"].search(text)
        size = next((m for m in spare if m.quantity == "size" or (node and m.quantity == "uptake")), None)
        event = sentence.events.get(size.event) if size else None
        if not size or (event and event.certainty not in POSITIVE):
            return None
        # "The liver is normal, but for a 9 mm echogenic focus."
        before, attr = text[: size.start], event.attr if event else None
        clause = before.rpartition(",")[2] + text[size.start :].partition(", and")[0]
        lesion = wording.patterns["lesion"].search(wording.affirmed(clause))
        if wording.says("normal", clause if lesion else text):
            return None
        abnormal = wording.first_of("abnormal", text) or wording.too_wide(before, size.value)
        if node:
            is_enlarged = abnormal or (size.quantity == "size" and size.value >= ENLARGED_NODE_MM)
            mention = sentence.new_mention(sentence.quote(node), wording.labels["node"] if is_enlarged else None)
            mention.organ = "lymph_node"
        elif abnormal and not sentence.mentions:
            mention = sentence.new_mention(attr, abnormal if abnormal != "enlargement" else None)
        elif lesion and (sentence.opens_item or wording.is_brought_in(before, attr)):
            start = text.find(lesion[0], before.rfind(",") + 1)
            written = sentence.text[start : start + len(lesion[0])] if start >= 0 else lesion[0]
            mention = sentence.new_mention(attr or written, "lesion")
        elif attr and wording.is_measured_finding(attr, before):
            mention = sentence.new_mention(attr, None)
        else:
            return None
        mention.start = mention.end = sentence.start + size.start
        mention.is_multiple, mention.is_alone = wording.is_plural(mention.attr or ""), not sentence.mentions
        sentence.give_words(mention)
        if event:
            mention.events, mention.change = [size.event], event.change
            mention.loc, mention.shared_loc = event.loc or mention.loc, mention.loc
            mention.laterality = event.laterality or mention.laterality
        return mention
