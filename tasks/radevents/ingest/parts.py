"""Put a report together from its parts: columns, rows, segments or resources.

Each part's text is read once. The outline says which part each stretch of the text came from, so that a later version
that corrects or deletes one part can leave the others as they are.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from radevents.ingest.bodies import as_plain_text
from radevents.vocabulary import VOCABULARY, plain

# A part's name, its number among the parts, and its text, which is None when the sender has deleted it.
Part = tuple[str, int, str | None]

SECTIONS = {plain(name): kind for kind, names in VOCABULARY["sections"].items() for name in [kind, *names.split()]}
HEADING = re.compile(r"\W{0,10}([^\W\d][\w /()-]{0,40}?)\s*(?::|\r?\n)")
ADDENDUM = re.compile(VOCABULARY["addenda"]["opening"], re.I)
WHOLE_REPORT = re.compile(VOCABULARY["addenda"]["whole_report"], re.I | re.S)
LINE_END = "\n"
WORD = re.compile(r"\w+")


@lru_cache(maxsize=4096)
def section_named(name: str) -> str | None:
    """The section of a report that a column, row or segment of this name holds."""
    return SECTIONS.get(plain(name))


def with_heading(section: str | None, text: str) -> str:
    """The text under its section's heading, unless it opens with a heading of its own."""
    if not section or not text.strip() or ADDENDUM.match(text):
        return text
    opening = HEADING.match(text)
    if opening and section != "addendum" and section_named(opening[1]):
        return text
    return f"{section.upper()}: {text}"


def is_addendum(text: str) -> bool:
    """Whether the text is an addendum alone, and not a whole report with an addendum on top."""
    return bool(ADDENDUM.match(text)) and not WHOLE_REPORT.match(text)


def without_repeated_parts(parts: Iterable[Part]) -> list[Part]:
    """Each part as plain text under its heading, less those whose words stand in another."""
    texts = [(name, number, as_plain_text(text)) for name, number, text in parts if text and not text.isspace()]
    if len(texts) > 1:
        wordings = [wording(text) for _, _, text in texts]
        texts = [
            part
            for at, (part, words) in enumerate(zip(texts, wordings, strict=True))
            if not any(words in other and (words != other or before < at) for before, other in enumerate(wordings))
        ]
    headed: list[Part] = []
    for name, number, text in texts:
        goes_on = headed and headed[-1][0] == name and name != "addendum"
        headed.append((name, number, text if goes_on else with_heading(section_named(name), text)))
    return headed


def says_already(text: str, part: str) -> bool:
    """Whether the part's words stand in the text."""
    return wording(part) in wording(text)


def wording(text: str) -> str:
    """Sentences as lower-case words, so that "Pneumothorax." does not stand in "No pneumothorax." """
    sentences = (" ".join(WORD.findall(sentence)) for sentence in re.split(r"[.:!?](?:\s|$)|\n\s*\n", text.lower()))
    return f"|{'|'.join(filter(None, sentences))}|"


def join_parts(parts: Sequence[Part]) -> tuple[str, str]:
    """The report's text, and its outline: a line for each part, with its name, number and count of lines."""
    outline = "\n".join([f"{name}\t{n}\t{0 if text is None else text.count(LINE_END) + 1}" for name, n, text in parts])
    return "\n".join([text for _, _, text in parts if text is not None]), outline
