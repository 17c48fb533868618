"""Find the cues of certainty, time and person, and those that stand on each side of a mention."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numba
import numpy as np

from radevents.extractors.batch import Ranges
from radevents.learn.ranges import holds_any, spread
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Shape, Tokens

ROLES = ("certainty", "time", "person", "links")
CERTAINTY, TIME, PERSON, LINK = range(len(ROLES))
FARTHEST = 60  # tokens
# What _look_outwards finds on one side of a mention.
SIDE_TRAITS = (
    *("near", "near_2", "near_3", "cue", "cue_2", "links", "distance", "place"),
    *("time", "time_links", "time_2", "person", "person_links"),
)
NEAR, _, _, CUE, _, LINKS, DISTANCE, PLACE, TIME_CUE, TIME_LINKS, TIME_CUE_2, PERSON_CUE, PERSON_LINKS = range(13)
CLAUSE_ENDS = ("verb", "there", "with", "colon")
WORD_GROUP = re.compile(r"<(\w+)>")


class Cues(Lexicon):
    """Classes of four roles: cues of certainty, of time and of person, and links that carry or end their scope."""

    def __init__(self, source: Mapping[str, Mapping[str, str]]) -> None:
        groups = source.get("groups", {})
        self.phrases = {
            role: {name: " ".join(_expand(listed, groups)) for name, listed in source[role].items()} for role in ROLES
        }
        super().__init__(
            {name: listed for part in self.phrases.values() for name, listed in part.items()}, spans_stops=True
        )
        self.lasting = frozenset(source.get("lasting", {}).get("words", "").split())
        self.acting = frozenset(source.get("acting", {}).get("words", "").split())
        self.roles = np.array([-1, *(n for n, role in enumerate(ROLES) for _ in source[role])])
        self.link_bits = {name: 1 << n for n, name in enumerate(source["links"])}
        self.bits = np.array([self.link_bits.get(name, 0) for name in self.names])
        self._is_among: dict[tuple[str, ...], np.ndarray] = {}

    def among(self, classes: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """For each class number, whether it is one of those named."""
        if (key := tuple(names)) not in self._is_among:
            self._is_among[key] = np.array([name in names for name in self.names])
        return self._is_among[key].take(classes)


def _expand(listed: str, groups: Mapping[str, str]) -> Iterator[str]:
    """Each phrase, with every word of a group in the place of its <name>."""
    for phrase in listed.split():
        if group := WORD_GROUP.search(phrase):
            yield from _expand(" ".join(phrase.replace(group[0], w, 1) for w in groups[group[1]].split()), groups)
        else:
            yield phrase


class Scopes:
    """The cues of some sentences. `classes` has a cue's class at its first token, and `lengths` its length."""

    def __init__(self, tokens: Tokens, sentences: Ranges, cues: Cues) -> None:
        self.tokens, self.sentences, self.cues = tokens, sentences, cues
        self.is_inside = np.zeros(len(tokens), bool)
        self.is_inside[spread(*sentences)[0]] = True
        self.breaks = ~self.is_inside
        self.breaks[sentences.firsts] = True
        classes, self.lengths = cues.find(tokens, self.breaks)
        self.classes = np.where((self.lengths > 0) & ~cues.among(classes, ["no_cue"]), classes, 0)
        mays = np.flatnonzero(tokens.equal_to("may"))
        following = np.minimum(mays + 1, len(tokens) - 1)
        is_dated = (tokens.shapes[following] == Shape.NUMBER.value) & ~self.breaks[following]
        self.classes[mays[is_dated | ((tokens.shapes[mays] == Shape.TITLE.value) & ~self.breaks[mays])]] = (
            0  # the month
        )
        noes = np.flatnonzero(tokens.equal_to("no")[:-2])
        is_number_sign = tokens.equal_to(".")[noes + 1] & (tokens.shapes[noes + 2] == Shape.NUMBER.value)
        self.classes[noes[is_number_sign & ~self.breaks[noes + 1] & ~self.breaks[noes + 2]]] = 0  # "image no. 4"
        self.places = np.flatnonzero(self.classes)

    def around(self, mentions: Ranges) -> dict[str, np.ndarray]:
        """The traits of each mention. Those that start with "l." are of its left side, and "r." of its right."""
        firsts, ends = (np.ascontiguousarray(part, np.int64) for part in mentions)
        holders = np.maximum(np.searchsorted(self.sentences.firsts, firsts, "right") - 1, 0)
        sentences = self.sentences.take(holders) if len(self.sentences.firsts) else Ranges(firsts, ends)
        traits = {"sentence": holders, "l.limit": sentences.firsts, "r.limit": sentences.ends}
        bits = self.cues.link_bits
        for side, starts, stops, step in (("l", firsts - 1, sentences.firsts - 1, -1), ("r", ends, sentences.ends, 1)):
            traits |= {f"{side}.{n}": v for n, v in zip(SIDE_TRAITS, self._look(starts, stops, step), strict=True)}
            for name in ("verb", "comma", "or", "and", "with", "the"):
                traits[f"{side}.has_{name}"] = traits[f"{side}.links"] & bits.get(name, 0) > 0
            for name in ("links", "time_links", "person_links"):
                traits[f"{side}.{name}"] &= ~bits.get("the", 0)
                traits[f"{side}.{name}_end"] = traits[f"{side}.{name}"] & sum(bits[n] for n in CLAUSE_ENDS) > 0
        for name in ("verb", "comma"):
            traits[f"l.time_has_{name}"] = traits["l.time_links"] & bits[name] > 0
        place = traits["r.place"]
        traits["r.is_last"] = (place >= 0) & (place + self.lengths[place] + 1 >= sentences.ends)
        traits["inside"], traits["inside.time"] = self._look(firsts, ends, 1)[[CUE, TIME_CUE]]
        return traits

    def holds(self, names: Sequence[str], firsts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """For each range of tokens, whether a cue of one of the classes named starts in it."""
        places = self.places[self.cues.among(self.classes[self.places], names)]
        return holds_any(places, firsts, ends)

    def cue_inside(self, spans: Ranges) -> np.ndarray:
        """The class of the first cue of certainty in each span, or 0."""
        return self._look(spans.firsts.astype(np.int64), spans.ends.astype(np.int64), 1)[CUE]

    def _look(self, starts: np.ndarray, stops: np.ndarray, step: int) -> np.ndarray:
        return _look_outwards(self.classes, self.lengths, self.cues.roles, self.cues.bits, starts, stops, step)


@numba.njit(cache=True)
def _look_outwards(
    classes: np.ndarray,
    lengths: np.ndarray,
    roles: np.ndarray,
    bits: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    step: int,
) -> np.ndarray:
    """From each mention: the three nearest classes; the two nearest cues of certainty, with the links, the distance
    and the place of the first; and the nearest cues of time and of person, with the links up to them."""
    traits = np.zeros((len(SIDE_TRAITS), len(starts)), np.int64)
    for mention in range(len(starts)):
        near = cues = links = 0
        traits[PLACE, mention] = -1
        for distance in range(min(FARTHEST, (stops[mention] - starts[mention]) * step)):
            at = starts[mention] + distance * step
            kind = classes[at]
            if not kind:
                continue
            if near < 3:
                traits[NEAR + near, mention], near = kind, near + 1
            if roles[kind] == CERTAINTY and cues < 2:
                traits[CUE + cues, mention], cues = kind, cues + 1
                if cues == 1:
                    gap = max(0, distance - (lengths[at] - 1) * (step < 0))
                    traits[DISTANCE, mention], traits[PLACE, mention] = gap if gap < 3 else min(2 + gap // 3, 6), at
            elif roles[kind] == TIME and not traits[TIME_CUE, mention]:
                traits[TIME_CUE, mention], traits[TIME_LINKS, mention] = kind, links
            elif roles[kind] == TIME and not traits[TIME_CUE_2, mention]:
                traits[TIME_CUE_2, mention] = kind
            elif roles[kind] == PERSON and not traits[PERSON_CUE, mention]:
                traits[PERSON_CUE, mention], traits[PERSON_LINKS, mention] = kind, links
            links |= bits[kind]
            if not cues:
                traits[LINKS, mention] = links
    return traits
