"""A sentence's rows are the same whether it is read or remembered, and whatever stands beside it."""

import random

import numpy as np
import pytest

from radevents.extractors.batch import Batch
from radevents.extractors.events import EXTRACTOR
from radevents.extractors.events.memory import SentenceMemory
from radevents.extractors.store import ModelStore, cache_folder
from radevents.tables import REPORTS
from radevents.text.trees import read_trees

TRAPS = [
    *(
        "L breast nodule.",
        "Interval",
        "Effusion is larger.",
        "Pneumonia in May",
        "Nodule",
        "Ingen",
        "Progress av tumör.",
    ),
    *(f"Midline shift: {n} mm." for n in (0, 7, 8)),
    *(f"Fracture in {n}." for n in (2015, 7777, 8888)),
    *(f"T{n} prolongation." for n in (2, 7, 8)),
    *(f"Fracture of L {n}." for n in (4, 7, 8)),
    *(f"A {n} mm nodule and edema." for n in (7, 88, 7.9)),
]


@pytest.fixture(scope="module")
def models():
    store = ModelStore(cache_folder())
    fingerprints = store.starter_models()
    return store.load("sections", fingerprints["sections"]), store.path("events", fingerprints["events"])


@pytest.fixture(scope="module")
def reports():
    draw = random.Random(0)
    sentences = [tree.text for tree in draw.sample(read_trees(EXTRACTOR.starter_files()), 60)] + 3 * TRAPS
    return [
        {
            "report_key": str(n),
            "text": draw.choice(["", "INDICATION: ", "FINDINGS:\n", "No:\n- "])
            + draw.choice([" ", "\n", "\n\n"]).join(draw.choices(sentences, k=5)),
            "language": draw.choice(["en", "en", "en", "sv"]),
            "body_region": draw.choice(["chest", "head"]),
            "report_type": "radiology",
        }
        for n in range(120)
    ]


def rows_of(sections, model, batches):
    rows = {name: [] for name in EXTRACTOR.outputs}
    for reports in batches:
        for name, table in model.apply(Batch(REPORTS.from_rows(reports)).through([sections])).items():
            rows[name] += table.to_pylist()
    return rows


def test_remembered_sentences_give_the_rows_that_reading_each_one_does(models, reports, monkeypatch):
    sections, model = models[0], EXTRACTOR.code().Model(models[1], {})
    in_tens = [reports[at : at + 10] for at in range(0, len(reports), 10)]
    remembered = rows_of(sections, model, in_tens)
    assert 100 < len(model.memory) < 550
    assert rows_of(sections, model, [reports]) == remembered

    for most_bytes in (0, 20_000):
        model.memory = SentenceMemory(most_bytes)
        assert rows_of(sections, model, in_tens) == remembered
        assert len(model.memory) <= most_bytes / 100

    monkeypatch.setattr(model.memory, "recall", lambda fingerprints, read: read(np.arange(len(fingerprints))))
    assert rows_of(sections, model, [reports]) == remembered
