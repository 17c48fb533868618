"""Train and apply the stages in their order: layout, sections, sentences, boilerplate, outline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.sections import ADMINISTRATIVE, CATEGORIES, ROLES, SECTIONS, SENTENCES, STATEMENT
from radevents.extractors.sections.boilerplate import CLASSES, BoilerplateModel, Passages, choose
from radevents.extractors.sections.finder import SectionFinder, train_finder
from radevents.extractors.sections.layout import Layout, Page
from radevents.extractors.training_data import EvaluationBatch, TrainingData, as_reports, require_classes
from radevents.text.labels import Label
from radevents.text.lexicon import Lexicon, read_toml
from radevents.text.markup import LabelledReport, read_markup
from radevents.text.sentences import SentenceSplitter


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
        self.folder, self.lexicon, layout = (
            folder,
            read_toml(folder / "lexicon.toml"),
            read_toml(folder / "layout.toml"),
        )
        self.layout = Layout(layout, self.lexicon["sentences"]["open_ended"])
        self.splitter, self.cues = SentenceSplitter(self.lexicon["sentences"]), Lexicon(layout["boilerplate_cues"])

    @cached_property
    def finder(self) -> SectionFinder:
        """Loaded at first use, since training needs the rules before there are weights."""
        return SectionFinder(self.folder, self.lexicon)

    @cached_property
    def boilerplate(self) -> BoilerplateModel:
        """Loaded at first use, as the finder is."""
        return BoilerplateModel.load(self.cues, self.folder / "role")

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """The two tables."""
        split = self.split(batch)
        sentences, names = split.passages.sentences, pa.array(CATEGORIES).take(split.categories)
        roles = np.array([ROLES.index(name) for name in CLASSES])[choose(self._role_probabilities(batch, split))]
        fields = self.layout.read_fields(split.page, sentences)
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
        """The model has learned from English radiology reports, so any other text is all statements."""
        firsts, certain = split.passages.sentences.firsts, np.eye(len(CLASSES))
        probabilities = self.boilerplate.probabilities(split.passages)
        is_read = batch.reports_where("language", "en") & batch.reports_where("report_type", "radiology")
        probabilities[~is_read[batch.tokens.doc_index[firsts]]] = certain[CLASSES.index(STATEMENT)]
        probabilities[split.page.is_page_break[firsts]] = certain[CLASSES.index(ADMINISTRATIVE)]
        return probabilities


def train(training: TrainingData) -> int:
    """Train the section finder or the boilerplate model. Returns how many reports or sentences it saw."""
    model, starter, site = Model(training.folder, {}), read_markup(training.starter), as_reports(training.weighted)
    if training.task.name == "role":
        return _train_roles(model, [*starter, *(replace(report, blocks=report.sentences) for report in site)])
    labelled = [*starter, *(replace(report, sections=report.entities) for report in site)]
    batch = Batch.of_labelled(labelled)
    page = model.prepare(batch)
    sections, categories = batch.locate([report.sections for report in labelled])
    train_finder(training.folder, model.lexicon, page, sections.firsts, categories)
    return len(labelled)


def _train_roles(model: Model, labelled: Sequence[LabelledReport]) -> int:
    batch = Batch.of_labelled(labelled)
    passages = model.split(batch).passages
    labels = batch.labels_of(Ranges(*passages.sentences[:2]), labelled, "blocks", STATEMENT)
    marked_files = {report.origin.split(":")[0] for report in labelled if report.blocks}
    is_old = np.array([report.origin.split(":")[0] not in marked_files for report in labelled])
    doc_index = batch.tokens.doc_index[passages.sentences.firsts]
    labels[is_old[doc_index] & ~np.isin(passages.categories, [1, 2, 3, 5])] = None
    require_classes("role", labels)
    texts = {report.text: number for number, report in enumerate(labelled)}
    groups = np.array([texts[report.text] for report in labelled])[doc_index]
    BoilerplateModel.train(model.cues, passages, labels, groups).save(model.folder / "role")
    return int(np.count_nonzero(labels))
