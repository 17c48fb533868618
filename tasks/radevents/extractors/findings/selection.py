"""Choose the few sentences that must be read in order, since their events do not say what their values belong to."""

import numpy as np

from radevents.extractors.findings.groups import marked, run_starts
from radevents.extractors.findings.measurements import Measurements
from radevents.extractors.findings.mention_table import Mentions
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.sentence import DEPENDENT
from radevents.extractors.findings.subjects import SUBJECT_LASTS, THROUGH_FIELDS
from radevents.extractors.sections import (
    BOILERPLATE,
    FIELD,
    HEADING,
    ITEM,
    LEAD_IN,
    ORDER_SECTIONS,
    STATEMENT,
    TABLE_HEADER,
    TABLE_ROW,
)
from radevents.learn.ranges import of_previous, spread
from radevents.text.tokens import Shape

NUMBER_WITHIN = 3  # tokens after a label, as in "nodule no. 2"
LONGEST_UNMARKED_ITEM = 50  # characters


def detailed_sentences(reports: Reports, measurements: Measurements) -> np.ndarray:
    """For each sentence, whether it states findings in a report with a measurement, category, list or addendum."""
    batch, report_of = reports.batch, reports.report_of_sentence
    states_findings = ~reports.in_sections(ORDER_SECTIONS) & ~batch.has_role(*BOILERPLATE)
    is_telling = batch.has_role(ITEM, LEAD_IN) | reports.in_sections(["addendum"])
    is_telling[measurements.sentences[~measurements.are("distance")]] = True
    return states_findings & marked(report_of[is_telling & states_findings], len(batch.reports))[report_of]


class Selection:
    """Its columns say of each sentence of the batch what the reader needs to know, and whether it `is_read`.

    `rows` are the measurements that count, and `receivers` the mention that each belongs to by its event, or -1.
    """

    def __init__(
        self,
        mentions: Mentions,
        measurements: Measurements,
        is_detailed: np.ndarray,
        rows: np.ndarray,
        receivers: np.ndarray,
    ) -> None:
        reports = self.reports = measurements.reports
        self.mentions, self.is_detailed, self.wording = mentions, is_detailed, reports.wording
        has_role, is_measured = reports.batch.has_role, self._holding(measurements.sentences[rows])
        self.has_numbered_label = self._saying("numbered_label", self._have_label_and_number())
        self.is_property = self._opening_with("property", has_role(FIELD))
        has_events = self._holding(reports.sentence_of_event[reports.is_stated])
        self.is_title = self._saying("title", has_role(HEADING, FIELD) & ~has_events & ~is_measured)
        is_short = reports.sentences.ends - reports.sentences.starts <= LONGEST_UNMARKED_ITEM
        has_mention = self._holding(mentions["sentence"])
        self.is_unmarked_item = self._opening_with(
            "unmarked_item", has_role(STATEMENT) & is_measured & is_short & ~has_mention
        )

        is_in_list = has_role(ITEM, LEAD_IN, TABLE_HEADER, TABLE_ROW) | (reports.item_numbers >= 0)
        opens_lines = self.is_title | is_in_list | self.is_unmarked_item
        is_listed = is_in_list | opens_lines[run_starts(opens_lines | ~has_role(FIELD))]
        brings_in = self._holding(
            mentions["sentence"][(mentions["concept"] > 0) & ~mentions.among("introduction", DEPENDENT)]
        )
        self.refers_back = self._opening_with(
            "refers_back", ~brings_in | is_listed
        )  # a list's line may lose its mention

        is_unclear = self._with_further_lesions(receivers[(receivers >= 0) & measurements.are("size")[rows]])
        is_unclear |= self._with_unnamed_lesion(receivers[receivers >= 0]) | self.has_numbered_label
        is_unclear |= self._with_spare_values(measurements, rows[receivers < 0], has_mention)
        has_finding = self._holding(mentions["sentence"][mentions["is_present"]])
        leans = self._leaning(has_finding | is_unclear | is_listed, is_listed & (is_measured | self.has_numbered_label))
        leans[measurements.sentences[measurements.are("category")]] = True
        is_correction = self._saying("corrects", reports.in_sections(["addendum"]))
        is_corrected = marked(reports.report_of_sentence[is_correction], len(reports.batch.reports))
        self.is_read = is_unclear | self._with_context(leans & is_detailed, has_finding)
        self.is_read = is_detailed & (self.is_read | is_corrected[reports.report_of_sentence])

    def _holding(self, sentences: np.ndarray) -> np.ndarray:
        return marked(sentences, len(self.is_detailed))

    def _saying(self, pattern: str, is_asked: np.ndarray) -> np.ndarray:
        asked = (is_asked & self.is_detailed).nonzero()[0]
        return self._holding(asked[self.wording.is_said_in(pattern, self.reports.sentences.take(asked))])

    def _opening_with(self, pattern: str, is_asked: np.ndarray) -> np.ndarray:
        asked = (is_asked & self.is_detailed).nonzero()[0]
        return self._holding(asked[self.wording.opens(pattern, self.reports.sentences.take(asked))])

    def _have_label_and_number(self) -> np.ndarray:
        batch = self.reports.batch
        tokens, labels = batch.tokens, batch.tokens.among(self.wording.labels).nonzero()[0]
        following = np.minimum(labels[:, None] + np.arange(1, NUMBER_WITHIN + 1), len(tokens) - 1)
        is_number = tokens.shapes[following] == Shape.NUMBER.value
        return self._holding(batch.sentence_at(labels[is_number.any(axis=1)]))

    def _with_further_lesions(self, sized: np.ndarray) -> np.ndarray:
        """The sentences in which a mention has several sizes, or is a group of which one is singled out."""
        mentions = self.mentions
        has_several = np.bincount(sized, minlength=len(mentions)) > 1
        groups = sized[(mentions["is_multiple"] | mentions.has("laterality", "bilateral"))[sized]]
        singles_out = self._saying("one_of_several", self._holding(mentions["sentence"][groups]))
        return self._holding(mentions["sentence"][has_several]) | singles_out

    def _with_unnamed_lesion(self, measured: np.ndarray) -> np.ndarray:
        """The sentences in which a measured mention with no concept is called something like a focus."""
        unnamed = measured[self.mentions["concept"][measured] == 0]
        is_lesion = self.mentions.where("attr", lambda attr: self.wording.says("lesion_noun", attr), unnamed)
        return self._holding(self.mentions["sentence"][unnamed[is_lesion]])

    def _with_spare_values(self, measurements: Measurements, rows: np.ndarray, has_mention: np.ndarray) -> np.ndarray:
        """The sentences in which a value that no mention has may be of one after all, or of an unnamed finding."""
        events, wording = self.reports.events, self.wording
        rows = rows[np.append(events["concept"], 0)[measurements.events[rows]] == 0]  # the others are of what is denied
        is_unclear = has_mention & self._holding(measurements.sentences[rows[~measurements.are("size")[rows]]])
        rows = rows[measurements.are("size", "uptake")[rows]]
        sentences, of_events = measurements.sentences[rows], measurements.events[rows]
        may_name = wording.sieve("node", "lesion", "abnormal", "too_wide").passes(
            self.reports.sentences.take(sentences)
        )
        may_name[of_events >= 0] |= events.where("attr", wording.may_be_measured_finding, of_events[of_events >= 0])
        return is_unclear | self._holding(sentences[may_name])

    def _reach(self, sentences: np.ndarray) -> np.ndarray:
        return np.where(self.is_property[sentences], THROUGH_FIELDS, SUBJECT_LASTS)

    def _leaning(self, may_set_subject: np.ndarray, is_listed_lesion: np.ndarray) -> np.ndarray:
        """The sentences whose meaning depends on those before them."""
        reports, may_go_on = self.reports, self.refers_back | self.is_property
        sentences, last_subject = may_go_on.nonzero()[0], of_previous(run_starts(may_set_subject | may_go_on))
        leans = is_listed_lesion | ((reports.item_numbers >= 0) & (reports.item_numbers != reports.sentence_numbers))
        leans[sentences[sentences - last_subject[sentences] <= self._reach(sentences)]] = True
        return leans

    def _with_context(self, leans: np.ndarray, has_finding: np.ndarray) -> np.ndarray:
        """Those sentences with the openings of their items and lists, each back to the last sentence with a finding."""
        reports = self.reports
        for numbers in (reports.item_numbers, reports.lead_in_numbers):
            listed = (leans & (numbers >= 0)).nonzero()[0]
            leans[listed - reports.sentence_numbers[listed] + numbers[listed]] = True
        sentences = leans.nonzero()[0]
        firsts = np.maximum(sentences - self._reach(sentences), of_previous(run_starts(has_finding))[sentences])
        return self._holding(spread(firsts, sentences + 1)[0])
