"""The pairs that may be linked, and what the classifiers see of each."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from radevents.extractors.temporal import EVENT_TYPES, RELATIONS, TYPES
from radevents.extractors.temporal.passages import Mentions, Passages, code_of
from radevents.learn.classifier import Channel
from radevents.learn.ranges import bounds_of, group_index, spread

FARTHEST = 24  # mentions from the one of a pair to the other
LONGEST_RULE = 5  # tokens between the two
PAST = code_of("ed")
MIX = 1_000_003
Features = list[tuple[np.ndarray, ...]]  # each is a conjunction of columns, with a value for every pair


class Pairs:
    """Each mention with the later ones of its sentence and the next."""

    def __init__(self, passages: Passages, mentions: Mentions) -> None:
        self.passages, self.mentions = passages, mentions
        firsts, numbers = mentions.spans.firsts, np.arange(len(mentions.types))
        # Reports are set apart, so that no sentence of one is next to a sentence of another.
        self.sentences = passages.batch.sentence_at(firsts) + 2 * passages.tokens.doc_index[firsts]
        ends = np.minimum(np.searchsorted(self.sentences, self.sentences + 1, "right"), numbers + FARTHEST + 1)
        self.b, bounds = spread(numbers + 1, ends)
        self.a = group_index(bounds)
        self.is_across = self.sentences[self.a] != self.sentences[self.b]
        self.gap_ends = firsts[self.b]
        self.gap_starts = np.minimum(mentions.spans.ends[self.a], self.gap_ends)
        # Little of a batch of radiology reports is read, so word classes are looked for only where mentions stand.
        read = spread(*passages.batch.sentences.take(np.unique(np.maximum(passages.batch.sentence_at(firsts), 0))))[0]
        self.classed = read[passages.classes[read] > 0]

    def by_rules(self, rules: Mapping[str, Mapping[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the name of the rule that links it and the relation; or None and -1."""
        names, relations = np.full(len(self.a), None), np.full(len(self.a), -1)
        tokens, types = self.passages.tokens, self.mentions.types
        is_near = (self.b == self.a + 1) & ~self.is_across & (self.gap_ends - self.gap_starts <= LONGEST_RULE)
        article = self.passages.names.index("article")
        by_words = defaultdict(list)
        for name, rule in rules.items():
            for words in rule["between"]:
                by_words[words].append((name, rule))
        for pair in np.flatnonzero(is_near).tolist():
            gap = range(self.gap_starts[pair], self.gap_ends[pair])
            words = " ".join(tokens.lower[tokens.ids[at]] for at in gap if self.passages.classes[at] != article)
            for name, rule in by_words.get(words, ()):
                if (
                    TYPES[types[self.a[pair]]] in rule["first"].split()
                    and TYPES[types[self.b[pair]]] in rule["second"].split()
                ):
                    names[pair], relations[pair] = name, RELATIONS.index(rule["relation"])
                    break
        return names, relations

    def channels(self, is_own: np.ndarray | None) -> dict[str, Channel]:
        """A site's pairs get each feature twice, so that its conventions can differ from the starter corpus's."""
        passages, codes = self.passages, self._codes()
        is_across, near = self.is_across, np.maximum(self.gap_starts, self.gap_ends - 8)
        within = np.where(is_across, self.gap_ends, near), self.gap_ends
        channels = {
            "pair": Channel.of_codes(codes),
            "words": Channel(passages.tokens.ids, passages.tokens.forms, *within, weight=0.7),
            "classes": Channel(passages.classes, passages.names, *within, longest=2, weight=0.7),
            "across": Channel(
                passages.classes, passages.names, np.where(is_across, near, self.gap_ends), self.gap_ends
            ),
        }
        if is_own is not None:
            channels["own"] = Channel.of_codes(np.where(is_own[:, None], codes, -1), weight=1.5)
        return channels

    def _codes(self) -> np.ndarray:
        passages, (spans, types), a, b = self.passages, self.mentions, self.a, self.b
        tokens, classes, sentences = passages.tokens, passages.classes, self.sentences
        holders = passages.batch.sentences.take(np.maximum(passages.batch.sentence_at(spans.firsts), 0))
        heads, before = spans.ends - 1, np.maximum(spans.firsts - 1, 0)
        places = np.stack([heads, before, np.minimum(spans.ends, len(tokens) - 1), holders.firsts])
        (word, previous, following, opening), (ending, *_), (suffix, *_), (stem, *_) = passages.codes(places)
        kind, _, next_kind, _ = classes[places]
        # What lies beyond the sentence may belong to another report.
        previous = np.where(spans.firsts > holders.firsts, previous, -1)
        following, next_kind = np.where(spans.ends < holders.ends, [following, next_kind], -1)
        numbers = np.arange(len(types))
        leader, last = np.searchsorted(sentences, sentences), np.searchsorted(sentences, sentences, "right") - 1
        rank, left = np.minimum(numbers - leader, 3), np.minimum(last - numbers, 2)
        # With no parser, the nearest function word before a mention stands for what governs it.
        signs = np.concatenate([[-1], self.classed[~passages.is_class(self.classed, "article", "judgement")]])
        sign = signs[np.maximum(np.searchsorted(signs, spans.firsts) - 1, 0)]
        governor = np.where(sign >= holders.firsts, classes[sign], -1)

        holds = self._count
        gap = self.gap_starts, self.gap_ends
        verbs = holds(*gap, "be", "have", "doing", "evidential", "arrival")
        shows, commas = holds(*gap, "evidential"), holds(*gap, "comma")
        later, earlier = holds(*gap, "later", "result"), holds(*gap, "earlier", "history")
        mood = _mix(*(holds(*holders, *n) > 0 for n in (["evidential"], ["doing"], ["later", "result"], ["history"])))
        has_time = np.maximum.reduceat(types, np.unique(leader))[np.unique(leader, return_inverse=True)[1]] >= len(
            EVENT_TYPES
        )
        steps, length = np.minimum(b - a, 6), np.log2(self.gap_ends - self.gap_starts + 1).astype(int)
        both, kinds, same = _mix(types[a], types[b]), _mix(kind[a], kind[b]), word[a] == word[b]
        ranks, topic = _mix(rank[a], rank[b]), kind[leader]
        is_verb = (ending == PAST) | passages.is_class(heads, "evidential", "doing")
        passed = np.cumsum(is_verb) - is_verb
        # What a mention is in its sentence: a verb or not, with how many before it and after it.
        role = _mix(is_verb, np.minimum(passed - passed[leader], 2), passed[last] + is_verb[last] > passed + is_verb)
        clauses = np.minimum(passed[b] - passed[a] - is_verb[a], 3)
        # Its place in the clause: after how many verbs, and whether it is a passive verb or a subject.
        place = _mix(
            holds(holders.firsts, spans.firsts, "be", "have", "evidential", "doing", "arrival"),
            is_verb & (holds(np.maximum(spans.firsts - 2, holders.firsts), spans.firsts, "be") > 0),
            holds(spans.ends, np.minimum(spans.ends + 2, holders.ends), "be", "have", "evidential") > 0,
        )
        # One number for what a mention is: a time, else its word class, else a verb, a problem or neither.
        sort = np.select([types >= len(EVENT_TYPES), kind > 0, is_verb], [-1, kind, -2], -3 - (types == 0))
        features = [
            *self._rivals(sort, leader, last, holds(holders.firsts, spans.firsts, "evidential") > 0),
            *self._joints(sort),
            *((x[side],) for x in (place, suffix, stem) for side in (a, b)),
            *((place[side], x[side]) for x in (sort, governor) for side in (a, b)),
            (place[a], place[b]),
            (stem[a] == stem[b], sort[a]),
            *((role[side], x[side]) for x in (mood, governor, kind, next_kind) for side in (a, b)),
            (role[a],),
            (role[b],),
            (role[a], role[b]),
            (role[a], role[b], clauses),
            (is_verb[a], is_verb[b], clauses, governor[b]),
            *((x[side],) for x in (word, ending, kind, types, previous, following, next_kind) for side in (a, b)),
            *((x[side],) for x in (governor, opening, mood, topic, word[leader]) for side in (a, b)),
            *((x[side], rank[side]) for x in (kind, ending, types, has_time) for side in (a, b)),
            *((x[side], governor[side]) for x in (kind, types, next_kind) for side in (a, b)),
            *((x,) for x in (both, kinds, same, steps, length, ranks, verbs, later, earlier)),
            *((both, x) for x in (steps, governor[a], governor[b], later, earlier, shows, same, ranks)),
            *((governor[b], x) for x in (steps, governor[a], kind[a], verbs)),
            (ending[a], ending[b]),
            (kind[a], shows, verbs),
            (verbs, commas, steps),
            (left[a], rank[b]),
            (left[a], left[b]),
            (mood[a], mood[b]),
            (topic[a], topic[b]),
            (previous[b], length),
            (has_time[a], has_time[b]),
        ]
        return np.stack([_mix(self.is_across + 2 * n, *parts) for n, parts in enumerate(features)], axis=1)

    def _count(self, starts: np.ndarray, ends: np.ndarray, *names: str) -> np.ndarray:
        """How many tokens of these classes each range holds, up to two."""
        in_class = self.classed[self.passages.is_class(self.classed, *names)]
        return np.minimum(np.searchsorted(in_class, ends) - np.searchsorted(in_class, starts), 2)

    def _rivals(self, sort: np.ndarray, leader: np.ndarray, last: np.ndarray, is_shown: np.ndarray) -> Features:
        """A mention tends to hang on the nearest test, act or time, so a nearer one counts against a pair."""
        a, b, heads = self.a, self.b, self.mentions.spans.ends - 1
        is_test, is_time = self.passages.is_class(heads, "test"), self.mentions.types >= len(EVENT_TYPES)
        is_act = is_test | self.passages.is_class(heads, "treatment", "doing", "arrival", "outcome", "start")
        tests, times, acts = (np.minimum(n[b] - n[a + 1], 2) for n in map(bounds_of, (is_test, is_time, is_act)))
        passed = bounds_of(is_act)
        follows_act, has_act = passed[:-1] > passed[leader], passed[last + 1] > passed[leader]
        return [
            *((sort[side], tests) for side in (a, b)),
            *((is_act[side], follows_act[side]) for side in (a, b)),
            *((has_act[side], is_act[a], is_act[b]) for side in (a, b)),
            (is_act[a], is_act[b], acts),
            (is_time[a], is_time[b], times),
            (is_act[a], is_shown[a], is_shown[b], acts),
        ]

    def _joints(self, sort: np.ndarray) -> Features:
        """The first two and the last two function words between the mentions."""
        passages, a, b = self.passages, self.a, self.b
        is_content = passages.is_class(self.classed, "article", "judgement", "test", "measure", "treatment", "problem")
        joints = self.classed[~is_content]
        start, end = np.searchsorted(joints, self.gap_starts), np.searchsorted(joints, self.gap_ends)
        classes, steps = np.append(passages.classes[joints], 0), np.minimum(b - a, 4)
        first, second, last_but_one, last = (
            classes[np.where((start <= at) & (at < end), at, -1)] for at in (start, start + 1, end - 2, end - 1)
        )
        return [
            (first, second),
            (first, last),
            (last_but_one, last),
            (first, second, last_but_one, last, np.minimum(end - start, 5)),
            (sort[a], first, steps),
            (sort[b], last, steps),
            (sort[a], sort[b], steps),
            (sort[a], sort[b], first, last),
        ]


def _mix(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    code = first.astype(np.int64)
    for other in others:
        code = code * MIX + other + 1
    return code & (1 << 62) - 1
