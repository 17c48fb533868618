"""Sides and sizes in running text."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from radevents.extractors.events import SIDES
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Tokens

NUMBER = re.compile(r"[0-9]{1,3}(?:[.,][0-9]{1,2})?")
JOINERS = ("x", "\u00d7", "*", "by", "-")


class Measures:
    def __init__(self, lexicon: Mapping[str, Any]) -> None:
        self.side_bits = {w: n for n, side in enumerate(SIDES, 1) for w in lexicon["sides"][side].split()}
        self.side_phrases, self.levels = Lexicon(lexicon["side_phrases"]), set(lexicon["not_changes"]["of"].split())
        self.partial = set(lexicon["not_changes"]["partial"].split())
        sizes = lexicon["sizes"]
        self.millimetres = {form: n for unit, n in sizes["millimetres"].items() for form in (unit, f"{unit}s")}
        self.earlier, self.same, self.distance = (set(sizes[part].split()) for part in ("earlier", "same", "distance"))

    def sides(self, tokens: Tokens) -> np.ndarray:
        """1 for left and 2 for right, so that their union is bilateral."""
        sides = tokens.look_up(self.side_bits)
        return np.choose(self.side_phrases.find(tokens)[0], [sides, 0, 3])

    def sizes(self, tokens: Tokens) -> np.ndarray:
        """In millimetres, at each number that is a current dimension, and 0 elsewhere."""
        sizes, lower, ids = np.zeros(len(tokens)), tokens.lower, tokens.ids
        for unit in np.flatnonzero(tokens.where(self.millimetres.__contains__)).tolist():
            start, end = tokens.bounds[tokens.doc_index[unit] : tokens.doc_index[unit] + 2].tolist()
            after = [lower[word] for word in ids[unit + 1 : min(unit + 3, end)].tolist()]
            if after and (
                after[0] in self.distance or after[0] in "/²³" or (after[0] in "23" and not tokens.gaps[unit + 1])
            ):
                continue
            before = [lower[word] for word in ids[max(start, unit - 14) : unit].tolist()][::-1]
            numbers, scale, back = {}, self.millimetres[lower[ids[unit]]], 0
            for back, word in enumerate(before):
                if NUMBER.fullmatch(word):
                    is_fraction = (
                        before[back + 1 : back + 2] == ["."]
                        and not tokens.gaps[unit - 1 - back]
                        and tokens.gaps[unit - 2 - back]
                    )
                    numbers[unit - 1 - back] = float(("." if is_fraction else "") + word.replace(",", ".")) * scale
                    if before[back + 1 : back + 2] and before[back + 1] not in JOINERS:
                        back += 1
                        break
                elif word not in JOINERS:
                    break
            leading = _until_clause(before[back : back + 3])
            if numbers and (self.earlier.isdisjoint(leading) or not self.same.isdisjoint(leading)):
                sizes[list(numbers)] = list(numbers.values())
        return sizes.round(3)


def _until_clause(words: list[str]) -> list[str]:
    return next(
        (words[:n] for n, word in enumerate(words) if word in (",", ".", "to", "now", "and", "till", "nu")), words
    )
