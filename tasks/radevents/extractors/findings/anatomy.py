"""The anatomy data file: organs and sites with their parents, and the terms that name them."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

WORD = re.compile(r"[a-z]+|\d+")
NAME, HINT, PART = STRENGTHS = ("names", "hints", "parts")


class Term(NamedTuple):
    """An anatomical term in a text: its first and last word's numbers, and the sites that it may mean."""

    first: int
    last: int
    meanings: tuple[tuple[str, str], ...]  # a site, and how firmly the term names it


class Anatomy:
    """Looks up the organ and the site that some words name."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        sites = source["sites"]
        self.parents = {name: site.get("in") for name, site in sites.items()}
        self.sides = {name: site["side"] for name, site in sites.items() if "side" in site}
        self.lineages = {name: tuple(self._lineage(name)) for name in sites}  # from the site up to its organ
        self.organ_of = {name: lineage[-1] for name, lineage in self.lineages.items()}
        self.regions, self.groups = source["regions"], dict(source["organs"])
        pairs = [listed.split() for listed in self.groups.pop("neighbours")]
        self.neighbours = {(one, other) for listed in pairs for one in listed for other in listed}
        self.groups = {name: frozenset(listed.split()) for name, listed in self.groups.items()}
        self.usually_in = source["usually_in"]
        self.always_in = {
            concept: places.split() for places, concepts in source["always_in"].items() for concept in concepts.split()
        }
        meanings: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
        for name, site in sites.items():
            listed = {term: strength for strength in STRENGTHS for term in site.get(strength, "").split()}
            for term, strength in {name.lower(): NAME, **listed}.items():
                *first, last = WORD.findall(term)
                for form in (last, last + "s"):
                    meanings[*first, form].append((name, strength))
        meanings |= {tuple(WORD.findall(phrase)): [] for phrase in source["words"]["ignored"].split()}
        self._meanings = {words: tuple(listed) for words, listed in meanings.items()}
        self._longest: dict[str, int] = {}
        for words in meanings:
            self._longest[words[0]] = max(len(words), self._longest.get(words[0], 0))
        self.organs_in = lru_cache(maxsize=50_000)(self._organs_in)
        self.terms_in = lru_cache(maxsize=50_000)(self._terms_in)

    def _lineage(self, site: str | None) -> Iterator[str]:
        while site:
            yield site
            site = self.parents[site]

    def _terms_in(self, text: str) -> tuple[Term, ...]:
        """The longest terms of a text, from left to right."""
        words, terms, free = WORD.findall(text.lower()), [], 0
        for at, word in enumerate(words):
            if word in self._longest and at >= free:
                for length in range(min(self._longest[word], len(words) - at), 0, -1):
                    if (meanings := self._meanings.get(tuple(words[at : at + length]))) is not None:
                        terms += [Term(at, at + length - 1, meanings)] if meanings else []
                        free = at + length
                        break
        return tuple(terms)

    def _organs_in(self, text: str) -> list[str]:
        """The organs that a text names, in order. Of terms in a row, as in "hepatic artery", the last one counts."""
        for strength in (NAME, HINT):
            organs: list[str] = []
            last = -2
            for term in self.terms_in(text):
                if named := [self.organ_of[site] for site, firmness in term.meanings if firmness == strength]:
                    if term.first == last + 1:
                        organs.pop()
                    organs.append(named[0])
                    last = term.last
            if organs:
                return organs
        return []

    def sites_in(self, text: str, organ: str, side: str | None) -> list[str]:
        """The sites of an organ that a text names, without those that hold another of them."""
        sites = {
            site: None
            for term in self.terms_in(text)
            for site, firmness in term.meanings
            if self.organ_of[site] == organ != site
            and (self.sides.get(site, side) == side or (not side and len(term.meanings) == 1 and firmness != PART))
        }
        if len(sites) < 2:
            return list(sites)
        return [site for site in sites if not any(site in self.lineages[other][1:] for other in sites)]

    def common_site(self, sites: Iterable[str]) -> str | None:
        """The narrowest site that holds them all. None when only the organ does."""
        first, *others = (self.lineages[site] for site in sites)
        return next((site for site in first[:-1] if all(site in lineage for lineage in others)), None)

    def mirrored(self, site: str | None, side: str) -> str | None:
        """The same site on a given side. None when it has no counterpart there."""
        mirror = site.replace(self.sides[site], side) if site and site in self.sides else site
        return mirror if mirror in self.parents and self.sides.get(mirror, side) == side else None

    def is_within(self, site: str, other: str) -> bool:
        """Whether a site is the other one or lies inside it."""
        return other in self.lineages[site]


def anatomy_rows(folder: Path) -> list[dict[str, Any]]:
    """The rows of the table `anatomy`, from the data file in a folder."""
    anatomy = Anatomy(tomllib.loads((folder / "anatomy.toml").read_text(encoding="utf-8")))
    return [
        {"site": site, "part_of": holder, "parent": anatomy.parents[site], "organ": lineage[-1]}
        for site, lineage in anatomy.lineages.items()
        for holder in lineage
    ]
