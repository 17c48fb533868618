"""Find sections in two learned steps: which lines begin one, and then what each is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.sections import CATEGORIES, CLOSING_SECTIONS, ORDER_SECTIONS
from radevents.extractors.sections.layout import Page
from radevents.extractors.sections.lines import Lines, find_lines
from radevents.learn.ranges import group_bounds, rank_in_group
from radevents.learn.tagger import Column, Tagger
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Gap, Tokens

FINDINGS = CATEGORIES.index("findings")
CLOSING_WITHIN = 15  # tokens


def train_finder(
    folder: Path, lexicon: Mapping[str, Any], page: Page, firsts: np.ndarray, categories: np.ndarray
) -> None:
    """Train both steps from the first token and the category of each labelled section."""
    tokens, headers = page.tokens, _headers(lexicon)
    lines = find_lines(tokens, headers, page.is_unbroken)
    begins = np.isin(lines.firsts, firsts) | (rank_in_group(tokens.doc_index[lines.firsts]) == 0)
    tags = np.where(begins, "begin", "inside").tolist()
    Tagger.train(*_features(tokens, lines, headers), tags, l2=0.5).save(folder / "sections_boundaries")
    sections = _join(lines, begins, len(tokens))
    tags = categories[np.searchsorted(firsts, sections.firsts, "right") - 1].tolist()
    Tagger.train(*_features(tokens, sections, headers), tags, l2=0.5).save(folder / "sections")


def _headers(lexicon: Mapping[str, Any]) -> Lexicon:
    return Lexicon(lexicon["headers"], often_misspelt=lexicon["spelling"]["often_misspelt"].split())


class SectionFinder:
    """Applies the two taggers. A header that the lexicon lists keeps its listed category."""

    def __init__(self, folder: Path, lexicon: Mapping[str, Any]) -> None:
        self.headers, self.closings = _headers(lexicon), Lexicon(lexicon["closings"])
        self.named = np.array([CATEGORIES.index(name) if name in CATEGORIES else -1 for name in self.headers.names])
        self.boundaries, self.categories = Tagger.load(folder / "sections_boundaries"), Tagger.load(folder / "sections")

    def find(self, page: Page, is_english: np.ndarray) -> tuple[Lines, np.ndarray]:
        """The sections, and the place of each one's category in CATEGORIES."""
        tokens = page.tokens
        lines = find_lines(tokens, self.headers, page.is_unbroken)
        doc_index, begin = tokens.doc_index[lines.firsts], self.boundaries.labels.index("begin")
        is_main = (
            np.isin(self.named[lines.header_classes], [FINDINGS, CATEGORIES.index("impression")]) & lines.has_colon
        )
        begins = self.boundaries.apply(*_features(tokens, lines, self.headers), np.where(is_main, begin, -1)) == begin
        has_header = begins & (lines.hints > 0) & (lines.header_ends > lines.firsts)
        is_read = (np.bincount(doc_index[has_header], minlength=len(is_english)) > 0) & is_english
        # In another language only the lexicon's headers count.
        begins = np.where(is_english[doc_index], begins & is_read[doc_index], self.named[lines.header_classes] >= 0)
        sections = _join(lines, begins | (rank_in_group(doc_index) == 0), len(tokens))

        learned = np.array([CATEGORIES.index(label) for label in self.categories.labels])
        named, label_of = self.named[sections.header_classes], np.full(len(CATEGORIES) + 1, -1)
        label_of[learned] = np.arange(len(learned))
        categories = learned[self.categories.apply(*_features(tokens, sections, self.headers), label_of[named])]
        categories = np.select([named >= 0, is_read[tokens.doc_index[sections.firsts]]], [named, categories], FINDINGS)
        is_kept = self._settle_unnamed(tokens, sections, categories)
        return _join(sections, is_kept, len(tokens)), categories[is_kept]

    def _settle_unnamed(self, tokens: Tokens, sections: Lines, categories: np.ndarray) -> np.ndarray:
        """Which sections stand. A paragraph that no header names goes on with the section before it, unless it closes
        the report, or starts the findings of a report that has no header for them."""
        doc_index = tokens.doc_index[sections.firsts]
        is_named = (sections.hints > 0) & (sections.header_ends > sections.firsts)
        # "Comparison:" in the middle of a line of findings does not make the rest of them the order.
        is_order = np.isin(categories, [CATEGORIES.index(name) for name in ("comparison", "technique")])
        is_aside = is_order & (np.roll(categories, 1) == FINDINGS) & (tokens.gaps[sections.firsts] < Gap.LINE)
        categories[is_aside] = FINDINGS
        is_named &= ~is_aside
        is_kept = is_named | (rank_in_group(doc_index) == 0)
        if is_kept.all():
            return is_kept
        closings = np.append(0, np.cumsum(self.closings.find(tokens)[0] > 0))
        closes = closings[np.minimum(sections.firsts + CLOSING_WITHIN, sections.ends)] > closings[sections.firsts]
        has_findings = np.bincount(doc_index[is_named & (categories == FINDINGS)], minlength=len(tokens.texts)) > 0
        for at in np.flatnonzero(~is_kept).tolist():
            before, category = CATEGORIES[categories[at - 1]], CATEGORIES[categories[at]]
            if not (closes[at] and category in CLOSING_SECTIONS):
                starts_findings = before in ORDER_SECTIONS and not has_findings[doc_index[at]]
                categories[at] = FINDINGS if starts_findings and category != before else categories[at - 1]
                if before in CLOSING_SECTIONS and category not in CLOSING_SECTIONS:  # the report goes on after a remark
                    categories[at] = FINDINGS
            is_kept[at] = categories[at] != categories[at - 1]
        return is_kept


def _join(lines: Lines, begins: np.ndarray, token_count: int) -> Lines:
    """Sections, as the lines that begin them, stretched to the next."""
    chosen = Lines(*(column[begins] for column in lines))
    return chosen._replace(ends=np.append(chosen.firsts[1:], token_count)[: len(chosen.firsts)])


def _features(tokens: Tokens, parts: Lines, headers: Lexicon) -> tuple[dict[str, Column], np.ndarray]:
    """Of lines or of whole sections, and the bounds of each report among them."""
    doc_index = tokens.doc_index[parts.firsts]
    bounds = group_bounds(doc_index, len(tokens.texts))
    kinds = np.where(parts.has_colon, 2, parts.header_ends > parts.firsts)
    rank = rank_in_group(doc_index)
    bodies = np.maximum(parts.header_ends, parts.heads)

    def word(at: np.ndarray, limit: np.ndarray) -> Column:
        values = np.where(at < limit, tokens.ids[np.minimum(at, parts.ends - 1)] + 1, 0)
        return Column(values, lambda value: [tokens.forms[value - 1] if value else ""])

    def header_class(value: int) -> list[str]:
        name = headers.names[value // 3]
        return [name, f"{name} {value % 3}", f"known {bool(name)} {value % 3}"]

    columns = {
        "header_class": Column(parts.header_classes * 3 + kinds, header_class, (-1, 0, 1)),
        "hint": Column(parts.hints * 3 + kinds, header_class),
        "first": word(parts.heads, parts.ends),
        "second": word(parts.heads + 1, parts.ends),
        "header_last": word(np.maximum(parts.header_ends - 2, 0), np.where(parts.has_colon, parts.ends, 0)),
        **{f"body_{n}": word(bodies + n, parts.ends) for n in range(3)},
        "last": word(parts.ends - 1, parts.ends)._replace(offsets=(-1, 0)),
        "layout": Column(tokens.gaps[parts.firsts] * 3 + kinds, offsets=(0, 1)),
        "case": Column(tokens.shapes[parts.heads] * 3 + kinds),
        "length": Column(np.log2(parts.ends - bodies + 1).astype(np.int64), offsets=(-1, 0)),
        "position": Column(np.minimum(rank, 3) * 3 + np.minimum(np.diff(bounds)[doc_index] - rank - 1, 2)),
    }
    return columns, bounds
