"""Rules that keep clinical text which looks like an identifier: eponyms, drugs, measurements and image numbers."""

import re
from pathlib import Path

from radevents.extractors.phi.patterns import Identifier, expand
from radevents.text.lexicon import read_toml

REACH = 60  # characters on each side that a rule sees


class ClinicalText:
    """The rules under `kept` in patterns.toml."""

    def __init__(self, folder: Path) -> None:
        given = read_toml(folder / "patterns.toml")

        def compiled(rule: dict[str, str], side: str, form: str) -> re.Pattern[str]:
            return re.compile(form.format(expand(rule[side], given["parts"])) if side in rule else "", re.I | re.S)

        self.rules = [
            (
                rule["types"],
                *(compiled(rule, *side) for side in (("it", r"(?:{})\Z"), ("before", r"(?:{})\Z"), ("after", "{}"))),
            )
            for rule in given["kept"]
        ]

    def holds(self, text: str, candidate: Identifier) -> bool:
        """Whether what was taken for an identifier is clinical text after all."""
        start, end, kind = candidate
        return any(
            kind in types
            and it.match(text, start, end)
            and after.match(text, end, end + REACH)
            and before.search(text, max(0, start - REACH), start)
            for types, it, before, after in self.rules
        )
