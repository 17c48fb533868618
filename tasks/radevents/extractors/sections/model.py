"""Train and apply the stages in their order: layout, sections, sentences, boilerplate, outline."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.sections import ADMINISTRATIVE, CATEGORIES, EXTRACTOR, ROLES, SECTIONS, SENTENCES, STATEMENT
from radevents.extractors.sections.boilerplate import CLASSES, BoilerplateModel, Passages, choose
from radevents.extractors.sections.examples import Examples
from radevents.extractors.sections.finder import SectionFinder, train_finder
from radevents.extractors.sections.layout import Layout, Page
from radevents.extractors.sections.site_files import read_examples
from radevents.extractors.sections.variants import ReportVariants
from radevents.extractors.training_data import EvaluationBatch, TrainingData, as_reports, require_classes
from radevents.learn.ranges import holds_any
from radevents.text.labels import Label
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.markup import LabelledReport, read_markup
from radevents.text.sentences import SentenceSplitter

# The chance of each kind of variant, in the second copy of each report.
VARIANTS = {
    "misspelt": 0.2,
    "as_list": 0.1,
    "without_blank_lines": 0.6,
    "wrapped": 0.2,
    "in_capitals": 0.15,
    "in_lower_case": 0.1,
}
CONCLUSIONS = (CATEGORIES.index("impression"), CATEGORIES.index("addendum"))


class Split(NamedTuple):
    """A batch's sections and sentences, before the sentences have roles."""

    page: Page
    sections: Ranges
    categories: np.ndarray
    passages: Passages
    section_of: np.ndarray  # each sentence


class Model:
    """Gives `sections` and `sentences`, and leaves the batch with only the tokens that are to be read."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder = folder
        self.headers, layout, sentences = (
            read_toml(folder / f"{name}.toml") for name in ("headers", "layout", "sentences")
        )
        self.layout, self.splitter = Layout(layout, sentences["open_ended"]), SentenceSplitter(sentences)
        self.observing = Lexicon({"observing": layout["phrases"]["observing"]})
        self.call_records = {name: re.compile(pattern, re.VERBOSE) for name, pattern in layout["call_records"].items()}
        self.cues, self.examples = (
            Lexicon(layout["boilerplate_cues"]),
            Examples(read_examples(folder / "examples.toml")),
        )

    @cached_property
    def finder(self) -> SectionFinder:
        """Loaded at first use, since training needs the rules before there are weights."""
        return SectionFinder(self.folder, self.headers, self.layout.fields.place_words)

    @cached_property
    def boilerplate(self) -> BoilerplateModel:
        """Loaded at first use, as the finder is."""
        return BoilerplateModel.load(self.cues, self.folder / "role")

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """The two tables."""
        split = self.split(batch)
        sentences, names = split.passages.sentences, pa.array(CATEGORIES).take(split.categories)
        roles = np.array([ROLES.index(name) for name in CLASSES])[choose(self._role_probabilities(batch, split))]
        is_conclusion = np.isin(split.passages.categories, CONCLUSIONS)
        fields = self.layout.read_fields(split.page, sentences, is_conclusion)
        return {
            "sections": batch.build(SECTIONS, split.sections, section=names),
            "sentences": batch.build(
                SENTENCES,
                Ranges(sentences.firsts, sentences.ends),
                token_count=sentences.ends - sentences.firsts,
                section=names.take(split.section_of),
                **self.layout.describe(split.page, sentences, fields, split.section_of, roles),
            ),
        }

    def predict(self, task: Task, items: EvaluationBatch) -> list[Label]:
        """What `apply` publishes, as labels."""
        items = EvaluationBatch(items.labels, [self])
        batch = items.batch
        if task.name == "sections":
            sections = batch.tables["sections"]
            marks = items.marks_in(batch.ranges_of(sections), sections["section"].to_pylist())
            return [label.answered(marks=marked) for label, marked in zip(items.labels, marks, strict=True)]
        fresh = Batch(batch.reports)
        probabilities = self._role_probabilities(fresh, self.split(fresh))[items.sentences]
        return [
            label.answered(value=CLASSES[chosen], probability=float(row[chosen]))
            for label, row, chosen in zip(items.labels, probabilities, choose(probabilities), strict=True)
        ]

    def prepare(self, batch: Batch) -> Page:
        """Read the layout that comes before sections, and drop from the batch the tokens that are not to be read."""
        page = self.layout.prepare(batch.tokens)
        batch.tokens = page.tokens
        return page

    def split(self, batch: Batch) -> Split:
        """Find the sections, and the sentences in each."""
        page = self.prepare(batch)
        sections, categories = self.finder.find(page, batch.reports_where("language", "en"))
        # An unknown label may be an organ or a finding, so it stays in its sentence.
        has_header = sections.header_classes > 0
        bodies = np.where(has_header, sections.header_ends, sections.firsts)
        sentences = self.splitter.split(page.tokens, bodies, sections.ends, page.boundaries)
        section_of = np.searchsorted(sections.firsts, sentences.firsts, "right") - 1
        follows_header = has_header[section_of] & (np.diff(section_of, prepend=-1) != 0)
        passages = Passages(page.tokens, sentences, categories[section_of], follows_header)
        return Split(page, Ranges(sections.firsts, sections.ends), categories, passages, section_of)

    def _role_probabilities(self, batch: Batch, split: Split) -> np.ndarray:
        """The model has learned from English radiology reports, so in other text only a site's examples count."""
        firsts, certain = split.passages.sentences.firsts, np.eye(len(CLASSES))
        probabilities = self.boilerplate.probabilities(split.passages)
        is_read = batch.reports_where("language", "en") & batch.reports_where("report_type", "radiology")
        probabilities[~is_read[batch.tokens.doc_index[firsts]]] = certain[CLASSES.index(STATEMENT)]
        seen = np.flatnonzero(self.observing.find(batch.tokens)[1])
        observes = holds_any(seen, firsts, split.passages.sentences.ends)
        is_administrative = choose(probabilities) == CLASSES.index(ADMINISTRATIVE)
        observes[self._calls_with_findings(batch, split, is_administrative)] = True
        observes[self._finding_fields(batch, split, is_administrative)] = True
        probabilities[observes & is_administrative] = certain[CLASSES.index(STATEMENT)]
        for role, is_matched in self.examples.matches(batch.tokens, split.passages.sentences):
            probabilities[is_matched] = certain[CLASSES.index(role)]
        probabilities[split.page.is_page_break[firsts]] = certain[CLASSES.index(ADMINISTRATIVE)]
        return probabilities

    def _calls_with_findings(self, batch: Batch, split: Split, is_administrative: np.ndarray) -> list[int]:
        """The administrative sentences that record a call and name the finding that it was about."""
        told = _holding(self.layout.fields.words["telling"], batch, split, is_administrative)
        return [row for row, text in told if self._tells_finding(text.lower())]

    def _finding_fields(self, batch: Batch, split: Split, is_administrative: np.ndarray) -> list[int]:
        """The fields that answer for a finding, and only look like "Attending: present"."""
        fields = _holding({":"}, batch, split, is_administrative)
        return [row for row, text in fields if self.layout.scattered_values.is_finding_field(text)]

    def _tells_finding(self, record: str) -> bool:
        """Whether it names a finding before any clause that is about risks, questions or policy."""
        finding = self.call_records["finding"].search(record)
        aside = finding and self.call_records["unless"].search(record)
        if not finding or not aside:
            return bool(finding)
        clause = self.call_records["clause"].search(record, finding.end())
        return bool(clause and clause.start() <= aside.start())


def _holding(words: set[str], batch: Batch, split: Split, is_chosen: np.ndarray) -> Iterator[tuple[int, str]]:
    """The row and text of each chosen sentence that holds one of the words."""
    rows, sentences = np.flatnonzero(is_chosen), split.passages.sentences
    places = np.flatnonzero(batch.tokens.among(words))
    rows = rows[holds_any(places, sentences.firsts[rows], sentences.ends[rows])]
    return zip(rows.tolist(), batch.tokens.read(sentences.firsts[rows], sentences.ends[rows]), strict=True)


def train(training: TrainingData) -> int:
    """Train the section finder or the boilerplate model. Returns how many labelled reports it saw."""
    model, site = Model(training.folder, {}), as_reports(training.weighted)
    if training.task.name == "role":
        labelled = [*read_markup(training.starter), *(replace(report, blocks=report.sentences) for report in site)]
        _train_roles(model, labelled)
        return len(labelled)
    # The other starter files hold excerpts, which show what a statement is, but not how a report is laid out.
    starter = read_markup(path for path in training.starter if path.parent.parent == EXTRACTOR.folder)
    varied = ReportVariants(training.folder, seed=0).mixed(starter, VARIANTS)
    labelled = [*starter, *varied, *(replace(report, sections=report.entities) for report in site)]
    batch = Batch.of_labelled(labelled)
    page = model.prepare(batch)
    sections, categories = batch.locate([report.sections for report in labelled])
    train_finder(training.folder, model.headers, page, sections.firsts, categories)
    return len(starter) + len(site)


def _train_roles(model: Model, labelled: Sequence[LabelledReport]) -> None:
    # A report stays in one fold with its copies.
    numbers = {report.text: number for number, report in enumerate(labelled)}
    with_blocks = [report for report in labelled if report.blocks]
    groups = np.array([numbers[report.text] for report in (*labelled, *with_blocks)])
    labelled = [*labelled, *ReportVariants(model.folder, seed=0).mixed(with_blocks, VARIANTS)]
    batch = Batch.of_labelled(labelled)
    passages = model.split(batch).passages
    labels = batch.labels_of(Ranges(*passages.sentences[:2]), labelled, "blocks", STATEMENT)
    require_classes("role", labels)
    groups = groups[batch.tokens.doc_index[passages.sentences.firsts]]
    BoilerplateModel.train(model.cues, passages, labels, groups).save(model.folder / "role")
