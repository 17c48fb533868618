"""Train the adapter and its heads from the starter labels. It needs torch, and the base model in the cache.

python -m radevents.extractors.second_reader.rebuild [--seed N] [--out FILE]
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import onnx
import torch
from torch import nn
from torch.nn import functional

from radevents.cache import cache_folder
from radevents.extractors import EXTRACTORS
from radevents.extractors.second_reader import ADAPTER
from radevents.extractors.second_reader.base_model import NETWORK, TOKENIZER, BaseModelFiles
from radevents.extractors.second_reader.encoder import weights_of
from radevents.extractors.second_reader.examples import Example, advice_examples, tree_examples
from radevents.extractors.second_reader.word_pieces import WordPieces
from radevents.extractors.store import ModelStore
from radevents.learn.weights import save_weights

BLOCKS, ATTENTION_HEADS, WIDTH, EMBEDDINGS = 6, 12, 384, ("word", "position", "token_type")  # of the base model
RANK, SCALE = 8, 2
PASSES, BATCH_SIZE, LEARNING_RATE, WARM_UP, SMOOTHING = 3, 32, 2.5e-3, 0.06, 0.02
LOSS_WEIGHTS = {"recommendation": 1.5, "recommendation_entities": 0.08, "events": 0.05}  # of a sentence or a word
# To learn de-identified text, this share of sentences has this share of its words hidden, but never a negation.
SENTENCES_HIDDEN, WORDS_HIDDEN, NEGATIONS = 0.3, 0.08, ("no", "not", "without")


class AdaptedModel(nn.Module):
    """BERT with frozen weights, a learned change of low rank to each linear layer (Hu et al. 2021), and the heads."""

    def __init__(self, base: BaseModelFiles, classes: dict[str, list[str]]) -> None:
        super().__init__()
        self.classes = classes
        self.pieces, tensors = WordPieces(base.path(TOKENIZER)), weights_of(onnx.load(base.path(NETWORK)))
        self.frozen = {name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for name, tensor in tensors.items()}
        self.layers = [
            name.removesuffix(".weight") for name, x in self.frozen.items() if "encoder" in name and x.dim() == 2
        ]
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for layer in self.layers:
            inputs, outputs = self.frozen[f"{layer}.weight"].shape
            self.down.append(nn.Linear(inputs, RANK, bias=False))
            self.up.append(nn.Linear(RANK, outputs, bias=False))
            self.frozen |= {name: self.frozen[name].bfloat16() for name in (f"{layer}.weight", f"{layer}.bias")}
        for weights in self.up.parameters():
            nn.init.zeros_(weights)
        self.heads = nn.ModuleDict({task: nn.Linear(WIDTH, len(names)) for task, names in classes.items()})

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """From word pieces as [sentence, place], with 0 for padding, a vector for each."""
        words, places, types = (self.frozen[f"embeddings.{x}_embeddings.weight"] for x in EMBEDDINGS)
        states = self._normalised("embeddings", words[ids] + places[: ids.shape[1]] + types[0])
        for block in (f"encoder.layer.{number}" for number in range(BLOCKS)):
            query, key, value = (
                self._linear(f"{block}.attention.self.{part}", states)
                .unflatten(2, (ATTENTION_HEADS, -1))
                .swapaxes(1, 2)
                for part in ("query", "key", "value")
            )
            # Written out, since torch's own attention is several times slower on short sentences.
            with torch.autocast("cpu", enabled=False):
                scores = query.float() @ key.float().mT / key.shape[-1] ** 0.5
                attended = scores.masked_fill((ids == 0)[:, None, None], -torch.inf).softmax(-1) @ value.float()
            attended = self._linear(f"{block}.attention.output.dense", attended.swapaxes(1, 2).flatten(2))
            states = self._normalised(f"{block}.attention.output", states + attended)
            widened = functional.gelu(self._linear(f"{block}.intermediate.dense", states))
            states = self._normalised(f"{block}.output", states + self._linear(f"{block}.output.dense", widened))
        return states

    def _linear(self, layer: str, states: torch.Tensor) -> torch.Tensor:
        number, states = self.layers.index(layer), states.bfloat16()
        change = self.up[number](SCALE * self.down[number](states))
        return functional.linear(states, self.frozen[f"{layer}.weight"].T, self.frozen[f"{layer}.bias"]) + change

    def _normalised(self, layer: str, states: torch.Tensor) -> torch.Tensor:
        weight, bias = (self.frozen[f"{layer}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, (WIDTH,), weight, bias, eps=1e-12)

    def loss(self, batch: Sequence[Example]) -> torch.Tensor:
        """Each sentence is read once, for all of its answers."""
        spelt = [self.pieces.of_passage(example.words) for example in batch]
        ids = nn.utils.rnn.pad_sequence([torch.from_numpy(pieces) for pieces, _ in spelt], batch_first=True)
        with torch.autocast("cpu", torch.bfloat16):
            states = self(ids)
        sums, spans = states.float().cumsum(1), defaultdict(list)
        for row, (example, (_, starts)) in enumerate(zip(batch, spelt, strict=True)):
            for task, first, end, value in example.answers:
                spans[task].append((row, starts[first] - 1, starts[end] - 1, self.classes[task].index(value)))
        total = torch.zeros(())
        for task, listed in spans.items():
            rows, before, last, targets = torch.tensor(listed).T
            log_odds = self.heads[task]((sums[rows, last] - sums[rows, before]) / (last - before)[:, None])
            error = functional.cross_entropy(log_odds, targets, reduction="sum", label_smoothing=SMOOTHING)
            total = total + LOSS_WEIGHTS[task] * error / BATCH_SIZE
        return total

    def save(self, path: Path) -> None:
        """Write what was learned, and nothing of the base model."""
        learned = {f"head.{task}": torch.column_stack([head.weight, head.bias]) for task, head in self.heads.items()}
        for layer, down, up in zip(self.layers, self.down.parameters(), self.up.parameters(), strict=True):
            learned |= {f"{layer}.down": down, f"{layer}.up": SCALE * up}
        save_weights(path, self.classes, {name: weights.detach().half().numpy() for name, weights in learned.items()})


def draw_batches(examples: Sequence[Example], pieces: WordPieces, random: Random) -> list[list[Example]]:
    """One pass over the labels. Sentences of one length go together, so that little is padding."""
    drawn = [_partly_hidden(example, random) for example in examples if random.random() < example.chance]
    drawn.sort(key=lambda example: len(pieces.of_passage(example.words)[0]) + random.random())
    batches = [drawn[first : first + BATCH_SIZE] for first in range(0, len(drawn), BATCH_SIZE)]
    return random.sample(batches, len(batches))


def _partly_hidden(example: Example, random: Random) -> Example:
    share = WORDS_HIDDEN * (random.random() < SENTENCES_HIDDEN)
    words = ("xxxx" if w.isalpha() and w not in NEGATIONS and random.random() < share else w for w in example.words)
    return example._replace(words=tuple(words))


def train(model: AdaptedModel, batches: Sequence[Sequence[Example]]) -> None:
    """The learning rate rises briefly, and then falls to nothing."""
    learned, steps = [weights for weights in model.parameters() if weights.requires_grad], len(batches)
    optimizer = torch.optim.AdamW(learned, LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, (steps - step) / (1 - WARM_UP)) / steps
    )
    for step, batch in enumerate(batches):
        optimizer.zero_grad()
        model.loss(batch).backward()
        nn.utils.clip_grad_norm_(learned, 1)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"Step {step} of {steps}", flush=True)


def main() -> None:
    """Train and write the adapter."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=ADAPTER)
    options = parser.parse_args()
    torch.set_num_threads(1)  # sums in a fixed order give the same weights on every run
    torch.manual_seed(options.seed)
    store, base = ModelStore(cache_folder()), BaseModelFiles(cache_folder())
    if not base.is_at_hand:
        parser.error("fetch the base model first, with `radevents models download`")
    sections = store.load("sections", store.starter_models()["sections"])
    examples = advice_examples(EXTRACTORS["recommendations"].starter_files(), sections)
    examples += tree_examples(EXTRACTORS["events"].starter_files())
    answers = [answer for example in examples for answer in example.answers]
    classes = {task: sorted({answer.value for answer in answers if answer.task == task}) for task in LOSS_WEIGHTS}
    model, random = AdaptedModel(base, classes), Random(options.seed)
    train(model, [batch for _ in range(PASSES) for batch in draw_batches(examples, model.pieces, random)])
    model.save(options.out)


if __name__ == "__main__":
    main()
