"""Read a report in order, and give each measurement and category to the thing that it describes.

The subject is the finding that the text is about so far. "It measures 8 mm" and the field "Size: 8 mm" describe the
subject. "A second measures 5 mm", an item of a list and a row of a table each add a mention of the subject's kind.
"""

from collections import defaultdict

from radevents.extractors.findings.measured import Lesion, Measurement, sort_into_lesions
from radevents.extractors.findings.mentions import OFFERED, Mention
from radevents.extractors.findings.reports import POSITIVE
from radevents.extractors.findings.sentence import Sentence
from radevents.extractors.findings.wording import Wording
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
        self.subjects: dict[int, Mention] = {}  # of the sentences that open a list or an item, by sentence_no

    def read(self, sentence: Sentence) -> None:
        """Give out the sentence's details, add its further mentions, and move the subject on."""
        is_property = sentence.role == FIELD and self.wording.opens_with("property", sentence.text)
        self._keep_or_drop_subject(sentence, is_property)
        if self._reads_as_title(sentence):
            return
        is_listed = (
            self.listed and sentence.role == FIELD and not (is_property and self.subject and not self.subject.size_mm)
        )
        is_property &= not is_listed
        if not (self.subject or sentence.mentions or sentence.measurements or sentence.role in (ITEM, FIELD, LEAD_IN)):
            return
        self._number_mentions(sentence)
        if is_property and self.subject:
            self.subject.events += [row for mention in sentence.mentions for row in mention.events]
            sentence.mentions = []
        elif sentence.opens_item or is_listed:
            self._open_item(sentence)

        # A sentence that brings in a finding of its own is about that one, however it begins.
        is_own = any(m.concept and m.introduction not in (*OFFERED, "added") for m in sentence.mentions)
        is_detail = is_property or (sentence.item in self.subjects and sentence.role != FIELD and not sentence.mentions)
        goes_on = is_detail or (
            bool(self.subject) and not is_own and self.wording.opens_with("refers_back", sentence.text)
        )
        unowned = self._give_to_owners(sentence)
        if self.subject and goes_on:
            self._describe_subject(sentence, self.subject, unowned, is_detail)
        elif unowned and (mention := self._measured_without_concept(sentence, unowned)):
            sentence.mentions.append(mention)
            self._measure(sentence, mention, unowned)
        if sentence.measurements and len(sentence.mentions) == 1:
            sentence.give_bare_events(sentence.mentions[0])
        for row in sentence.assessments:
            owner = sentence.nearest(row["start_char"] - sentence.start) if sentence.mentions else self.subject
            if owner and (sentence.mentions or owner.size_mm or not owner.is_multiple):
                owner.details = {"category_system": row["system"], "category": row["category"]} | owner.details
        self._move_on(sentence, goes_on)

    def _reads_as_title(self, sentence: Sentence) -> bool:
        """A heading such as "Liver metastases:" asserts nothing, but says what the measured lines below it are."""
        is_title = sentence.role in (HEADING, FIELD) and not sentence.events and not sentence.measurements
        if is_title and (label := self.wording.title.search(sentence.text)):
            self.listed = sentence.new_mention(label[1], self.wording.concept_of(label[1]))
            self.listed.is_label, self.subject, self.last_described = True, None, sentence.at
            sentence.give_words(self.listed)
            return True
        return False

    def _keep_or_drop_subject(self, sentence: Sentence, is_property: bool) -> None:
        if sentence.at > self.last_described + 1:
            self.listed = None
        if sentence.item in self.subjects:
            self.subject = self.subjects[sentence.item]
        elif self.subject and (
            self.subject.section != sentence.section
            or sentence.at - self.last_described > (THROUGH_FIELDS if is_property else SUBJECT_LASTS)
            or (not is_property and sentence.role in (FIELD, ITEM, HEADING))
            or (sentence.opens_item and sentence.lead_in < 0 and sentence.section == "impression")
        ):
            self.subject = None

    def _move_on(self, sentence: Sentence, goes_on: bool) -> None:
        named = [m for m in sentence.mentions if m.is_present and (not goes_on or m.size_mm)]
        if named and (sentence.item not in self.subjects or any(m.size_mm for m in named)):
            main = sentence.main(named)
            rivals = [mention for mention in named if sentence.standing(mention) == sentence.standing(main)]
            self.subject, self.last_described = main if len(rivals) == 1 else None, sentence.at
        elif not goes_on and sentence.role not in (TABLE_HEADER, FIELD) and sentence.names_a_place:
            self.subject = None  # the text has turned to another organ
        is_opener = sentence.role in (LEAD_IN, TABLE_HEADER) and (named or (self.subject and self.subject.is_multiple))
        if self.subject and (is_opener or (named and sentence.opens_item)):
            self.subjects[sentence.number] = self.subject

    def _number_mentions(self, sentence: Sentence) -> None:
        """Give "nodule 2" its number. "Observation 2" at the start of a sentence is a mention, even with no event."""
        for label in self.wording.numbered_label.finditer(sentence.text):
            start, end = (sentence.start + edge for edge in label.span(1))
            mention = next((m for m in sentence.mentions if m.start < end and start < m.end), None)
            if not mention and label.start() == 0 and sentence.role != TABLE_HEADER:
                mention = sentence.new_mention(label[1], None)
                sentence.mentions.insert(0, mention)
            if mention:
                mention.list_no, mention.concept = (
                    int(label[2]),
                    mention.concept or self.wording.labels[label[1].lower()],
                )

    def _open_item(self, sentence: Sentence) -> None:
        """An item or row that names no finding of its own is one of the kind that its lead-in names."""
        kind = self.subjects.get(sentence.lead_in)
        kind = kind or (self.subject if self.subject and self.subject.is_multiple else None)
        kind, self.listed = kind or self.listed, None
        has_size = sentence.has("size", "prior_size")
        if has_size and not sentence.names_a_finding and (item := self._unnamed_item(sentence, kind)):
            item.events, sentence.mentions = list(sentence.events), [item]
        if not sentence.mentions or not (has_size or sentence.mentions[0].list_no):
            return
        item = sentence.main(sentence.mentions)
        if sentence.role == TABLE_ROW or not item.loc:
            sentence.give_words(item)
        if kind and kind.concept == item.concept:
            item.laterality = item.laterality or (kind.laterality if kind.laterality != "bilateral" else None)
            item.shared_loc, item.composition = kind.loc, item.composition or kind.composition
            item.change, item.details = item.change or kind.change, kind.details | item.details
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
        label = self.wording.patterns["node"].search(sentence.text)
        if kind and not label:
            return sentence.new_mention(kind.attr, kind.concept)
        if not label and not (sentence.role == TABLE_ROW and sentence.has("prior_size")):
            return None
        label = label or self.wording.label.search(sentence.reports.texts[sentence.report], 0, LABEL_WITHIN)
        attr = label[0] if label else "lesion"
        return sentence.new_mention(attr, self.wording.concept_of(attr))

    def _give_to_owners(self, sentence: Sentence) -> list[Measurement]:
        """Give the sentence's mentions their measurements. Returns those that belong to none."""
        by_owner: dict[Mention | None, list[Measurement]] = defaultdict(list)
        owners: dict[int | None, Mention] = {row: mention for mention in sentence.mentions for row in mention.events}
        is_one_item = sentence.role == TABLE_ROW or (sentence.opens_item and len(sentence.mentions) == 1)
        # In "Observation 1: segment 8, 12 mm, enhancement" the first size is the numbered lesion's.
        first_size = next((m for m in sentence.measurements if m.quantity == "size"), None)
        numbered = next((m for m in sentence.mentions[:1] if m.list_no and m.start == sentence.start), None)
        for measurement in sentence.measurements:
            owner, event = owners.get(measurement.event), sentence.event_of(measurement)
            owner = numbered if numbered and measurement is first_size else owner
            if not owner and event and event.concept:
                continue  # it belongs to something that is denied
            if not owner and sentence.mentions and (is_one_item or measurement.quantity != "size"):
                owner = sentence.main(sentence.mentions) if is_one_item else sentence.nearest(measurement.start)
            by_owner[owner].append(measurement)
        for owner, measurements in by_owner.items():
            if owner:
                self._measure(sentence, owner, measurements)
        return by_owner[None]

    def _measure(self, sentence: Sentence, owner: Mention, measurements: list[Measurement]) -> None:
        """Give a mention its measurements. Each size after the first is another lesion of the same kind."""
        if owner.concept in self.wording.concepts["devices"]:
            return
        if not owner.concept and self.wording.says("lesion_noun", owner.attr or "") and sentence.has("size"):
            owner.concept = "lesion"
        first, *others = sort_into_lesions(sentence.text, measurements, self.wording)
        others = [lesion for lesion in others if owner.is_multiple or self._is_apart(sentence, lesion, first)]
        group_loc, is_bilateral = owner.loc, owner.laterality == "bilateral"
        if not others:
            # "Bilateral cysts, the largest 5 cm on the left" is a group and one of it.
            is_one_of_group = (
                is_bilateral and first.size and first.span and sentence.side(first.span) in ("left", "right")
            )
            mention = sentence.another(owner, first) if is_one_of_group else owner
            if first.span and owner.is_multiple:
                sentence.give_words(mention, first.span, group_loc)
            first.give_values(mention)
            return
        owner.is_multiple, owner.is_alone, owner.laterality = False, False, None if is_bilateral else owner.laterality
        mentions = [owner, *(sentence.another(owner, lesion) for lesion in others)]
        for mention, lesion in zip(mentions, [first, *others], strict=True):
            sentence.give_words(mention, lesion.span, group_loc)
            lesion.give_values(mention)

    def _is_apart(self, sentence: Sentence, lesion: Lesion, first: Lesion) -> bool:
        """Whether a further size of a noun in the singular is another lesion's, as in "a 7 mm and a 5 mm nodule"."""
        assert lesion.span and lesion.size
        is_introduced = self.wording.says("next_item", sentence.text[lesion.span[0] : lesion.size.start])
        return is_introduced or sentence.side(lesion.span) not in (None, sentence.side(first.span))

    def _describe_subject(
        self, sentence: Sentence, subject: Mention, unowned: list[Measurement], is_detail: bool
    ) -> None:
        lesions = sort_into_lesions(sentence.text, unowned, self.wording)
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
                mention.composition = mention.composition or self.wording.qualities(sentence.text)[0]
            lesion.give_values(mention)
            sentence.give_bare_events(mention, is_detail)
        self.last_described = sentence.at

    def _measured_without_concept(self, sentence: Sentence, unowned: list[Measurement]) -> Mention | None:
        """A lymph node, an organ that is called abnormal, or a thing that the vocabulary lacks. Else normal anatomy."""
        wording = self.wording
        telling = ("size", "uptake") if wording.says("node", sentence.text) else ("size",)
        size = next((measurement for measurement in unowned if measurement.quantity in telling), None)
        event = sentence.event_of(size) if size else None
        if not size or (event and event.certainty not in POSITIVE):
            return None
        # "The liver is normal, but for a 9 mm echogenic focus."
        clause = sentence.text[: size.start].rpartition(",")[2] + sentence.text[size.start :].partition(", and")[0]
        lesion = None if wording.says("normal", clause) else wording.patterns["lesion"].search(wording.affirmed(clause))
        abnormal, attr = wording.first_of("abnormal", sentence.text), event.attr if event else None
        abnormal = abnormal or wording.too_wide(sentence.text[: size.start], size.value)
        if not lesion and wording.says("normal", sentence.text):
            return None
        if node := wording.patterns["node"].search(sentence.text):
            is_enlarged = abnormal or (size.quantity == "size" and size.value >= ENLARGED_NODE_MM)
            mention = sentence.new_mention(node[0], wording.labels["node"] if is_enlarged else None)
            mention.organ = "lymph_node"
        elif abnormal and not sentence.mentions:
            mention = sentence.new_mention(attr, abnormal if abnormal != "enlargement" else None)
        elif lesion and (sentence.opens_item or wording.is_brought_in(sentence.text[: size.start], attr)):
            mention = sentence.new_mention(attr or lesion[0], "lesion")
        elif attr and wording.may_be_a_thing(attr, sentence.text[: size.start]):
            mention = sentence.new_mention(attr, None)
        else:
            return None
        mention.start = mention.end = sentence.start + size.start
        mention.is_multiple, mention.is_alone = wording.says("plural", mention.attr or ""), not sentence.mentions
        sentence.give_words(mention)
        if event and size.event is not None:
            mention.events, mention.change = [size.event], event.change
            mention.loc, mention.shared_loc = event.loc or mention.loc, mention.loc
            mention.laterality = event.laterality or mention.laterality
        return mention
