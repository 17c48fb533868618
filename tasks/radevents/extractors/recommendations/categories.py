"""Read assessment categories, such as BI-RADS 3, from a sentence by the patterns of categories.toml."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

FLAGS = re.IGNORECASE | re.VERBOSE
LOOK_BACK = 80  # characters
KEY_FROM = 4  # different categories of one system in a sentence: that is a key to them
SIDE = r"(?:right|left)(?:\s+breast)?[\s:]+"
JOINT = re.compile(
    rf"\s*(?:/(?![56])|-|(?:and/or|and|or|to)\s|(?:[,;]|and\s)\s*{SIDE})\s*", re.I
)  # "4/5" is four out of five


class Category(NamedTuple):
    """A category, and where it stands in its sentence."""

    system: str
    category: str
    modifier: str | None
    start: int
    end: int


@dataclass(frozen=True)
class System:
    """One reporting system, as categories.toml describes it."""

    name: re.Pattern[str]
    short: str | None
    categories: Mapping[str, str]  # each spelling, in lower case, with its category
    exam: re.Pattern[str] | None
    organ: re.Pattern[str]
    lesion: re.Pattern[str]
    is_per_exam: bool


class CategoryReader:
    """Finds the categories that a sentence gives to this exam."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        self.patterns = {name: re.compile(pattern, FLAGS) for name, pattern in source["patterns"].items()}
        self.systems = {name: _system(entry, source["numerals"]) for name, entry in source["systems"].items()}
        self.names = list(self.systems)
        named = "|".join(f"({entry['name']})" for entry in source["systems"].values())
        self.any_name = re.compile(rf"(?<![a-z])(?:{named})(?![a-z])", FLAGS)
        self.by_short = {system.short: name for name, system in self.systems.items() if system.short}
        self.opening = re.compile(
            rf"{self.any_name.pattern} | \b(?P<short>{'|'.join(self.by_short)})(?P<joint>[\s-]?)(?![a-z]{{4}})"
            rf"| (?P<bare>{source['patterns']['bare']})",
            FLAGS,
        )
        self.between = re.compile(rf"(?:{source['patterns']['between']}){{0,24}}", FLAGS)
        numeral = "|".join(word for words in source["numerals"].values() for word in words.split())
        self.value = re.compile(
            rf"(?P<category>(?:\d|{numeral})(?:[abcxf]|[\s-][bcxf](?![\w/-])|[\s-]a(?=\s*(?:$|[^\w\s])))?|tiv|nc|m|n)"
            r"(?:[/\s-]?(?P<modifier>s)|c)?(?![a-z])",
            re.I,
        )

    def system_named_in(self, text: str) -> str | None:
        """The last system that the text names."""
        names = [match.lastindex for match in self.any_name.finditer(text)]
        return self.names[(names[-1] or 0) - 1] if names else None

    def read(self, text: str, implied: Callable[[], list[str]]) -> list[Category]:
        """`implied` gives the systems that the report is about, the likeliest first, for a category that names none."""
        categories: list[Category] = []
        reached, was_ruled_out, named = 0, False, self.system_named_in(text)
        for opening in self.opening.finditer(text):
            if opening.start() < reached or not (system := self._system_of(opening, named, implied)):
                continue
            at = opening.end() if opening["short"] else self.between.match(text, opening.end()).end()  # type: ignore[union-attr]
            if values := list(self._values(system, text, opening.start(), at)):
                is_joined = bool(
                    reached and re.fullmatch(r",?\s*(?:or|nor|and|/)?\s*", text[reached : opening.start()])
                )
                was_ruled_out = (was_ruled_out and is_joined and text[reached] != ",") or self._is_ruled_out(
                    text, reached, values
                )
                categories += [] if was_ruled_out else values
                reached = values[-1].end
        distinct = {category[:2]: category for category in reversed(categories)}
        return [] if len(distinct) >= KEY_FROM else categories

    def read_value(self, system: str, text: str, start: int) -> list[Category]:
        """The category that a value starts with, where a heading or a table's column names the system."""
        at = self.between.match(text, start).end()  # type: ignore[union-attr]
        return list(self._values(system, text, at, at))

    def _system_of(self, opening: re.Match[str], named: str | None, implied: Callable[[], list[str]]) -> str | None:
        if opening["short"]:  # "TR 3" is also a valve, and a repetition time
            system = self.by_short[opening["short"].lower()]
            return system if opening["joint"] != " " or system == named or system in implied() else None
        if opening["bare"]:
            before = opening.string[max(0, opening.start() - LOOK_BACK) : opening.start()]
            return None if self.patterns["other_scale"].search(before) else named or next(iter(implied()), None)
        return self.names[(opening.lastindex or 0) - 1]

    def _values(self, system: str, text: str, start: int, at: int) -> Iterator[Category]:
        """One category, or several, as in "Bosniak I and II"."""
        while (value := self.value.match(text, at)) and not self.patterns["quantity"].match(text, value.end()):
            category = self.systems[system].categories.get(re.sub(r"[\s-]", "", value["category"].lower()))
            if not category:
                return
            modifier = value["modifier"] and value["modifier"].upper()
            yield Category(system, category, modifier, start, value.end())
            if system == "CAD-RADS" or not (joint := JOINT.match(text, value.end())):  # "/N" there is a modifier
                return
            start = at = joint.end()

    def _is_ruled_out(self, text: str, reached: int, values: list[Category]) -> bool:
        """Whether it is a breast density, an earlier exam's category, or one that the sentence denies."""
        system, _, _, start, end = values[0]
        before = text[max(reached, start - LOOK_BACK) : start]
        clause = self.patterns["clause_start"].split(before)[-1]
        may_be_density = system == "BI-RADS" and not re.search(r"\b(?:focal|asymmetric|nodular|mass)", before, re.I)
        return bool(
            (
                may_be_density
                and self.patterns["density"].search(f"{re.split('[,;]', before)[-1][-40:]} {text[start:end]}")
            )
            or self.patterns["earlier"].search(clause)
            or self.patterns["denied"].search(before)
            or self.patterns["earlier_after"].match(text, values[-1].end)
        )


def _system(entry: Mapping[str, Any], numerals: Mapping[str, str]) -> System:
    spellings = {**{category: category for category in entry["categories"].split()}, **entry.get("spellings", {})}
    in_words = {
        word + spelling[1:]: category
        for spelling, category in spellings.items()
        for word in numerals.get(spelling[0], "").split()
    }
    return System(
        re.compile(entry["name"], FLAGS),
        entry.get("short"),
        {spelling.lower(): category for spelling, category in (in_words | spellings).items()},
        re.compile(entry["exam"], FLAGS) if "exam" in entry else None,
        re.compile(rf"\b(?:{entry['organ']})\b", FLAGS),
        re.compile(entry["lesion"], FLAGS),
        entry.get("is_per_exam", False),
    )
