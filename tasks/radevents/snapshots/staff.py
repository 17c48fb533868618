"""The names of staff that a home knows, from its reports' columns and from who decided or labelled anything."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from radevents.extractors.phi.words import Words
from radevents.snapshots.known_identifiers import WORD, fold

STAFF_COLUMNS = ("radiologist", "ordering_provider")


class Staff:
    """Looks names up by their words, since a home may know thousands and a report names a few."""

    def __init__(self, names: Iterable[str] = (), people: Mapping[tuple[str, str], str] | None = None) -> None:
        self.people = people or {}  # from an institution and a name as written, as in radiologist_names
        self.by_word: dict[str, list[str]] = defaultdict(list)
        for name in sorted(set(names)):
            for word in WORD.findall(fold(name)):
                self.by_word[word].append(name)

    def person(self, institution: str | None, name: str | None) -> str | None:
        """One spelling for all that name one radiologist, so that they share a pseudonym."""
        return self.people.get((institution or "", name or ""), name)

    def named_in(self, text: str, words: Words) -> list[str]:
        """The names, or parts of names, that a text may hold.

        A part that is also a word or an eponym counts only when the rest of the name is there too.
        """
        if not self.by_word:
            return []
        present = set(WORD.findall(fold(text))) - words.lists["title"] - words.lists["degree"]
        names = []
        for word in sorted(present & self.by_word.keys()):
            if len(word) > 3 and word not in words.ordinary and word not in words.lists["eponym"]:
                names.append(word)
            names += [name for name in self.by_word[word] if len(present.intersection(WORD.findall(fold(name)))) > 1]
        return names
