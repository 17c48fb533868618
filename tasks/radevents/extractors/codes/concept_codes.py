"""Read the table `concept_codes` from our codes and a site's own."""

import tomllib
from pathlib import Path
from typing import Any

from radevents.extractors.events.vocabulary import read_terms

SITE_TERMS = "terms.toml"  # a model's copy of the events extractor's


def code_rows(folder: Path) -> list[dict[str, Any]]:
    """The rows, from the files in a folder. Where a site repeats one of our codes, its entry holds."""
    shipped = tomllib.loads((folder / "codes.toml").read_text(encoding="utf-8"))
    terms = read_terms(folder / SITE_TERMS)["concepts"] if (folder / SITE_TERMS).exists() else {}
    listed = [
        *((concept, None, codes) for concept, codes in shipped["concepts"].items()),
        *((concept, None, entry.get("codes", [])) for concept, entry in terms.items()),
        *((None, site, codes) for site, codes in shipped["sites"].items()),
    ]
    rows = {
        (concept, site, code["system"], code["code"]): {"concept": concept, "site": site, "is_broader": False, **code}
        for concept, site, codes in listed
        for code in codes
    }
    return list(rows.values())
