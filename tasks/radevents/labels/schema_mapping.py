"""Bring temporal labels from other schemas into ours, by the names in schema_mapping.toml."""

import re
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

from radevents.extractors.declaration import Task
from radevents.text.labels import Label, Link
from radevents.text.lexicon import read_toml

EVENT = re.compile(r"(E\S*)\t[^\s:]+:(\S+).*")
RELATION = re.compile(r"R\S*\t(\S+) Arg1:(\S+) Arg2:(\S+)\s*")
GROUP = re.compile(r"\*\t(\S+) (.*)")
IGNORED = "ignored"


@cache
def foreign_names() -> dict[str, Any]:
    """What other schemas call our types and relations."""
    return read_toml(Path(__file__).with_suffix(".toml"))


def translated(task: Task, label: Label) -> Label:
    """A name that is neither ours nor listed stays as it is, for the importer to refuse."""
    types, relations = _ours(task.classes, "types"), _ours(task.relations, "relations")
    marks = [mark._replace(type=types.get(mark.type.lower(), mark.type)) for mark in label.marks]
    places = {old: new for new, old in enumerate(n for n, mark in enumerate(marks) if mark.type != IGNORED)}
    links = [
        Link(relations.get(link.type.lower(), link.type), places[link.head], places[link.child], link.name)
        for link in [*label.links, *_event_links(label)]
        if link.head != link.child and link.head in places and link.child in places
    ]
    kept = list(dict.fromkeys(link for link in links if link.type != IGNORED))
    # The other lines may point to marks that are left out, and their links are among ours now.
    notes = [] if len(places) < len(marks) or any(map(EVENT.match, label.other_lines)) else label.other_lines
    others = [line for line in notes if not GROUP.match(line)]
    return replace(label, marks=[marks[n] for n in places], links=kept, other_lines=others)


def _ours(our_names: tuple[str, ...], kind: str) -> dict[str, str]:
    listed = {name.lower(): ours for ours, names in foreign_names()[kind].items() for name in names.split()}
    return listed | {name: name for name in our_names}


def _event_links(label: Label) -> list[Link]:
    """BRAT's relations between events, each of which stands for its trigger, and every pair of a group."""
    places = {mark.name: n for n, mark in enumerate(label.marks)}
    places |= {
        match[1]: places[match[2]] for match in map(EVENT.match, label.other_lines) if match and match[2] in places
    }
    links = []
    for line in label.other_lines:
        if match := RELATION.fullmatch(line) or GROUP.fullmatch(line):
            members = [places[name] for name in " ".join(match.groups()[1:]).split() if name in places]
            links += [Link(match[1], *pair) for pair in combinations(members, 2)]
    return links
