"""Read contractions, abbreviations and misspelt terms as their plain words. The text itself is never changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from radevents.learn.word_tables import Words, WordTable

SHORTEST_CORRECTED = 7  # letters; among shorter words, too many are one slip apart
YEARS = range(1900, 2100)  # all read as the first, so that one cue covers "in 2015"
SHORTEST_WITH_LOOSE_ENDS = 8  # letters of a term whose first or last letter may slip
VOWELS = frozenset("aeiouy")
ALIKE_IN_SOUND = (VOWELS, frozenset("cks"), frozenset("mn"), frozenset("sz"))


class Spelling:
    """`plain` gives the plain form of a lower-case word, by the lists of spelling.toml and the models' vocabulary."""

    def __init__(self, source: Mapping[str, Any], vocabulary: Iterable[str], spelt_right: Iterable[str]) -> None:
        """Slips are corrected to words of the vocabulary. Further words that are spelt right need no search."""
        self.short_forms = {
            short: word
            for part in ("contractions", "abbreviations", "misspellings")
            for word, listed in source[part].items()
            for short in listed.split()
        }
        self.short_forms |= dict.fromkeys(map(str, YEARS), str(YEARS[0]))
        terms = {word for word in vocabulary if len(word) >= SHORTEST_CORRECTED and word.isalpha()}
        self.correct = terms | set(source["not_misspelt"]["words"].split())
        self.slips_at_an_end = {slip: term for term in sorted(terms) for slip in slips_at_an_end(term)}
        self.terms_like: dict[str, list[str]] = defaultdict(list)
        for term in terms:
            for outline in _outlines(term):
                self.terms_like[outline].append(term)
        self.known = {word: word for word in (*spelt_right, *self.correct)} | self.short_forms
        self._stays = WordTable({word: word == plain for word, plain in self.known.items()})
        self.plain = lru_cache(maxsize=1 << 17)(self._plain)

    def of_words(self, words: Words) -> Words:
        """`plain` of each word."""
        others = [(place, words[place]) for place in (self._stays.of(words) == 0).nonzero()[0].tolist()]
        doubtful = [(at, word) for at, word in others if len(word) >= SHORTEST_CORRECTED or word in self.short_forms]
        return words.replaced({at: plain for at, word in doubtful if (plain := self.plain(word)) != word})

    def _plain(self, word: str) -> str:
        if word in self.known:
            return self.known[word]
        if len(word) < SHORTEST_CORRECTED or word.removesuffix("s") in self.correct:
            return word
        meant, (opening, ending) = self.slips_at_an_end.get(word, word), _outlines(word)
        alike = [*self.terms_like.get(opening, ()), *self.terms_like.get(ending, ())]
        if alike and (slips := [term for term in alike if -1 <= len(term) - len(word) <= 1 and is_slip(word, term)]):
            meant = min(slips, key=lambda term: (len(term) != len(word), -len(term), term))
        is_plural = meant == word and word.endswith("s") and not word.endswith("ss") and len(word) > SHORTEST_CORRECTED
        return self.plain(word[:-1]) + "s" if is_plural else meant


def _outlines(word: str) -> tuple[str, str]:
    """Its first and last letter, with the two beside either. A slip inside the word leaves one of these alone."""
    return word[:3] + "-" + word[-1], word[0] + "-" + word[-3:]


def slips_at_an_end(term: str) -> list[str]:
    """The first or last letter swapped, doubled or dropped, unless that makes a word: "(a)typical", "resolve(d)"."""
    if len(term) < SHORTEST_WITH_LOOSE_ENDS:
        return []
    slips = [term[1] + term[0] + term[2:], term[:-2] + term[-1] + term[-2], term[0] + term, term + term[-1]]
    return slips + [term[1:]] * (term[0] != "a") + [term[:-1]] * (term[-1] not in "dlrsty")


def is_slip(written: str, meant: str) -> bool:
    """One letter added or dropped, two swapped, or one for another of like sound. Others make another word."""
    at, shorter_length = 0, min(len(written), len(meant))
    while at < shorter_length and written[at] == meant[at]:
        at += 1
    if at == shorter_length:
        return False
    if written[at + 2 :] != meant[at + 2 + len(meant) - len(written) :]:
        return False
    if len(written) != len(meant):
        shorter, longer = sorted((written, meant), key=len)
        return shorter[at:] == longer[at + 1 :]
    is_swapped = written[at : at + 2] == meant[at : at + 2][::-1] and written[at + 2 :] == meant[at + 2 :]
    sounds_alike = any({written[at], meant[at]} <= letters for letters in ALIKE_IN_SOUND)
    return is_swapped or (sounds_alike and written[at + 1 :] == meant[at + 1 :])
