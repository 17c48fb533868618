"""A dependency parser that lets each node pick its head, so that arcs may cross.

A log-linear model scores every pair within reach. Its features are templates over whole-number traits of the head
("h.word"), the child ("c.word") and the pair, hashed into one table of weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numba
import numpy as np

from radevents.learn.classifier import SCATTER
from radevents.learn.ranges import group_bounds
from radevents.learn.weights import load_weights, save_weights

REACH = 14  # nodes to each side, which keeps the time linear
TABLE_SIZE = 1 << 19
WIDEST = 6  # traits in a template
PAIR_TRAITS = ("side", "distance", "types_between", "like_head", "like_child", "marks_between", "span")


class Nodes(NamedTuple):
    """What is to be linked, in sequences such as sentences."""

    bounds: np.ndarray  # of each sequence
    types: np.ndarray  # from 0 to 61
    places: np.ndarray  # [node, 2]: its first token and its end
    marks: np.ndarray  # bits for what stands between the node and the one before
    traits: Mapping[str, np.ndarray]


@dataclass
class Parser:
    """Hashed weights, and which types of node may hang on which."""

    templates: list[str]
    allowed: np.ndarray  # [head type, child type]
    weights: np.ndarray

    @classmethod
    def train(cls, nodes: Nodes, heads: np.ndarray, templates: Sequence[str], l2: float = 1.0) -> Self:
        """A head is a node's number, or -1 for a root."""
        from scipy import optimize, sparse

        allowed = np.zeros((62, 62), bool)
        allowed[nodes.types[heads[heads >= 0]], nodes.types[heads >= 0]] = True
        parser = cls(list(templates), allowed, np.zeros(TABLE_SIZE, np.float32))
        children, candidates, _, keys = parser._pairs(nodes, keep_keys=True)
        is_gold = candidates == heads[children]
        is_usable = np.isin(children, children[is_gold])
        _, children = np.unique(children[is_usable], return_inverse=True)
        keys, is_gold = keys[is_usable], is_gold[is_usable]
        used, columns = np.unique(keys, return_inverse=True)
        rows = np.arange(0, keys.size + 1, keys.shape[1])
        matrix = sparse.csr_matrix((np.ones(keys.size, np.float32), columns.ravel(), rows), (len(keys), len(used)))
        is_common = matrix.getnnz(axis=0) > 1
        matrix, used = matrix[:, is_common], used[is_common]
        firsts = group_bounds(children, children.max() + 1)[:-1]

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            scores = (matrix @ weights.astype(np.float32)).astype(float)
            scores -= np.maximum.reduceat(scores, firsts)[children]
            scores -= np.log(np.add.reduceat(np.exp(scores), firsts))[children]
            slope = matrix.T @ (np.exp(scores) - is_gold).astype(np.float32)
            return l2 / 2 * weights @ weights - scores[is_gold].sum(), slope + l2 * weights

        fitted = optimize.minimize(loss, np.zeros(len(used)), jac=True, method="L-BFGS-B", options={"maxiter": 70})
        parser.weights[used] = fitted.x
        return parser

    def apply(self, nodes: Nodes) -> np.ndarray:
        """Each node's head, or -1. The arcs form no cycle."""
        children, candidates, scores, _ = self._pairs(nodes, keep_keys=False)
        return _choose(group_bounds(children, len(nodes.types)), candidates, scores)

    def _pairs(self, nodes: Nodes, keep_keys: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        traits = {"type": nodes.types, **nodes.traits}
        values = np.stack(list(traits.values()), axis=1, dtype=np.int64)
        places, marks = nodes.places.astype(np.int64), nodes.marks.astype(np.int64)
        factors = _hash_factors(tuple(self.templates), tuple(traits))
        return _score_pairs(nodes.bounds, values, places, marks, factors, self.allowed, self.weights, keep_keys)

    def save(self, stem: Path) -> None:
        """Write the .json and .npz files of this stem."""
        save_weights(stem, {"templates": self.templates}, {"allowed": self.allowed, "weights": self.weights})

    @classmethod
    def load(cls, stem: Path) -> Self:
        """Read what `save` wrote."""
        names, arrays = load_weights(stem)
        return cls(names["templates"], **arrays)


@lru_cache(maxsize=8)
def _hash_factors(templates: tuple[str, ...], traits: tuple[str, ...]) -> np.ndarray:
    """As [trait, template]: what each trait of the head, the child and the pair is multiplied by, then a constant.

    A feature's hash is the sum of these products, so a node's share is worked out once for all its pairs.
    """
    names = [*(f"{role}.{name}" for role in "hc" for name in traits), *PAIR_TRAITS]
    factors = np.zeros((len(names) + 1, len(templates)), np.uint64)
    for number, template in enumerate(templates):
        factors[-1, number] = (number + 1) * SCATTER**WIDEST % 2**64
        for slot, name in enumerate(template.split()):
            factors[names.index(name), number] = SCATTER ** (WIDEST - slot) % 2**64
    return factors.view(np.int64)


@numba.njit(cache=True)
def _score_pairs(
    bounds: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    marks: np.ndarray,
    factors: np.ndarray,
    allowed: np.ndarray,
    weights: np.ndarray,
    keep_keys: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size, longest, count, width, templates = 0, 0, 0, values.shape[1], factors.shape[1]
    for sequence in range(len(bounds) - 1):
        length = bounds[sequence + 1] - bounds[sequence]
        size, longest = size + length * min(length, 2 * REACH + 1), max(longest, length)
    children, heads, scores = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.float32)
    keys = np.empty((size if keep_keys else 1, templates), np.int32)
    as_head, as_child = np.empty((longest + 1, templates), np.int64), np.empty((longest, templates), np.int64)
    as_head[longest] = -factors[:width].sum(axis=0)  # the root, all of whose traits are -1
    of_head, of_child, of_pair = factors[:width], factors[width : 2 * width], factors[2 * width : -1]
    for sequence in range(len(bounds) - 1):
        start, end = bounds[sequence], bounds[sequence + 1]
        for node in range(end - start):
            for template in range(templates):
                as_head[node, template], as_child[node, template] = 0, factors[-1, template]
            for trait in range(width):
                value = values[start + node, trait]
                for template in range(templates):
                    as_head[node, template] += value * of_head[trait, template]
                    as_child[node, template] += value * of_child[trait, template]
        for child in range(start, end):
            for head in range(max(start, child - REACH), min(end, child + REACH + 1)):
                is_root = head == child
                if not is_root and not allowed[values[head, 0], values[child, 0]]:
                    continue
                low, high = min(head, child), max(head, child)
                types_between = like_head = like_child = 0
                marks_between = 0 if is_root else marks[high]
                for node in range(low + 1, high):
                    types_between |= 1 << values[node, 0]
                    like_head += values[node, 0] == values[head, 0]
                    like_child += values[node, 0] == values[child, 0]
                    marks_between |= marks[node]
                span = 0 if is_root else places[high, 0] - places[low, 1]
                side, distance = (head > child) - (head < child), max(-6, min(6, head - child))
                like_head, like_child, span = min(like_head, 2), min(like_child, 2), min(span, 3 + span // 4, 7)
                row, above = count if keep_keys else 0, longest if is_root else head - start
                for template in range(templates):
                    code = as_head[above, template] + as_child[child - start, template]
                    code += side * of_pair[0, template] + distance * of_pair[1, template]  # in the order of PAIR_TRAITS
                    code += types_between * of_pair[2, template] + like_head * of_pair[3, template]
                    code += like_child * of_pair[4, template] + marks_between * of_pair[5, template]
                    code += span * of_pair[6, template]
                    keys[row, template] = code >> 40 & TABLE_SIZE - 1
                score = np.float32(0)
                for template in range(templates):
                    score += weights[np.uint32(keys[row, template])]
                children[count], heads[count], scores[count] = child, -1 if is_root else head, score
                count += 1
    return children[:count], heads[:count], scores[:count], keys[:count]


@numba.njit(cache=True)
def _choose(options: np.ndarray, candidates: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each node takes its best head. On a cycle, the node that loses least by it takes its best head elsewhere."""
    heads, taken = np.full(len(options) - 1, -1, np.int64), np.zeros(len(options) - 1, np.float32)

    def best_option(node: int) -> int:
        """Of those that close no cycle. The root is always one."""
        best = -1
        for option in range(options[node], options[node + 1]):
            if best < 0 or scores[option] > scores[best]:
                above = candidates[option]
                while above >= 0 and above != node:
                    above = heads[above]
                if above != node:
                    best = option
        return best

    for node in range(len(heads)):
        wanted, allowed = options[node], best_option(node)
        for option in range(options[node], options[node + 1]):
            if scores[option] > scores[wanted]:
                wanted = option
        least, yielding, instead = scores[wanted] - scores[allowed], node, allowed
        if least > 0:
            member = candidates[wanted]
            while member != node:
                above, heads[member] = heads[member], -1
                heads[node] = candidates[wanted]
                other = best_option(member)
                heads[node], heads[member] = -1, above
                if taken[member] - scores[other] < least:
                    least, yielding, instead = taken[member] - scores[other], member, other
                member = above
        heads[node], taken[node] = candidates[wanted], scores[wanted]
        heads[yielding], taken[yielding] = candidates[instead], scores[instead]
    return heads
