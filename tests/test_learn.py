import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from radevents.learn.classifier import Channel, Classifier
from radevents.learn.parser import TABLE_SIZE, Nodes, Parser
from radevents.learn.ranges import bounds_of, group_index
from radevents.learn.tagger import Column, Tagger, crfsuite_items, fit_crfsuite


def sequences(seed):
    random = np.random.default_rng(seed)
    bounds = bounds_of(random.integers(1, 15, 150))
    words = random.integers(0, 30 + seed, bounds[-1])
    noisy = (words + np.roll(words, 1) % 2 + (random.random(len(words)) < 0.2)) % 4
    columns = {"word": Column(words, lambda w: [str(w), f"third {w % 3}"], (-1, 0, 2)), "odd": Column(words % 2)}
    return columns, bounds, np.array(["O", "B-x", "I-x", "B-y"])[noisy].tolist()


def test_the_compiled_tagger_gives_crfsuites_tags_also_after_saving(tmp_path):
    codes = {}
    columns, bounds, tags = sequences(0)
    crf = fit_crfsuite(columns, bounds, tags, codes, 0.05, 0.1)
    Tagger.from_crfsuite(crf, columns, codes).save(tmp_path / "tagger")
    tagger = Tagger.load(tmp_path / "tagger")
    columns, bounds, _ = sequences(5)
    expected = [tag for tags in crf.predict(crfsuite_items(columns, bounds, codes)) for tag in tags]
    assert len(set(expected)) == 4
    assert [tagger.labels[n] for n in tagger.apply(columns, bounds)] == expected


def test_spans_stop_at_the_end_of_a_sequence():
    words = np.array([1, 2, 0] * 20)
    tagger = Tagger.train({"w": Column(words)}, np.arange(0, 61, 3), ["B-x", "I-x", "O"] * 20)
    starts, ends, types = tagger.spans({"w": Column(np.array([0, 1, 2, 2, 0]))}, np.array([0, 3, 5]))
    assert (starts.tolist(), ends.tolist(), types.tolist()) == ([1, 3], [3, 4], ["x", "x"])


@pytest.mark.parametrize("classes", [2, 3])
def test_the_compiled_classifier_gives_scikit_learns_probabilities(tmp_path, classes):
    random = np.random.default_rng(1)
    texts = [[f"w{n}" for n in random.integers(0, 6 + (item > 200), 7)] for item in range(300)]
    labels = [str(text.count("w1") % classes) for text in texts[:200]]
    Classifier.train({"words": Channel.of_lists(texts[:200], 3)}, labels).save(tmp_path / "model")
    found = Classifier.load(tmp_path / "model").probabilities({"words": Channel.of_lists(texts[200:], 3)})
    counter = CountVectorizer(ngram_range=(1, 3), binary=True, min_df=2)
    peer = LogisticRegression(max_iter=500).fit(counter.fit_transform(map(" ".join, texts[:200])), labels)
    assert found == pytest.approx(peer.predict_proba(counter.transform(map(" ".join, texts[200:]))), abs=0.005)


def test_chi_square_keeps_the_telling_feature_and_k_raises_the_rare_class():
    texts = [["rare", "filler"]] * 5 + [["filler", f"n{n % 9}"] for n in range(200)]
    channels, labels = {"words": Channel.of_lists(texts)}, ["yes"] * 5 + ["no"] * 200
    assert list(Classifier.train(channels, labels, top=1).vocabularies["words"]) == ["", "rare"]
    whole, sampled = (Classifier.train(channels, labels, negative="no", k=k) for k in (None, 1))
    assert sampled.probabilities(channels)[0, 1] > whole.probabilities(channels)[0, 1]


def nodes_of(types, bounds):
    places = np.stack([np.arange(len(types)), np.arange(len(types)) + 1], axis=1)
    return Nodes(bounds, types, places, np.zeros(len(types)), {})


def test_the_parser_learns_crossing_arcs():
    types, bounds = np.array([0, 1, 2, 3] * 10), np.arange(0, 41, 4)
    heads = np.where(types < 2, np.arange(40) + 2, -1)
    parser = Parser.train(nodes_of(types, bounds), heads, ["h.type c.type distance"])
    assert parser.apply(nodes_of(types[:4], bounds[:2])).tolist() == [2, 3, -1, -1]


@pytest.mark.parametrize("seed", range(5))
def test_whatever_its_weights_the_parser_gives_a_forest(seed):
    random = np.random.default_rng(seed)
    bounds = bounds_of(random.integers(0, 40, 50))
    parser = Parser(["h.type c.type distance"], np.ones((62, 62), bool), random.normal(size=TABLE_SIZE).astype("f4"))
    above = heads = parser.apply(nodes_of(random.integers(0, 9, bounds[-1]), bounds))
    assert (group_index(bounds)[heads] == group_index(bounds))[heads >= 0].all()
    for _ in range(40):
        above = np.where(above < 0, -1, heads[above])
    assert (above == -1).all()


def test_noting_words_changes_no_tag_also_after_saving(tmp_path):
    random, words = np.random.default_rng(0), ["mass", "cyst", "mast", "cost", "case", "most"]

    def endings(word):
        return word[:2] + "-", "-" + word[-2:]

    values, bounds = random.integers(0, len(words), 300), np.arange(0, 301, 5)
    columns = {"endings": Column(values, lambda n: endings(words[n]), (0, 1), words=words)}
    tagger = Tagger.train(columns, bounds, [("B-x", "O", "B-y")[n % 3] for n in values])
    expected = tagger.apply(columns, bounds).tolist()
    tagger.note_words(["most", "other", "mass", "cyst"], {"endings": endings})
    tagger.save(tmp_path / "tagger")
    assert len(set(expected)) == 3
    assert Tagger.load(tmp_path / "tagger").apply(columns, bounds).tolist() == expected
