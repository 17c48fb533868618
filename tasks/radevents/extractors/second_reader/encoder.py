"""Build the encoder from the base model and the adapter, and turn spans of words into vectors with it."""

import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.second_reader.base_model import NETWORK, TOKENIZER, BaseModelFiles
from radevents.extractors.second_reader.word_pieces import WordPieces
from radevents.text.tokens import Tokens

ENCODER_FILE, TOKENIZER_FILE = "second_reader.onnx", "second_reader_tokenizer.json"
MOST_WORDS = 70  # in a sentence that is read, so that its cost has a bound
ANY_NUMBER = "3"  # all numbers are read as this one, so that a macro is read once, whatever its sizes and dates
Words = tuple[str, ...]  # of a sentence, in lower case


class Question(NamedTuple):
    """A sentence, and the span of its words that is asked about."""

    words: Words
    first: int
    end: int


def words_of(tokens: Tokens, sentences: Ranges) -> list[Words]:
    """For each sentence. One that is too long to be read has none."""

    def read(ids: np.ndarray) -> Words:
        words = map(tokens.lower.__getitem__, ids.tolist())
        return tuple([ANY_NUMBER if word[0].isdecimal() else word for word in words])

    return [
        read(tokens.ids[first:end]) if end - first <= MOST_WORDS else () for first, end in zip(*sentences, strict=True)
    ]


class Encoder:
    """The encoder in a model's folder. Each sentence is run alone, so its batch cannot change its vectors."""

    def __init__(self, folder: Path) -> None:
        self.pieces, self.session = WordPieces(folder / TOKENIZER_FILE), _session(folder / ENCODER_FILE)
        # A sentence is asked about as a whole, and then word by word.
        self._read = lru_cache(maxsize=256)(self._run)

    def vectors(self, questions: Sequence[Question]) -> np.ndarray:
        """As [question, dimension]: the mean over the word pieces of each span."""
        means = []
        for words, first, end in questions:
            states, starts = self._read(words)
            pieces = states[starts[first] : starts[end]]
            means.append(pieces[0] if len(pieces) == 1 else pieces.mean(axis=0))
        return np.array(means)

    def _run(self, words: Words) -> tuple[np.ndarray, np.ndarray]:
        pieces, starts = self.pieces.of_passage(words)
        ids = pieces[None]
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return self.session.run(None, inputs)[0][0], starts


def build_encoder(base: BaseModelFiles, adapter: dict[str, np.ndarray], folder: Path) -> None:
    """Add the adapter's change to each of the base model's layers, and store the weights in eight bits."""
    import onnx

    _onnxruntime()
    from onnxruntime.quantization import quantize_dynamic

    network = onnx.load(base.path(NETWORK))
    weights = weights_of(network)
    for layer in (name.removesuffix(".up") for name in adapter if name.endswith(".up")):
        tensor = weights[f"{layer}.weight"]
        change = adapter[f"{layer}.up"].astype(float) @ adapter[f"{layer}.down"].astype(float)
        merged = (onnx.numpy_helper.to_array(tensor) + change.T).astype(np.float32)
        tensor.CopyFrom(onnx.numpy_helper.from_array(merged, tensor.name))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx.save(network, Path(scratch) / "merged.onnx")
        logging.disable(logging.WARNING)  # its advice is for developers
        try:
            # Without the reduced range, some processors overflow.
            quantize_dynamic(Path(scratch) / "merged.onnx", folder / ENCODER_FILE, per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)
    shutil.copyfile(base.path(TOKENIZER), folder / TOKENIZER_FILE)


def weights_of(network: Any) -> dict[str, Any]:
    """An ONNX export's tensors, by BERT's names for them. A linear layer's are as [input, output]."""
    weights = {tensor.name: tensor for tensor in network.graph.initializer}
    # The export has numbered the matrices, and only their nodes keep the names: /encoder/layer.0/output/dense/MatMul.
    for node in network.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            weights[".".join([*node.name.split("/")[1:-1], "weight"])] = weights.pop(node.input[1])
    return weights


def _session(path: Path) -> Any:
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the nightly job has a process for each core
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _onnxruntime() -> Any:
    """Its builds report to Microsoft, unless this is set before it is first imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the user's program has imported it already
    return onnxruntime
