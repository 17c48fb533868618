"""Find sections in two learned steps: which lines begin one, and then what each is."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from radevents.extractors.sections import CATEGORIES, CLOSING_SECTIONS, ORDER_SECTIONS
from radevents.extractors.sections.layout import Page
from radevents.extractors.sections.lines import Lines, find_lines
from radevents.learn.ranges import group_bounds, holds_any, rank_in_group
from radevents.learn.tagger import Column, Tagger
from radevents.text.lexicon import Lexicon
from radevents.text.tokens import Gap, Tokens

FINDINGS, IMPRESSION = CATEGORIES.index("findings"), CATEGORIES.index("impression")
ORDER = [CATEGORIES.index(name) for name in ORDER_SECTIONS]
CLOSING_WITHIN, TITLE_WITHIN = 15, 10  # tokens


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
    """Applies the two taggers, and the rules of headers.toml."""

    def __init__(self, folder: Path, lexicon: Mapping[str, Any], place_words: set[str]) -> None:
        self.rules, self.place_words = lexicon["rules"], place_words
        self.exam_words = set(lexicon["titles"]["exam_words"].split())
        self.headers, self.closings = _headers(lexicon), Lexicon(lexicon["closings"])
        self.named = np.array([CATEGORIES.index(name) if name in CATEGORIES else -1 for name in self.headers.names])
        self.boundaries, self.categories = Tagger.load(folder / "sections_boundaries"), Tagger.load(folder / "sections")

    def find(self, page: Page, is_english: np.ndarray) -> tuple[Lines, np.ndarray]:
        """The sections, and the place of each one's category in CATEGORIES."""
        tokens, rules = page.tokens, self.rules
        lines = find_lines(tokens, self.headers, page.is_unbroken)
        doc_index, begin = tokens.doc_index[lines.firsts], self.boundaries.labels.index("begin")
        listed = self.named[lines.header_classes]
        is_main = (
            np.isin(listed, [FINDINGS, IMPRESSION, CATEGORIES.index("addendum")])
            & lines.has_colon
            & rules["listed_header_decides"]
        )
        begins = self.boundaries.apply(*_features(tokens, lines, self.headers), np.where(is_main, begin, -1)) == begin

        def reports_with(is_marked: np.ndarray) -> np.ndarray:
            return np.bincount(doc_index[is_marked], minlength=len(is_english)) > 0

        is_read = is_english & (reports_with(begins & _is_named(lines)) | (not rules["no_header_means_findings"]))
        has_findings = reports_with(begins & (listed == FINDINGS))
        is_organ = np.zeros(len(tokens), bool)
        if rules["organ_heading_starts_findings"] and (is_open := (is_read & ~has_findings)[doc_index]).any():
            ends_in_place = lines.has_colon & tokens.among(self.place_words)[lines.header_ends - 2]
            is_table = np.isin(lines.firsts, page.rows.firsts)
            is_organ[lines.firsts] = is_open & (ends_in_place | is_table) & (listed < 0)
        # In another language only the lexicon's headers count.
        begins = np.where(is_english[doc_index], (begins | is_organ[lines.firsts]) & is_read[doc_index], listed >= 0)
        sections = _join(lines, begins | (rank_in_group(doc_index) == 0), len(tokens))

        learned = np.array([CATEGORIES.index(label) for label in self.categories.labels])
        label_of = np.full(len(CATEGORIES) + 1, -1)
        label_of[learned] = np.arange(len(learned))
        reports = tokens.doc_index[sections.firsts]
        is_decided = ~is_english[reports] | rules["listed_header_decides"]
        listed = np.where(is_decided, self.named[sections.header_classes], -1)
        categories = learned[self.categories.apply(*_features(tokens, sections, self.headers), label_of[listed])]
        is_organ = is_organ[sections.firsts] & (rank_in_group(reports) > 0)
        categories = np.select([listed >= 0, is_read[reports] & ~is_organ], [listed, categories], FINDINGS)
        if rules["untitled_opening_is_findings"]:
            categories[self._is_untitled_opening(tokens, sections, categories) & ~has_findings[reports]] = FINDINGS
        is_kept = self._settle(tokens, sections, categories, has_findings[reports], is_organ)
        return _join(sections, is_kept, len(tokens)), categories[is_kept]

    def _is_untitled_opening(self, tokens: Tokens, sections: Lines, categories: np.ndarray) -> np.ndarray:
        """Whether a section opens its report and is taken for the order, with no header or exam's name to show it."""
        reports = tokens.doc_index[sections.firsts]
        is_doubtful = (rank_in_group(reports) == 0) & np.isin(categories, ORDER)
        is_doubtful &= (sections.header_classes == 0) & ~np.isin(self.named[sections.hints], ORDER)
        if is_doubtful.any():
            names = np.flatnonzero(tokens.among(self.exam_words))
            is_titled = holds_any(names, sections.firsts, np.minimum(sections.firsts + TITLE_WITHIN, sections.ends))
            is_followed = np.append(reports[1:] == reports[:-1], False)
            is_doubtful &= ~(is_followed & (is_titled | (sections.ends - sections.firsts <= 3)))
        return is_doubtful

    def _settle(
        self, tokens: Tokens, sections: Lines, categories: np.ndarray, has_findings: np.ndarray, is_organ: np.ndarray
    ) -> np.ndarray:
        """Which sections stand, by the rules for fields and for unnamed paragraphs. Changes the categories to suit."""
        is_first, is_named = rank_in_group(tokens.doc_index[sections.firsts]) == 0, _is_named(sections)
        may_be_field = self._may_be_field(tokens, sections, categories) & is_named
        is_doubtful = ~is_first & (may_be_field | is_organ | (~is_named & self.rules["unnamed_paragraph_continues"]))
        is_kept = ~is_doubtful
        if is_kept.all():
            return is_kept
        closings = np.append(0, np.cumsum(self.closings.find(tokens)[0] > 0))
        closes = closings[np.minimum(sections.firsts + CLOSING_WITHIN, sections.ends)] > closings[sections.firsts]
        for at in np.flatnonzero(is_doubtful).tolist():
            before, category = CATEGORIES[categories[at - 1]], CATEGORIES[categories[at]]
            if is_named[at]:
                is_kept[at] = before != "findings"
                categories[at] = categories[at] if is_kept[at] else FINDINGS
                continue
            if not (closes[at] and category in CLOSING_SECTIONS):
                starts_findings = before in ORDER_SECTIONS and not has_findings[at] and category != before
                goes_on_after_remark = before in CLOSING_SECTIONS and category not in CLOSING_SECTIONS
                categories[at] = FINDINGS if starts_findings or goes_on_after_remark else categories[at - 1]
            is_kept[at] = categories[at] != categories[at - 1]
        return is_kept

    def _may_be_field(self, tokens: Tokens, sections: Lines, categories: np.ndarray) -> np.ndarray:
        """Whether a header, if it came among findings, would be the name of a field."""
        if not self.rules["field_stays_in_findings"]:
            return np.zeros(len(categories), bool)
        colons, units = (np.flatnonzero(tokens.among(signs)) for signs in ({":"}, {"mm", "cm"}))
        has_fields = holds_any(colons, sections.header_ends, sections.ends)
        has_size = holds_any(units, sections.firsts, np.minimum(sections.header_ends + 5, sections.ends))
        gaps, is_comparison = tokens.gaps[sections.firsts], categories == CATEGORIES.index("comparison")
        is_order = is_comparison | (categories == CATEGORIES.index("technique"))
        # The report's own impression or advice is not followed by another impression.
        reports, places = tokens.doc_index[sections.firsts], np.arange(len(categories))
        last_impression, is_impression = (
            np.zeros(len(tokens.texts), np.int64),
            (categories == IMPRESSION) & _is_named(sections),
        )
        last_impression[reports[is_impression]] = places[is_impression]
        is_early = np.isin(categories, [IMPRESSION, CATEGORIES.index("recommendation")]) & (
            places < last_impression[reports]
        )
        is_in_block = gaps <= Gap.LINE
        return (is_order & (gaps < Gap.LINE)) | (
            is_in_block & ((is_comparison & (has_fields | has_size)) | (is_early & has_fields))
        )


def _is_named(parts: Lines) -> np.ndarray:
    return (parts.hints > 0) & (parts.header_ends > parts.firsts)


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
