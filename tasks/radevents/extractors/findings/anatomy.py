"""The anatomy data file: organs and sites with their parents, as tables that are indexed by the codes of places."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.events import SIDES
from radevents.extractors.findings.mention_table import Vocabulary
from radevents.extractors.findings.terms import Terms


class Anatomy:
    """A place is an organ or a site. Organs have the lowest codes, so a set of organs is a bit for each of them."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        sites = source["sites"]
        self.places = Vocabulary(sorted(sites, key=lambda name: "in" in sites[name]))
        self.code, count = dict(self.places.codes), len(sites) + 1
        self.parent_of, self.organ_of, self.side_of = np.zeros((3, count), np.int32)
        self.is_within = np.zeros((count, count), bool)  # [site, other]: it is the other one or lies inside it
        self.mirrored = np.tile(np.arange(count, dtype=np.int32), (len(SIDES) + 1, 1))  # [side, site]: its counterpart
        for name, site in sites.items():
            place, lineage = self.code[name], [self.code[holder] for holder in _lineage(sites, name)]
            self.parent_of[place], self.organ_of[place] = self.code[site.get("in")], lineage[-1]
            self.is_within[place, lineage] = True
            if "side" in site:
                self.side_of[place] = SIDES.index(site["side"]) + 1
                for number, side in enumerate(SIDES, 1):
                    mirror = name.replace(site["side"], side)
                    is_there = mirror in sites and sites[mirror].get("side", side) == side
                    self.mirrored[number, place] = self.code[mirror] if is_there else 0

        groups = dict(source["organs"])
        self.are_neighbours = np.zeros((count, count), bool)
        for listed in groups.pop("neighbours"):
            neighbours = [self.code[place] for place in listed.split()]
            self.are_neighbours[np.ix_(neighbours, neighbours)] = True
        self.may_overlap = self.is_within | self.is_within.T | self.are_neighbours
        self.is_in = {name: self.places.among(listed.split()) for name, listed in groups.items()}
        self.groups = {name: self.organ_set(listed.split()) for name, listed in groups.items()}
        self.regions = {region: self.code[organ] for region, organ in source["regions"].items()}
        # For a concept: the set of organs that it can lie in, or 0 for any, and its place when nothing names one.
        self.homes = {concept: (0, self.code[organ]) for concept, organ in source["usually_in"].items()}
        for listed, concepts in source["always_in"].items():
            places = listed.split()
            self.homes |= dict.fromkeys(concepts.split(), (self.organ_set(places), self.code[places[0]]))
        self.terms = Terms.of(source, self.code, self.organ_of, self.side_of)

    def organ_set(self, places: Iterable[str]) -> int:
        """The set of the organs that some places are in."""
        return sum({1 << int(self.organ_of[self.code[place]]) for place in places})


def _lineage(sites: Mapping[str, Any], site: str | None) -> Iterator[str]:
    """From a site up to its organ."""
    while site:
        yield site
        site = sites[site].get("in")


def anatomy_rows(folder: Path) -> list[dict[str, Any]]:
    """The rows of the table `anatomy`, from the data file in a folder."""
    sites = tomllib.loads((folder / "anatomy.toml").read_text(encoding="utf-8"))["sites"]
    lineages = {site: list(_lineage(sites, site)) for site in sites}
    return [
        {"site": site, "part_of": holder, "parent": sites[site].get("in"), "organ": lineage[-1]}
        for site, lineage in lineages.items()
        for holder in lineage
    ]
