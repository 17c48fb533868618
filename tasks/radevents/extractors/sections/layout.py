"""The layout stage: split the sections into sentences, and give each its role and context.

`Layout.prepare` runs before sections are found. It reads what does not flow as prose (page breaks, checkboxes, tables)
and leaves out the tokens that no extractor should read. `Layout.describe` then gives the columns of `sentences`.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radevents.extractors.sections import ADMINISTRATIVE, ANSWERS, FIELD, ROLES, STATEMENT, TABLE_HEADER, TABLE_ROW
from radevents.extractors.sections.checkboxes import find_checklists
from radevents.extractors.sections.fields import (
    LONGEST_HEADING,
    NO_ANSWER,
    Answers,
    FieldReader,
    Fields,
    Kind,
    excess_leaders,
    follows_leader,
    names_after_blanks,
)
from radevents.extractors.sections.outline import NOTHING, Entry, read_outline
from radevents.extractors.sections.page_breaks import PageBreakFinder
from radevents.extractors.sections.scattered_values import ScatteredValues
from radevents.extractors.sections.tables import Rows, find_rows
from radevents.learn.ranges import holds_any, rank_in_group, spread
from radevents.text.sentences import Boundary, Sentences
from radevents.text.tokens import Gap, Tokens

ROLE_NUMBERS = {role: number for number, role in enumerate(ROLES)}
MOST_HEADINGS = 4  # in one value of `heading`


class Page(NamedTuple):
    """The tokens that are to be read, and what is known of them before sentences are split."""

    tokens: Tokens
    boundaries: np.ndarray  # a Boundary before each token
    is_page_break: np.ndarray
    is_unbroken: np.ndarray  # in a table or a page break, where no section begins
    rows: Rows
    answers: Answers
    options: np.ndarray  # [option, (first token, first word, end of words, answer)], of those that are fields
    blank_fields: np.ndarray  # the last token of each label whose boxes are all empty


class Layout:
    """Reads layout by rule, with the words of layout.toml."""

    def __init__(self, lexicon: Mapping[str, Any], open_ended: str) -> None:
        self.fields, self.page_breaks = FieldReader(lexicon), PageBreakFinder(lexicon["page_breaks"], open_ended)
        self.scattered_values = ScatteredValues(lexicon, self.fields)

    def prepare(self, tokens: Tokens) -> Page:
        """Drop footers inside sentences and unticked values, and settle the boundaries that forms and tables imply."""
        boundaries = np.zeros(len(tokens) + 1, np.uint8)
        is_dropped, is_page_break = np.zeros(len(tokens), bool), np.zeros(len(tokens), bool)
        for first, end, is_in_sentence in self.page_breaks.find(tokens):
            (is_dropped if is_in_sentence else is_page_break)[first:end] = True
            boundaries[[first, end]] = Boundary.NEVER if is_in_sentence else Boundary.ALWAYS
            if is_in_sentence:
                tokens.gaps[end] = Gap.SPACE
        options, blank_fields = _read_checklists(tokens, boundaries, is_dropped)
        is_dropped[excess_leaders(tokens)] = True

        def drop(is_dropped: np.ndarray) -> None:
            nonlocal tokens, boundaries, is_page_break, blank_fields
            if is_dropped.any():
                renumbered = np.append(0, np.cumsum(~is_dropped))
                options[:, :3], blank_fields = renumbered[options[:, :3]], renumbered[blank_fields]
                tokens, is_page_break = tokens.without(is_dropped), is_page_break[~is_dropped]
                boundaries = boundaries[np.append(~is_dropped, True)]

        drop(is_dropped)
        drop(self.scattered_values.join(tokens, boundaries))  # after the boxes, since each side may have its own

        names = names_after_blanks(tokens)
        names = names[~tokens.among(self.fields.words["sign_off"])[names]]
        boundaries[names[boundaries[names] == Boundary.UNKNOWN]] = Boundary.ALWAYS
        answers = self.fields.find_answers(tokens)
        boundaries[_answers_to_join(tokens, answers, boundaries)] = Boundary.NEVER
        rows, is_unbroken = find_rows(tokens), is_page_break.copy()
        rows = Rows(*(column[~is_page_break[rows.firsts]] for column in rows))
        cells = spread(rows.firsts, rows.ends)[0]
        boundaries[cells], is_unbroken[cells] = Boundary.NEVER, True
        is_unbroken[np.setdiff1d(rows.firsts, rows.ends)] = False  # findings may begin with a table
        boundaries[rows.firsts] = boundaries[rows.ends] = Boundary.ALWAYS
        return Page(tokens, boundaries, is_page_break, is_unbroken, rows, answers, options, blank_fields)

    def read_fields(self, page: Page, sentences: Sentences, is_conclusion: np.ndarray) -> Fields:
        """Each sentence's name and value. A checkbox that stands alone is named by its words."""
        fields = self.fields.read(page.tokens, sentences, page.answers, is_conclusion)
        if len(sentences.firsts):
            holders, is_held = _holders(sentences, page.options[:, 1])
            holders, (_, name_firsts, name_ends, answers) = holders[is_held], page.options[is_held].T
            fields.name_firsts[holders], fields.name_ends[holders] = name_firsts, name_ends
            fields.answers[holders], fields.kinds[holders] = answers, Kind.OTHER
            fields.value_firsts[holders] = sentences.ends[holders]
            holders, is_held = _holders(sentences, page.blank_fields)
            holders = holders[is_held]
            fields.name_firsts[holders], fields.kinds[holders] = sentences.firsts[holders], Kind.OTHER
            is_colon = page.tokens.among({":", "?"})[sentences.ends[holders] - 1]
            fields.name_ends[holders] = sentences.ends[holders] - is_colon
            fields.answers[holders], fields.value_firsts[holders] = ANSWERS.index("empty"), sentences.ends[holders]
        return fields

    def describe(
        self, page: Page, sentences: Sentences, fields: Fields, sections: np.ndarray, roles: np.ndarray
    ) -> dict[str, Any]:
        """The layout columns of `sentences`, given each one's section number and the roles that are settled already."""
        tokens, roles = page.tokens, roles.copy()
        heading, parent, lead_in, item = context = np.full((4, len(roles)), NOTHING)
        is_warning = self._holds(tokens, sentences.firsts, sentences.ends, "warning")
        is_warning &= tokens.equal_to(":")[sentences.ends - 1] & (roles == ROLE_NUMBERS[ADMINISTRATIVE])
        roles[is_warning] = ROLE_NUMBERS[STATEMENT]
        is_open = roles == ROLE_NUMBERS[STATEMENT]
        rows, is_row = _holders(sentences, page.rows.ends - 1)
        is_row[is_row] = is_open[rows[is_row]]
        rows, is_header = rows[is_row], page.rows.is_header[is_row]
        fields.kinds[rows] = fields.kinds[~is_open] = Kind.NONE

        has_outline = is_open & (
            (fields.kinds > 0) | (sentences.markers > 0) | tokens.equal_to(":")[sentences.ends - 1]
        )
        which = np.flatnonzero(is_open & np.isin(sections, sections[has_outline]))
        if len(which):
            entries = self._entries(tokens, sentences, fields, which)
            bounds = [0, *(np.flatnonzero(np.diff(sections[which])) + 1).tolist(), len(which)]
            places = [place for a, b in pairwise(bounds) for place in read_outline(entries[a:b])]
            names, *numbers = zip(*places, strict=True)
            roles[which], context[:, which] = [ROLE_NUMBERS[name] for name in names], numbers

        roles[rows] = np.where(is_header, ROLE_NUMBERS[TABLE_HEADER], ROLE_NUMBERS[TABLE_ROW])
        table_starts = np.maximum.accumulate(
            np.where(is_header | (np.diff(rows, prepend=-2) > 1), np.arange(len(rows)), 0)
        )
        is_headed = is_header[table_starts] & ~is_header
        lead_in[rows[is_headed]], item[rows[~is_header]] = rows[table_starts[is_headed]], rows[~is_header]

        is_field, has_value = roles == ROLE_NUMBERS[FIELD], fields.value_firsts < sentences.ends
        answers = np.where(has_value | (fields.answers != NO_ANSWER), fields.answers, ANSWERS.index("empty"))
        sentence_nos = rank_in_group(tokens.doc_index[sentences.firsts])

        def number_of(others: np.ndarray) -> pa.Array:
            return pa.array(sentence_nos[others], pa.int32(), mask=others == NOTHING)

        return {
            "sentence_no": sentence_nos,
            "role": pa.array(ROLES).take(roles),
            "heading": _heading_paths(tokens, fields, heading, parent),
            "heading_start": pa.array(tokens.starts[fields.name_firsts[heading]], mask=heading == NOTHING),
            "heading_end": pa.array(tokens.ends[fields.name_ends[heading] - 1], mask=heading == NOTHING),
            "heading_no": number_of(parent),
            "lead_in_no": number_of(lead_in),
            "item_no": number_of(item),
            "value_start": pa.array(
                tokens.starts[np.minimum(fields.value_firsts, sentences.ends - 1)], mask=~(is_field & has_value)
            ),
            "answer": pa.array(ANSWERS).take(pa.array(answers, mask=~is_field | (answers == NO_ANSWER))),
        }

    def _holds(self, tokens: Tokens, firsts: np.ndarray, ends: np.ndarray, words: str) -> np.ndarray:
        places = np.flatnonzero(tokens.among(self.fields.words[words]))
        return holds_any(places, firsts, ends)

    def _entries(self, tokens: Tokens, sentences: Sentences, fields: Fields, which: np.ndarray) -> list[Entry]:
        firsts, ends, markers, leads = (column[which] for column in sentences)
        gaps, values = np.append(tokens.gaps, Gap.START), fields.value_firsts[which]
        announces, has_verb = (self._holds(tokens, firsts, ends, words) for words in ("announcing", "verb"))
        is_answered, is_named = fields.answers[which] != NO_ANSWER, fields.kinds[which] > 0
        is_short_line = (gaps[leads] >= Gap.LINE) & (ends - firsts <= LONGEST_HEADING) & ~tokens.equal_to(".")[ends - 1]
        columns = (
            *(which, fields.kinds[which], fields.has_side[which], fields.is_capitals[which]),
            (values < ends) | is_answered,
            is_answered,
            ((gaps[values] >= Gap.LINE) | (values == ends)) & ~is_answered & (is_named | is_short_line),
            *(tokens.equal_to(":")[ends - 1], announces, has_verb, markers, tokens.columns_of(leads)),
            *(gaps[leads] >= Gap.LINE, gaps[leads] > Gap.LINE),
        )
        return list(map(Entry._make, zip(*(column.tolist() for column in columns), strict=True)))


def _read_checklists(tokens: Tokens, boundaries: np.ndarray, is_dropped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark boundaries and unticked values. Returns the options that are fields, and the labels with nothing ticked."""
    options, blank_fields = [], []
    for checklist in find_checklists(tokens):
        first, end = checklist.options[0].first, checklist.options[-1].end
        is_used = any(option.is_ticked for option in checklist.options)
        boundaries[first:end] = Boundary.NEVER
        if checklist.is_one_field:
            is_dropped[first:end] = True
            blank_fields += [first - 1] * (not is_used)
            for option in checklist.options:
                if option.is_ticked:
                    is_dropped[option.words_first : option.words_end] = False
                    tokens.gaps[option.words_first] = Gap.SPACE
        else:
            for option in checklist.options:
                answer = "yes" if option.is_ticked else "no" if is_used else "empty"
                options.append((option.first, option.words_first, option.words_end, ANSWERS.index(answer)))
                boundaries[option.first] = Boundary.ALWAYS
        if end < len(tokens) and tokens.words[tokens.ids[end]] != ".":
            boundaries[end] = Boundary.ALWAYS
    return np.array(options, np.int64).reshape(-1, 4), np.array(blank_fields, np.int64)


def _answers_to_join(tokens: Tokens, answers: Answers, boundaries: np.ndarray) -> np.ndarray:
    """An answer stays with its question, even after a question mark, a wide gap or a line end."""
    firsts = answers.firsts[answers.is_last]
    is_asked = (~tokens.equal_to(".")[firsts - 1] | follows_leader(tokens, firsts)) & (tokens.gaps[firsts] <= Gap.LINE)
    return firsts[is_asked & (boundaries[firsts] == Boundary.UNKNOWN)]


def _holders(sentences: Sentences, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sentence at each token, and whether there is one."""
    holders = np.searchsorted(sentences.firsts, places, "right") - 1
    return holders, places < np.append(sentences.ends, 0)[holders]


def _heading_paths(tokens: Tokens, fields: Fields, heading: np.ndarray, parent: np.ndarray) -> pa.Array:
    """Such as "Kidneys > Right"."""
    named = np.flatnonzero(heading == np.arange(len(heading)))
    place = np.full(len(heading) + 1, NOTHING)
    place[named] = np.arange(len(named))
    paths = names = tokens.column(fields.name_firsts[named], fields.name_ends[named])
    above = place[parent[named]]
    for _ in range(MOST_HEADINGS - 1 if (above != NOTHING).any() else 0):
        outer = paths.take(pa.array(above, mask=above == NOTHING))
        paths = pc.binary_join_element_wise(outer, names, " > ", null_handling="skip")
    return paths.take(pa.array(place[heading], mask=heading == NOTHING))
