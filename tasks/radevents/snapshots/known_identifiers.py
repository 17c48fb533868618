"""Find what the extract itself says of a patient: their names, ids and birth date.

A name that is also a word, or an id that is also a small number, counts only where its neighbours show what it is.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from functools import cache, lru_cache
from itertools import pairwise

from radevents.extractors.phi.patterns import Identifier
from radevents.extractors.phi.words import Words
from radevents.snapshots.dates import is_old, read_date

WORD = re.compile(r"[^\W\d_]{2,}")
WHOLE_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f]|['\u2019](?=[^\W\d_]{2}))*")
NOT_PLAIN = re.compile(r"[^\0-\x7f]|'\w\w")
ID_PART = re.compile(r"\d+|[^\W\d_]+")
WORD_BEFORE = re.compile(r"([^\W\d_]+)([ .,:^-]{1,3})(?:[A-Z]\.? )?$")
WORD_AFTER = re.compile(r"(['\u2019]s)?[ ,^-]{0,3}(?:[A-Z]\.? )?([^\W\d_]*)")
LABEL_BEFORE = re.compile(r"([^\W\d_]+)(?: (?:number|no|nr))?[ .:#]{1,4}$")
UNIT_AFTER = re.compile(r"[ -]?([^\W\d_]+|%)|[.,/:]\d")
SHORTEST_ID = 4  # characters; a shorter one needs a label
REACH = 24


@cache
def _plain(character: str) -> str:
    return unicodedata.normalize("NFD", character.lower())[0]


def fold(text: str) -> str:
    """Without capitals and accents, and just as long."""
    return text.lower() if text.isascii() else "".join(map(_plain, text))


@lru_cache(50_000)
def _spellings(word: str, words: Words) -> frozenset[str]:
    """Müller is also Muller and Mueller, and O'Brien is OBrien."""
    word = unicodedata.normalize("NFC", word).lower()
    return frozenset(fold("".join(words.spellings.get(c, [c])[way] for c in word)) for way in (0, -1)) | {fold(word)}


def _id_forms(written: str) -> set[str]:
    parts = ID_PART.findall(written)
    forms = {written, written.lstrip("0"), *(gap.join(parts) for gap in ("", " ", "-"))}
    return {fold(form) for form in forms if form.strip()}


def _is_cased(character: str) -> bool:
    """In a script with no capitals, such as Chinese, a name need not stand apart."""
    return character.islower() or character.isupper()


class Known:
    """One patient's names, ids and birth dates, in each form that a text may give them."""

    def __init__(
        self, words: Words, names: Iterable[str], ids: Iterable[str], births: Iterable[str], exam_day: date
    ) -> None:
        self.words, self.exam_day, lists = words, exam_day, words.lists
        names = [unicodedata.normalize("NFC", name).lower() for name in names]
        parts = {part for name in names for part in WORD.findall(name)} - lists["title"] - lists["degree"]
        self.wordlike = {fold(part) for part in parts if self._is_word(part)}
        joined = {a + b for name in names for a, b in pairwise(ID_PART.findall(name)) if len(a + b) > 4}
        others = {form for part in parts | joined if not self._is_word(part) for form in _spellings(part, words)}
        self.names = set(map(fold, parts)) | {form for form in others if not self._is_word(form)}
        self.ids = {form for written in ids for form in _id_forms(written)}
        self.old_births: set[date] = set()
        self.births = {form for birth in births for form in self._birth_forms(birth)}

    def _is_word(self, word: str) -> bool:
        return (
            (len(word) < 3 and (word.isascii() or word.islower()))
            or word in self.words.ordinary
            or word in self.words.cue_of
        )

    def is_old_birth(self, written: str) -> bool:
        """Of a patient above 89. With two digits for its year, it would pass for a recent date."""
        read = (read_date(written, order, self.exam_day, self.words.months) for order in ("mdy", "dmy", "ymd"))
        days = {f"{birth:%y%m%d}" for birth in self.old_births}
        return bool(days) and any(one and f"{one.day:%y%m%d}" in days for one in read)

    def _birth_forms(self, birth: str) -> Iterator[str]:
        """The forms that no pattern would take for a date. The others are shifted like any date."""
        birth = re.sub(r"(?<=\d{8})\d+.*|[T ]\d\d:.*", "", birth)
        if len(birth) >= 6:
            yield fold(birth)
        if written := read_date(birth, "mdy", self.exam_day, self.words.months):
            day = written.day
            if is_old(day, self.exam_day):
                self.old_births.add(day)
            yield from (f"{day:{form}}" for form in ("%Y%m%d", "%y%m%d", "%m%d%Y", "%d%m%Y", "%Y-%m-%d", "%d.%m.%y"))

    @property
    def unmistakable(self) -> set[str]:
        """Those that mean this patient even in a fragment, with no neighbours to go by."""
        ids = {form for form in self.ids if len(form) > SHORTEST_ID and not self._is_word(form)}
        return ids | (self.names - self.wordlike - self.words.lists["eponym"])

    def find(self, text: str) -> list[Identifier]:
        """Where the text has any of them. The spans may overlap."""
        folded = fold(text)
        return [
            *(
                Identifier(*span, "id")
                for id_form in self.ids
                for span in places(folded, id_form)
                if self._is_id(folded, *span)
            ),
            *(Identifier(*span, "date") for birth in self.births for span in places(folded, birth)),
            *(
                Identifier(*span, "date")
                for birth in self.old_births
                for span in places(folded, str(birth.year))
                if self._is_id(folded, *span)
            ),
            *(
                Identifier(*span, "name")
                for name in self.names
                for form in ([name] if name in self.wordlike or self._is_word(f"{name}s") else [name, f"{name}s"])
                for span in places(folded, form, _is_cased)
                if self._is_name(text, name, *span)
            ),
            *self._respelled(text),
        ]

    def _respelled(self, text: str) -> Iterator[Identifier]:
        """Where the text has the accents or the apostrophe, and the extract has not."""
        if self.names and NOT_PLAIN.search(text):
            distinct = self.names - self.wordlike
            for word in WHOLE_WORD.finditer(text):
                if not (word[0].isascii() and word[0].isalpha()) and fold(word[0]) not in self.names:
                    names = _spellings(word[0], self.words) & distinct
                    if any(self._is_name(text, name, *word.span()) for name in names):
                        yield Identifier(*word.span(), "name")

    def _is_id(self, folded: str, start: int, end: int) -> bool:
        after, written = UNIT_AFTER.match(folded, end), folded[start:end]
        if (
            written.isdigit()
            and len(written) < 6
            and after
            and (not after[1] or after[1] in self.words.lists["measures"])
        ):
            return False
        label = LABEL_BEFORE.search(folded, max(0, start - REACH), start)
        is_labelled = bool(label and label[1] in self.words.lists["before_an_id"])
        return is_labelled or (len(written) >= SHORTEST_ID and not self._is_word(written))

    def _is_name(self, text: str, name: str, start: int, end: int) -> bool:
        lists, written = self.words.lists, text[start:end]
        neighbour = WORD_BEFORE.search(text, max(0, start - REACH), start)
        before, gap = neighbour.groups() if neighbour else ("", "")
        genitive, after = next(WORD_AFTER.finditer(text, end)).groups()
        # MR and MS are also an exam and a disease.
        has_title = before.lower() in lists["title"] and (before.istitle() or before.lower() not in ("mr", "ms"))
        if has_title or {fold(before), fold(after)} & (self.names - {name}):
            return True
        if after.lower() in lists["named_thing"] and (name in lists["eponym"] or name in self.wordlike):
            return False
        if name not in self.wordlike:
            return True
        if before.lower() in lists["before_a_person"] and ":" in gap and before.lower() != "with":
            return True
        # A placeholder counts as the capitalised word that it replaced, so that the last pass judges alike.
        goes_on = after.istitle() or text.startswith(" [", end)
        is_in_sentence = before.islower() and gap in (" ", ", ") and not goes_on
        return written.istitle() and bool(genitive or after in lists["after_a_person"] or is_in_sentence)


def places(folded: str, term: str, is_part: Callable[[str], bool] = str.isalnum) -> Iterator[tuple[int, int]]:
    """Where the term stands whole."""
    start = folded.find(term)
    while start >= 0:
        end = start + len(term)
        if not is_part(folded[start - 1 : start]) and not is_part(folded[end : end + 1]):
            yield start, end
        start = folded.find(term, start + 1)
