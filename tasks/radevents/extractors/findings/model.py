"""Train and apply the findings extractor. What it learns is which mentions of a report are one thing."""

import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.extractors.declaration import Task
from radevents.extractors.events.sides import Sides
from radevents.extractors.findings import MARK, SAME, linking
from radevents.extractors.findings.anatomy import Anatomy
from radevents.extractors.findings.denials import find_denials
from radevents.extractors.findings.details import add_details
from radevents.extractors.findings.mentions import Mention, find_mentions
from radevents.extractors.findings.places import Places
from radevents.extractors.findings.reports import Reports
from radevents.extractors.findings.rows import build_tables
from radevents.extractors.findings.starter_labels import read_starter
from radevents.extractors.findings.things import fold_repeats, merge
from radevents.extractors.findings.wording import Wording
from radevents.extractors.training_data import EvaluationBatch, TrainingData, require_classes
from radevents.learn.classifier import Classifier
from radevents.text.labels import Label, Link, Mark
from radevents.text.lexicon import read_toml

# The words for sides and the clinical words are those of the events extractor.
FROM_EVENTS = {"lexicon.toml": "events_lexicon.toml", "words.toml": "events_words.toml"}


class MentionReader:
    """Everything before the learned step: a batch's mentions, with their details and places."""

    def __init__(self, folder: Path) -> None:
        self.sides = Sides(read_toml(folder / "events_lexicon.toml"))
        self.anatomy = Anatomy(read_toml(folder / "anatomy.toml"))
        self.wording = Wording(read_toml(folder / "lexicon.toml"), read_toml(folder / "events_words.toml")["words"])
        self.places, self.linker = Places(self.anatomy, self.wording), linking.Linker(self.anatomy, self.wording)

    def read(self, batch: Batch) -> tuple[Reports, list[Mention]]:
        """The batch as the steps see it, and its mentions in the order of the text."""
        reports = Reports(batch, self.sides, self.anatomy, self.wording.patterns["rewords"].pattern)
        mentions = add_details(reports, find_mentions(reports, self.wording), self.wording)
        self.places.place_all(reports, mentions)
        return reports, mentions


def train(training: TrainingData) -> int:
    """Train the classifier of pairs. Returns the number of labelled reports."""
    for name, copy in FROM_EVENTS.items():
        shutil.copyfile(training.upstream["events"].folder / name, training.folder / copy)
    starter, reader = read_starter(training.starter), MentionReader(training.folder)
    items = EvaluationBatch([*starter, *training.weighted], training.upstream.values())
    reports, mentions = reader.read(items.batch)
    pairs_of = defaultdict(list)
    for pair in reader.linker.pairs(reports, mentions):
        pairs_of[pair[0].report].append(pair)
    traits, answers = [], []
    for label, report in zip(items.labels, items.doc_index.tolist(), strict=True):
        chains = label.chains()
        for earlier, later, of_pair in pairs_of[report]:
            first, second = (_mark_of(label.marks, mention) for mention in (earlier, later))
            is_same = first is not None and second is not None and chains[first] == chains[second]
            traits.append(of_pair)
            answers.append(linking.SAME if is_same else linking.DIFFERENT)
    require_classes("findings", answers)
    Classifier.train(linking.channels(traits), answers, rarest=1).save(training.folder / "pairs")
    return len(starter) + len(training.labels)


class Model:
    """Makes findings, report_findings and events.finding_key."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.reader, self.classifier = MentionReader(folder), Classifier.load(folder / "pairs")

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """The tables for a batch that has been through sections, events and recommendations."""
        reader = self.reader
        reports, mentions = reader.read(batch)
        things = fold_repeats(reader.linker.link(reports, mentions, self.classifier), reader.wording)
        merged = [merge(thing, reader.anatomy, reader.wording) for thing in things]
        return build_tables(reports, things, merged, find_denials(reports, reader.places))

    def predict(self, task: Task, items: EvaluationBatch, on_gold: bool = False) -> list[Label]:
        """Links between the marks of each item, or between the model's own mentions when the item has no marks."""
        reports, mentions = self.reader.read(items.batch)
        things_of = defaultdict(list)
        for thing in self.reader.linker.link(reports, mentions, self.classifier):
            things_of[thing.mentions[0].report].append(thing.mentions)
        answers = []
        for label, report in zip(items.labels, items.doc_index.tolist(), strict=True):
            marks = label.marks or sorted(
                {Mark(m.start, m.end, MARK) for thing in things_of[report] for m in thing if m.end > m.start}
            )
            links = []
            for chain in things_of[report]:
                numbers = list(dict.fromkeys(n for mention in chain if (n := _mark_of(marks, mention)) is not None))
                links += [Link(SAME, numbers[0], number) for number in numbers[1:]]
            answers.append(label.answered(marks=marks, links=links))
        return answers


def _mark_of(marks: Sequence[Mark], mention: Mention) -> int | None:
    """The number of the first mark that touches a mention."""
    return next((n for n, mark in enumerate(marks) if mark.start <= mention.end and mention.start < mark.end), None)
