"""Read who told whom in a clause that documents a call."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from radevents.extractors.critical.policy import PeopleWords

NEAR = 20  # characters between a role and the name that goes with it


class Person(NamedTuple):
    """A name, a role or the patient, in the report's words."""

    start: int
    end: int
    words: str
    is_role: bool = False
    is_patient: bool = False


class People:
    """The table [people] of communications.toml, ready to apply."""

    def __init__(self, words: PeopleWords) -> None:
        self.words = words
        letters = r"[^\W\d_](?:\.|[^\W\d_]*(?:['-](?!s\b)[^\W\d_]+)*)"
        word = rf"(?!{words.not_a_name.pattern}|{words.degrees.pattern}){letters}"
        capital, hidden = rf"(?=(?-i:[^\W\d_a-z])){word}", r"\[NAME\]|X{4}|_{2,}"
        degree, name = rf",?\s+{words.degrees.pattern}", rf"{capital}(?:\s+{capital}){{0,2}}"
        self.pattern = re.compile(
            rf"{words.titles.pattern}\.?\s*(?:{hidden}|(?:[a-z]\.?\s+)?{word}(?:\s+{capital}){{0,2}})(?:{degree})?"
            rf"|(?P<role>{words.roles.pattern})|(?<!\w)(?:{hidden}|{name}){degree}|\[NAME\]"
            rf"|(?P<patient>{words.patient.pattern}(?!'s))",
            re.I,
        )
        self.bare_name = re.compile(rf"[:\s]*(?:(?:to|with|by):?\s+)?({name})", re.I)

    def named_in(self, text: str, start: int = 0, end: int = sys.maxsize) -> list[Person]:
        """All the people that a text names."""
        return [
            Person(*one.span(), " ".join(one[0].split()), bool(one["role"]), bool(one["patient"]))
            for one in self.pattern.finditer(text, start, end)
        ]

    def around(self, clause: str, verb: re.Match[str], is_answer: bool) -> tuple[Person | None, Person | None]:
        """Who told, and who was told. Whoever acknowledges or replies is the one who was told."""
        # A name in capitals must not run on into the verb.
        people = [*self.named_in(clause, 0, verb.start()), *self.named_in(clause, verb.start())]
        rest = clause[verb.end() :]
        agents = [one for one in people if self.words.agent.search(clause, 0, one.start)]
        before = [one for one in people if one.end <= verb.start() and one not in agents]
        after = [one for one in people if one.start >= verb.start() and one not in agents]
        if is_answer or verb[0].lower().endswith(" by"):
            return None, _fullest(agents or before or after) or self._bare(clause, verb)
        is_passive = self.words.passive.search(clause, 0, verb.start()) or self.words.no_object.match(rest.lstrip())
        if before and is_passive and not self.words.names_recipient.search(f"{verb[0]}{rest}"):
            return _fullest(agents), _fullest(before[-2:])
        is_author = self.words.author.search(clause, 0, verb.start())
        bare = None if agents else self._bare(clause, verb)
        told_to = _fullest(after) or bare or (None if is_passive else _fullest(before))
        subject = None if is_passive or is_author or not after else _fullest([one for one in before if not one.is_role])
        return _fullest(agents) or subject, told_to

    def _bare(self, clause: str, verb: re.Match[str]) -> Person | None:
        """A name with no title, which only its capital among small letters shows."""
        name = self.bare_name.match(clause, verb.end())
        return Person(*name.span(1), " ".join(name[1].split())) if name and not name[1].isupper() else None


def _fullest(people: Sequence[Person]) -> Person | None:
    """The first, or a name that follows it closely. Of the patient and a clinician, the clinician."""
    chosen = people[0] if people else None
    for other in people[1:]:
        assert chosen
        is_fuller = not other.is_patient and (chosen.is_role or chosen.is_patient)
        is_role_again = other.is_role and other.start - chosen.end > len(" and the ")
        if not is_fuller or is_role_again or other.start - chosen.end > NEAR:
            break
        chosen = other
    return chosen
