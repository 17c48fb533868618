"""Train and apply the findings extractor. What it learns is which mentions of a report are one finding."""

import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.extractors.declaration import Task
from radevents.extractors.events.sides import Sides
from radevents.extractors.findings import MARK, SAME, traits
from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.findings.denials import Denials, denying_events, merge_denials
from radevents.extractors.findings.details import add_details
from radevents.extractors.findings.linking import Linker, Links, Pairs
from radevents.extractors.findings.measurements import Details
from radevents.extractors.findings.mention_table import Evidence, Mentions
from radevents.extractors.findings.mentions import find_mentions
from radevents.extractors.findings.merging import fold_repeats, merge
from radevents.extractors.findings.places import add_places
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.rows import build_tables
from radevents.extractors.findings.starter_labels import read_starter
from radevents.extractors.findings.wording import Wording
from radevents.extractors.training_data import EvaluationBatch, TrainingData, require_classes
from radevents.learn.classifier import Classifier
from radevents.text.labels import Label, Link, Mark
from radevents.text.lexicon import read_toml

# The words for sides and the clinical words are those of the events extractor.
FROM_EVENTS = {"lexicon.toml": "events_lexicon.toml", "words.toml": "events_words.toml"}


class PlacedMentions(NamedTuple):
    """A batch's mentions in the order of the text, with their details and places, and its denials."""

    reports: Reports
    mentions: Mentions
    details: Details
    evidence: Evidence
    denials: Denials

    def spans(self) -> list[tuple[int, int]]:
        """Where each mention stands in its report."""
        shift = self.reports.report_spans.starts[self.mentions["report"]]
        return list(zip(*((self.mentions[edge] - shift).tolist() for edge in ("start", "end")), strict=True))


class MentionReader:
    """Everything before the learned step."""

    def __init__(self, folder: Path) -> None:
        self.sides = Sides(read_toml(folder / "events_lexicon.toml"))
        self.anatomy = Anatomy(read_toml(folder / "anatomy.toml"))
        self.wording = Wording(read_toml(folder / "lexicon.toml"), read_toml(folder / "events_words.toml")["words"])

    def read(self, batch: Batch) -> PlacedMentions:
        """From a batch that has been through sections, events and recommendations."""
        reports = Reports(batch, self.sides, self.anatomy, self.wording)
        mentions, details, evidence = add_details(reports, *find_mentions(reports))
        denying = denying_events(reports)
        mentions, denied = add_places(reports, mentions, reports.events.take(denying))
        return PlacedMentions(reports, mentions, details, evidence, merge_denials(reports, denied, denying))


def train(training: TrainingData) -> int:
    """Train the classifier of pairs. Returns the number of labelled reports."""
    for name, copy in FROM_EVENTS.items():
        shutil.copyfile(training.upstream["events"].folder / name, training.folder / copy)
    starter, reader = read_starter(training.starter), MentionReader(training.folder)
    items = EvaluationBatch([*starter, *training.weighted], training.upstream.values())
    placed = reader.read(items.batch)
    linker, spans = Linker(placed.reports, placed.mentions, placed.details), placed.spans()
    pairs, pairs_of = linker.pairs(), defaultdict(list)
    for number, report in enumerate(placed.mentions["report"][pairs.later].tolist()):
        pairs_of[report].append(number)
    taught, answers = [], []
    for label, report in zip(items.labels, items.doc_index.tolist(), strict=True):
        chains = label.chains()
        for number in pairs_of[report]:
            first, second = (_mark_at(label.marks, *spans[side[number]]) for side in (pairs.earlier, pairs.later))
            is_same = first is not None and second is not None and chains[first] == chains[second]
            taught.append(number)
            answers.append(traits.SAME if is_same else traits.DIFFERENT)
    require_classes("findings", answers)
    channels = traits.channels(linker, Pairs(*(column[np.array(taught)] for column in pairs)))
    Classifier.train(channels, answers, rarest=1).save(training.folder / "pairs")
    return len(starter) + len(training.labels)


class Model:
    """Makes findings, report_findings and events.finding_key."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.reader, self.classifier = MentionReader(folder), Classifier.load(folder / "pairs")

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """The tables for a batch that has been through sections, events and recommendations."""
        reports, mentions, details, evidence, denials = placed = self.reader.read(batch)
        links = fold_repeats(mentions, self._link(placed), reports.wording)
        return build_tables(reports, mentions, evidence, links, merge(reports, mentions, details, links), denials)

    def _link(self, placed: PlacedMentions) -> Links:
        linker = Linker(placed.reports, placed.mentions, placed.details)
        pairs = linker.pairs()
        probabilities = self.classifier.probabilities(traits.channels(linker, pairs))
        return linker.link(pairs, probabilities[:, self.classifier.labels.index(traits.SAME)])

    def predict(self, task: Task, items: EvaluationBatch, on_gold: bool = False) -> list[Label]:
        """Links between the marks of each item, or between the model's own mentions when the item has no marks."""
        placed = self.reader.read(items.batch)
        chains_of: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(dict)
        findings = self._link(placed).finding_of.tolist()
        for report, finding, span in zip(placed.mentions.values("report"), findings, placed.spans(), strict=True):
            if finding >= 0:
                chains_of[report].setdefault(finding, []).append(span)
        answers = []
        for label, report in zip(items.labels, items.doc_index.tolist(), strict=True):
            chains = chains_of[report].values()
            marks = label.marks or sorted({Mark(a, b, MARK) for chain in chains for a, b in chain if b > a})
            links = []
            for chain in chains:
                numbers = list(dict.fromkeys(n for span in chain if (n := _mark_at(marks, *span)) is not None))
                links += [Link(SAME, numbers[0], number) for number in numbers[1:]]
            answers.append(label.answered(marks=marks, links=links))
        return answers


def _mark_at(marks: Sequence[Mark], start: int, end: int) -> int | None:
    """The number of the first mark that touches a mention."""
    return next((n for n, mark in enumerate(marks) if mark.start <= end and start < mark.end), None)
