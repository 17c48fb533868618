"""Put the second reader into a model's folder, and train its heads again on a site's labels."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np

from radevents.extractors.second_reader import ADAPTER
from radevents.extractors.second_reader.base_model import BaseModelFiles
from radevents.extractors.second_reader.encoder import ENCODER_FILE, Encoder, Question, build_encoder
from radevents.extractors.second_reader.examples import Example, advice_examples, site_examples
from radevents.extractors.second_reader.opinion import Head
from radevents.extractors.training_data import SITE_WEIGHT, TrainingData
from radevents.learn.weights import load_weights

# Reading is slow, so a head learns from a sample: so many starter sentences, and so many of a site's of each class.
STARTER_SENTENCES, SITE_SENTENCES = 1500, 1000
STRENGTH = 0.1


def read_adapter() -> tuple[dict[str, np.ndarray], dict[str, Head]]:
    """The adapter's matrices by name, and the head that was trained with them for each task."""
    classes, arrays = load_weights(ADAPTER)
    return arrays, {task: Head(names, arrays[f"head.{task}"]) for task, names in classes.items()}


def write_second_reader(base: BaseModelFiles, folder: Path) -> None:
    """Make a folder with the encoder and the starter heads."""
    folder.mkdir()
    arrays, heads = read_adapter()
    build_encoder(base, arrays, folder)
    for task, head in heads.items():
        head.save(folder, task)


def train_head(training: TrainingData) -> None:
    """Fit the task's head, if the folder has the encoder. With no site labels it is the adapter's own."""
    folder, task, sections = training.folder, training.task.name, training.upstream["sections"]
    if not (folder / ENCODER_FILE).exists():
        return
    heads, site = read_adapter()[1], _sample_of_each_class(site_examples(training.labels, sections))
    # With --no-starter, the adapter must go too, since it has learnt from the starter labels.
    if not (training.starter if task in heads else site):
        (folder / ENCODER_FILE).unlink()
    elif not site:
        heads[task].save(folder, task)
    else:
        random, examples = Random(0), advice_examples(training.starter, sections) if training.starter else []
        drawn = [x for x in examples if random.random() < x.chance and any(a.task == task for a in x.answers)]
        weighted = [(example, 1) for example in _sample(drawn, STARTER_SENTENCES)]
        weighted += [(example, SITE_WEIGHT if training.starter else 1) for example in site]
        _fit(Encoder(folder), task, weighted).save(folder, task)


def _sample_of_each_class(examples: Sequence[Example]) -> list[Example]:
    """Most of a site's sentences are negatives, which must not crowd out the rest. Tagged sentences are one class."""
    by_class = defaultdict(list)
    for example in sorted(examples):
        answer, *others = example.answers
        by_class["" if others else answer.value].append(example)
    return [example for of_class in by_class.values() for example in _sample(of_class, SITE_SENTENCES)]


def _sample(examples: Sequence[Example], most: int) -> list[Example]:
    return Random(0).sample(examples, min(most, len(examples)))


def _fit(encoder: Encoder, task: str, weighted: Sequence[tuple[Example, int]]) -> Head:
    from sklearn.linear_model import LogisticRegression

    rows = [
        (Question(example.words, answer.first, answer.end), answer.value, weight)
        for example, weight in weighted
        for answer in example.answers
        if answer.task == task
    ]
    questions, values, weights = zip(*rows, strict=True)
    vectors = encoder.vectors(questions)
    if len(set(values)) < 2:
        return Head([values[0]], np.zeros((1, vectors.shape[1] + 1)))
    model = LogisticRegression(C=STRENGTH, tol=1e-3, max_iter=500).fit(vectors, values, weights)
    learned = np.column_stack([model.coef_, model.intercept_])
    return Head(model.classes_.tolist(), np.vstack([-learned, learned]) / 2 if len(learned) == 1 else learned)
