"""The second reader, on a tiny model made here. The real one is tried if RADEVENTS_TEST_BASE_MODEL names its folder."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models

from radevents.cache import cache_folder
from radevents.cli import main
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.declaration import Task
from radevents.extractors.second_reader import base_model, training
from radevents.extractors.second_reader.encoder import MOST_WORDS, Question
from radevents.extractors.second_reader.opinion import SecondReader
from radevents.extractors.store import ModelStore
from radevents.extractors.training_data import EvaluationBatch, TrainingData
from radevents.lake.home import Home
from radevents.learn.tagger import Tagger
from radevents.learn.weights import save_weights
from radevents.tables import REPORTS
from radevents.text.labels import Label, Mark
from radevents.text.markup import read_markup
from radevents.text.tokens import Tokens

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "recommend", "glimmer"]
GLIMMER, SIZE = WORDS.index("glimmer"), len(WORDS)
CLASSES = TASKS["recommendation"].classes
TAGS = [*(f"{edge}-{kind}" for kind in TASKS["recommendation_entities"].classes for edge in "BI"), "O"]
HEADS = {"recommendation": CLASSES, "recommendation_entities": TAGS}


@pytest.fixture
def base(tmp_path, monkeypatch):
    """A word's vector is 1 in its own place. The adapter triples "glimmer", which heads take for their first class."""
    folder = tmp_path / "base"
    (folder / "onnx").mkdir(parents=True)
    inputs = ("input_ids", "attention_mask", "token_type_ids")
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["words", "input_ids"], ["embedded"]),
            helper.make_node("MatMul", ["embedded", "matrix"], ["states"], "/encoder/layer.0/output/dense/MatMul"),
        ],
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "pieces"]) for name in inputs],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, "pieces", SIZE])],
        [numpy_helper.from_array(np.eye(SIZE, dtype=np.float32), name) for name in ("words", "matrix")],
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
    onnx.save(network, folder / base_model.NETWORK)
    Tokenizer(models.WordPiece({word: n for n, word in enumerate(WORDS)})).save(folder / base_model.TOKENIZER)
    for name in base_model.SHA256:
        monkeypatch.setitem(base_model.SHA256, name, hashlib.sha256((folder / name).read_bytes()).hexdigest())
    place = np.eye(SIZE)[[GLIMMER]]
    arrays = {"encoder.layer.0.output.dense.down": place, "encoder.layer.0.output.dense.up": 2 * place.T}
    for task in HEADS:
        arrays[f"head.{task}"] = np.zeros((len(HEADS[task]), SIZE + 1))
        arrays[f"head.{task}"][0, [GLIMMER, -1]] = 40, -4
    save_weights(tmp_path / "adapter", HEADS, arrays)
    monkeypatch.setattr(training, "ADAPTER", tmp_path / "adapter")
    return folder


@pytest.fixture
def reader(base, tmp_path):
    files = base_model.BaseModelFiles(tmp_path / "store")
    files.copy_from(base)
    training.write_second_reader(files, tmp_path / "model")
    return SecondReader(tmp_path / "model")


@pytest.fixture
def upstream():
    store = ModelStore(cache_folder())
    return {"sections": store.load("sections", store.starter_models()["sections"])}


def advice(reader, texts, linear):
    """The probability of a recommendation for each text, given the linear model's."""
    tokens, linear = Tokens(texts), np.array(linear)
    sentences = Ranges(tokens.bounds[:-1], tokens.bounds[1:])
    given = np.column_stack([linear, 0 * linear, 1 - linear])
    return reader.revise_advice(CLASSES, given, tokens, sentences)[:, 0].tolist()


def tags(reader, task, labels, margins):
    """The tags of all words, given for each text by how much the tagger prefers "O"."""
    tokens, tagger = Tokens(list(margins)), Tagger(labels, {}, {}, np.zeros((len(labels),) * 2, np.float32))
    scores = np.outer(np.array(list(margins.values()))[tokens.doc_index], np.equal(labels, "O")).astype(np.float32)
    revised = reader.revise_tags(task, tokens, Ranges(tokens.bounds[:-1], tokens.bounds[1:]), tagger, scores)
    return [labels[tag] for tag in tagger.decode(revised, tokens.bounds)]


def batch_of(texts):
    fixed = {"language": "en", "report_type": "radiology"}
    return Batch(REPORTS.from_rows([{**fixed, "report_key": text, "text": text} for text in texts]))


def starter_reports():
    reports = read_markup(EXTRACTORS["recommendations"].starter_files()[:3])
    return list(dict.fromkeys(report.text for report in reports))


def test_the_adapter_is_merged_and_a_span_is_the_mean_of_its_words(reader):
    words = ("recommend", "glimmer", "xxxx", "\ud800")
    vectors = reader.encoder.vectors([Question(words, 0, 2), Question(words, 2, 4)])
    assert vectors == pytest.approx(np.array([[0, 0, 0, 0, 0, 0.5, 1.5], [0, 0.5, 0, 0, 0.5, 0, 0]]), abs=0.02)


def test_it_is_asked_only_in_doubt_and_loaded_only_when_asked(reader):
    sure = ["glimmer", "nothing", "glimmer " * (MOST_WORDS + 1)]
    assert advice(reader, sure, [0.01, 0.99, 0.3]) == [0.01, 0.99, 0.3]
    assert "encoder" not in vars(reader)
    raised, lowered = advice(reader, ["glimmer", "nothing"], [0.3, 0.6])
    assert raised > 0.99 and lowered == pytest.approx(0.6 / (0.6 + 0.4 * np.exp(2)))


def test_spans_are_revised_only_in_sentences_where_a_nudge_would_move_them(reader):
    assert tags(reader, "recommendation_entities", TAGS, {"glimmer": 0.2, "a glimmer": 3}) == ["B-Reason", "O", "O"]


def test_a_sites_own_schema_gets_a_head_of_its_own(reader, upstream):
    reports = [{"report_key": str(n), "text": "Recommend glimmer.", "language": "en"} for n in range(30)]
    labels = [Label("ours", report, 0, 18, marks=[Mark(10, 17, "Shine")]) for report in reports]
    training.train_head(TrainingData(reader.folder, Task("ours", "events", "trees"), [], labels, upstream))
    assert tags(reader, "ours", ["B-Shine", "O"], {"glimmer recommend": 0.2}) == ["B-Shine", "O"]


def test_a_sites_labels_train_the_head_again(reader, upstream):
    labels = [
        Label("recommendation", {"report_key": str(n), "text": "Glimmer.", "language": "en"}, 0, 8, "other")
        for n in range(30)
    ]
    starter = EXTRACTORS["recommendations"].starter_files()[:1]

    def after_training(starter, labels):
        data = TrainingData(reader.folder, TASKS["recommendation"], starter, labels, upstream)
        training.train_head(data)
        return advice(SecondReader(reader.folder), ["Glimmer.", "Recommend."], [0.5, 0.5])

    glimmer, recommend = after_training(starter, labels)
    assert glimmer < 0.4 and recommend > glimmer + 0.1
    assert after_training(starter, [])[0] > 0.99
    assert after_training([], labels) == [0.5, 0.5]  # the adapter has seen the starter labels


@pytest.mark.slow
def test_a_home_keeps_its_second_reader_until_the_settings_turn_it_off(base, site, capsys):
    extract = site.write("reports.csv", [{"report_id": n, "text": t} for n, t in enumerate(starter_reports()[:150])])
    site.configure(f'second_reader.folder = "{base}"')
    assert site.run(extract) == 0
    published = dict(site.sql("select extractor, fingerprint from models"))
    shutil.rmtree(base)
    store = ModelStore(Home.at(site.home).models)
    assert store.site_models({}) == published
    linear = store.site_models({"second_reader": {"enabled": False}})
    assert linear["recommendations"] != published["recommendations"] and linear["events"] == published["events"]
    # Its heads hold all advice but "glimmer" unlikely.
    alone = batch_of(starter_reports()[:150]).through(store.load_all(linear).values()).tables["recommendations"]
    assert 0 < site.sql("select count(*) from recommendations")[0][0] < len(alone)
    assert site.command("status") == site.command("models") == 0
    shown = capsys.readouterr().out
    assert "in use for recommendations" in shown and "is asked about doubtful" in shown


def test_without_the_base_model_the_linear_models_run_alone(demo, capsys):
    assert demo.command("status") == demo.command("models") == 0
    assert capsys.readouterr().out.count("linear models run alone") == 2


def test_a_folder_with_another_model_is_refused(base, tmp_path):
    store = ModelStore(tmp_path / "store")
    with pytest.raises(UsageError, match="must hold onnx/model"):
        store.second_reader({"second_reader": {"folder": tmp_path}})
    (base / base_model.TOKENIZER).write_text("{}")
    with pytest.raises(UsageError, match="is damaged, or is not tokenizer"):
        store.second_reader({"second_reader": {"folder": base}})
    assert store.second_reader({}) is None


def test_download_says_what_it_fetches_and_keeps_only_the_pinned_files(base, tmp_path, monkeypatch, capsys):
    def from_hub(repository, name, local_dir, **_):
        shutil.copyfile(base / name, Path(local_dir) / Path(name).name)

    monkeypatch.setenv("RADEVENTS_CACHE", str(tmp_path / "cache"))
    assert main(["models", "download"]) == 1  # the tests are offline
    monkeypatch.setattr("huggingface_hub.hf_hub_download", from_hub)
    tokenizer = (base / base_model.TOKENIZER).read_bytes()
    (base / base_model.TOKENIZER).write_bytes(tokenizer[:-1])
    assert main(["models", "download"]) == 1
    assert not base_model.BaseModelFiles(tmp_path / "cache").is_at_hand
    (base / base_model.TOKENIZER).write_bytes(tokenizer)
    assert main(["models", "download"]) == 0
    assert base_model.BaseModelFiles(tmp_path / "cache").is_at_hand
    assert "from the Hugging Face hub" in capsys.readouterr().out


def test_onnxruntime_is_imported_late_and_starts_no_telemetry(reader, tmp_path):
    program = f"""if True:
        import pathlib, sys
        from radevents.extractors.second_reader.encoder import Encoder, Question
        assert "onnxruntime" not in sys.modules
        Encoder(pathlib.Path({str(reader.folder)!r})).vectors([Question(("glimmer",), 0, 1)])
    """
    (user := tmp_path / "user").mkdir()
    subprocess.run([sys.executable, "-c", program], env={"HOME": str(user)}, check=True)
    assert not list(user.rglob("*"))  # its telemetry begins by storing a device id there


def test_the_adapter_has_a_head_for_each_task_with_its_classes():
    heads = training.read_adapter()[1]
    for task in EXTRACTORS["recommendations"].second_reader_tasks:
        assert set(heads[task].classes) == set(HEADS[task])


@pytest.mark.skipif("RADEVENTS_TEST_BASE_MODEL" not in os.environ, reason="needs the real base model; see .ci/run")
def test_the_real_model_reads_advice_alike_in_any_batch_and_in_evaluation(tmp_path):
    store = ModelStore(tmp_path)
    fingerprints = store.site_models({"second_reader": {"folder": Path(os.environ["RADEVENTS_TEST_BASE_MODEL"])}})
    model = store.load("recommendations", fingerprints["recommendations"])
    texts = ["It would be wise to have another look at this with CT in a while.", "The earlier CT showed this better."]
    yes, no = advice(model.second_reader, texts, [0.5, 0.5])
    assert yes > 0.7 and no < 0.3
    assert advice(model.second_reader, [*starter_reports()[:9], texts[0]], [0.5] * 10)[-1] == yes

    reports = starter_reports()
    upstream = store.load_all({name: fingerprints[name] for name in EXTRACTORS["recommendations"].needs}).values()
    rows = batch_of(reports).through([*upstream, model]).tables["recommendations"].to_pylist()
    fixed = {"language": "en", "report_type": "radiology"}
    labels = [
        Label("recommendation", {**fixed, "report_key": key, "text": key}, row["start_char"], row["end_char"])
        for row in rows
        for key in [row["report_key"]]
    ]
    predicted = model.predict(TASKS["recommendation"], EvaluationBatch(labels, upstream))
    assert [label.probability for label in predicted] == pytest.approx([row["probability"] for row in rows])
