"""Say which event each measurement belongs to.

A measurement belongs to the finding that it stands before ("an 8 mm nodule"), else to the one that the words before it
are about ("a nodule with spiculated margins measuring 8 mm"), else to a statement with no finding ("the spleen
measures 11 cm"). In a list such as "cyst 12 mm and adenoma 18 mm" each stays in its item.
The patterns are those of [owners] in measures.toml.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.events.certainty import ABSENT
from radevents.extractors.events.lengths import REACH
from radevents.extractors.events.measures import PRIOR_SIZE, SIZE, SOLID_SIZE, Measurements, Measures, is_few_words
from radevents.extractors.events.passages import Passages
from radevents.extractors.events.readings import DIAGNOSIS, Events
from radevents.learn.ranges import group_bounds, group_index, of_previous, rank_in_group, spread

FARTHEST = 6  # findings that a measurement may pass over
LONGEST_MODIFIERS = 8  # words between a size and the finding that it stands before
LONGEST_CLAUSE, LONGEST_QUALIFIER, LONGEST_VERB = 360, 40, 25  # characters
MOST_EVENTS = 90  # of a sentence whose statements can have measurements, so that time stays linear
STAND_BEFORE = ("size", "prior_size", "percent", "attenuation")  # the quantities that can describe a later finding
REFERENCES = ("series", "image")  # which say where a thing is seen, and are no value of a subject
HOST_TO_PART = 1.5  # a size that is nearer than this to an earlier one may only say it more exactly
NONE = -1


class Findings(NamedTuple):
    """The events that name a finding, in the order of the text. One more, at the end, stands for NONE."""

    events: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    has_concept: np.ndarray
    is_measurable: np.ndarray
    is_unmeasured: np.ndarray
    is_diagnosis: np.ndarray
    is_existing: np.ndarray


class Owners:
    """The rules that give a measurement to an event."""

    def __init__(
        self, source: Mapping[str, str], measures: Measures, words: Mapping[str, str], concepts: Sequence[str | None]
    ) -> None:
        measurable = set(source["measurable"].split())
        self.is_measurable = np.array([concept in measurable for concept in concepts])
        unmeasured = set(source["unmeasured"].split())
        self.is_unmeasured = np.array([concept in unmeasured for concept in concepts])
        self.not_a_modifier, self.finite_verb, self.respectively = (
            measures.compiled(source[name]) for name in ("not_a_modifier", "finite_verb", "respectively")
        )
        self.ends_item, self.opens_item, self.after_label = (
            measures.compiled(source[name]) for name in ("ends_item", "opens_item", "after_label")
        )
        self.stated, self.qualifier, self.subject, self.opens_part = (
            measures.compiled(source[name], "$") for name in ("stated", "qualifier", "subject", "opens_part")
        )
        self.opens_neighbour, self.opens_cause, self.opens_aside, self.after_comma = (
            measures.compiled(source[name], "$")
            for name in ("opens_neighbour", "opens_cause", "opens_aside", "after_comma")
        )
        self.further_finding = measures.compiled(source["further_finding"])
        self.anatomy, self.aspects = set(words["anatomy"].split()), set(words["aspect"].split())
        self.can_stand_before = np.isin(measures.quantities, STAND_BEFORE)
        self.is_reference = np.isin(measures.quantities, REFERENCES)

    def of(
        self,
        passages: Passages,
        measured: Measurements,
        events: Events,
        spans: tuple[np.ndarray, ...],
        values: pa.Array,
    ) -> np.ndarray:
        """Each measurement's row among the events, or NONE. They come with their offsets and their val."""
        findings, sentences = self._findings(passages, events, *spans), passages.sentence_at(spans[0])
        bounds = group_bounds(sentences[findings.events[:-1]], len(passages.starts))
        owners = self._findings_measured(passages, measured, findings, bounds)
        self._return_sizes_to_hosts(passages, measured, findings, owners)
        self._pass_sizes_to_parts(passages, measured, findings, owners)
        _keep_prior_sizes_with_sizes(measured, findings, owners)

        sizes = (measured.quantities == SIZE).nonzero()[0]
        counts = np.bincount(measured.sentences[sizes], minlength=len(passages.starts))
        is_even = (counts > 1) & (counts == bounds[1:] - bounds[:-1])
        is_in_turn = passages.holds(self.respectively.search, passages.starts, passages.ends, is_even)
        sizes = sizes[is_in_turn[measured.sentences[sizes]]]
        owners[sizes] = bounds[measured.sentences[sizes]] + rank_in_group(measured.sentences[sizes])

        rows = findings.events[owners]
        is_statement = np.ones(len(sentences), bool)
        is_statement[findings.events[:-1]] = False
        _give_to_statements(passages, measured, rows, values, sentences, is_statement)
        return rows

    def _findings(self, passages: Passages, events: Events, starts: np.ndarray, ends: np.ndarray) -> Findings:
        """An aspect, such as "size", is no finding unless it has a concept."""
        has_attr, has_concept = events.is_attr > 0, events.concept > 0
        is_aspect = passages.holds(self._ends_in_aspect, starts, ends, has_attr & ~has_concept)
        rows = (has_attr & ~is_aspect).nonzero()[0]
        is_measurable, is_diagnosis = self.is_measurable[events.concept], events.kind == DIAGNOSIS
        is_unmeasured = self.is_unmeasured[events.concept]
        columns = starts, ends, has_concept, is_measurable, is_unmeasured, is_diagnosis, events.certainty < ABSENT
        padded = (np.concatenate([column[rows], np.zeros(1, column.dtype)]) for column in columns)
        return Findings(np.append(rows, NONE), *padded)

    def _ends_in_aspect(self, words: str) -> bool:
        return words.split()[-1] in self.aspects

    def _findings_measured(
        self, passages: Passages, measured: Measurements, findings: Findings, bounds: np.ndarray
    ) -> np.ndarray:
        """The finding that each measurement belongs to, among the few before it and the one after it."""
        starts, sentences = measured.starts, measured.sentences
        later = findings.starts[:-1].searchsorted(starts)
        earliest = np.maximum(bounds[sentences], later - FARTHEST)
        has_earlier, has_later = earliest < later, later < bounds[sentences + 1]
        # Findings before a semicolon count only if there is none after it.
        semicolons = np.array([NONE, *(match.start() for match in re.finditer(";", passages.text))])
        clause_starts = semicolons[semicolons.searchsorted(starts) - 1]
        in_clause = findings.starts[:-1].searchsorted(clause_starts, "right")
        is_parted = (starts - clause_starts <= LONGEST_CLAUSE) & (earliest < in_clause) & (in_clause < later)
        earliest = np.where(is_parted, in_clause, earliest)

        described = np.where(has_earlier, later - 1, NONE)
        is_inside = has_earlier & (findings.ends[described] >= measured.ends)
        choices = ((later - earliest > 1) & ~is_inside).nonzero()[0]
        described[choices] = self._described(passages, starts[choices], findings, earliest[choices], later[choices])

        before = np.maximum(passages.starts[sentences], starts - REACH), starts
        may_lead = has_later & ~is_inside & self.can_stand_before[measured.quantities]
        ends_item = self._ends_item(passages, measured, findings, later, has_earlier & ~is_inside, bounds)
        described[ends_item] = later[ends_item] - 1
        leads = self._stands_before(passages, measured, findings, later, described, before[0], may_lead & ~ends_item)
        leads_other = has_later & ~has_earlier & (measured.quantities != SIZE)
        is_open = (has_earlier | leads_other) & ~is_inside & ~leads & ~self.is_reference[measured.quantities]
        subject_lengths = passages.read(self._length_of_new_subject, *before, is_open)
        is_of_anatomy = (subject_lengths > 0) & (~has_earlier | (findings.ends[later - 1] <= starts - subject_lengths))
        return np.where(is_of_anatomy, NONE, np.where(leads | leads_other, later, described))

    def _return_sizes_to_hosts(
        self, passages: Passages, measured: Measurements, findings: Findings, owners: np.ndarray
    ) -> None:
        """In "a mass with a 5 mm nodule, measuring 3 cm" the nodule has its size already, so the last is the mass's."""
        is_size = measured.quantities == SIZE
        # Before "now measuring", the part's size has been taken for an earlier one.
        sizes = (is_size | (measured.quantities == SOLID_SIZE) | (measured.quantities == PRIOR_SIZE)).nonzero()[0]
        small, large = sizes[:-1], sizes[1:]
        parts = np.where(measured.quantities[small] == SOLID_SIZE, owners[large], owners[small])
        is_pair = is_size[large] & (parts > 0) & (measured.sentences[small] == measured.sentences[large])
        is_pair &= (measured.starts[small] < findings.ends[parts]) & (findings.ends[parts] <= measured.starts[large])
        is_pair &= (owners[large] == parts) | (owners[large] == parts - 1)
        if not is_pair.any():
            return
        small, large, parts = small[is_pair], large[is_pair], parts[is_pair]
        hosts = parts - 1
        lead = findings.ends[hosts], measured.starts[small]
        is_host = findings.is_measurable[hosts] & findings.is_existing[hosts]
        is_host &= np.bincount(owners[is_size] + 1, minlength=len(findings.events))[hosts + 1] == (
            owners[large] == hosts
        )
        is_host &= (lead[0] > passages.starts[measured.sentences[large]]) & (lead[0] < lead[1])
        is_host &= measured.starts[large] - lead[0] <= LONGEST_CLAUSE
        is_host &= passages.holds(self.opens_part.search, *lead, is_host)
        is_host &= ~passages.holds(self.further_finding.search, findings.ends[parts], measured.starts[large], is_host)
        is_neighbour = passages.holds(self.opens_neighbour.search, *lead, is_host)
        is_neighbour &= passages.holds(
            self.after_comma.search, findings.ends[parts], measured.starts[large], is_neighbour
        )
        is_host &= is_neighbour | (measured.values[large] >= HOST_TO_PART * measured.values[small])
        owners[large[is_host]] = hosts[is_host]
        measured.quantities[small[is_host & (measured.quantities[small] == PRIOR_SIZE)]] = SIZE

    def _pass_sizes_to_parts(
        self, passages: Passages, measured: Measurements, findings: Findings, owners: np.ndarray
    ) -> None:
        """In "a 3 cm mass abutting a cyst, measuring 8 mm" the mass has its size already, so the last is the cyst's."""
        sizes = (measured.quantities == SIZE).nonzero()[0]
        large, small = sizes[:-1], sizes[1:]
        hosts, parts = owners[large], owners[large] + 1
        is_part = (hosts != NONE) & (owners[small] == hosts) & (measured.starts[large] < findings.starts[parts])
        is_part &= measured.values[large] >= HOST_TO_PART * measured.values[small]
        is_part &= findings.is_measurable[parts] & findings.is_existing[parts] & ~findings.is_diagnosis[parts]
        lead, tail = (findings.ends[hosts], findings.starts[parts]), (findings.ends[parts], measured.starts[small])
        is_part &= (tail[0] < tail[1]) & (tail[1] - lead[0] <= LONGEST_CLAUSE)
        is_part &= passages.holds(self.opens_part.search, *lead, is_part)
        is_part &= passages.holds(self.after_comma.match, *tail, is_part)
        owners[small[is_part]] = parts[is_part]

    def _ends_item(
        self,
        passages: Passages,
        measured: Measurements,
        findings: Findings,
        later: np.ndarray,
        follows_finding: np.ndarray,
        bounds: np.ndarray,
    ) -> np.ndarray:
        """Whether each is the size of the finding just before it, in a list that puts each size after its finding.

        A mark or "and" after the size shows that. So does a sentence that is findings and their sizes by turns.
        """
        sizes, sentences = measured.quantities == SIZE, measured.sentences
        is_first_size = sizes.copy()
        is_first_size[sizes] = later[sizes] != of_previous(later[sizes])
        gap, counts = (findings.ends[later - 1], measured.starts), bounds[1:] - bounds[:-1]
        trails = is_first_size & follows_finding & (counts[sentences] > 1) & (gap[1] - gap[0] <= REACH)
        trails &= findings.is_measurable[later - 1]
        trails &= ~passages.holds(self.opens_item.search, *gap, trails)
        size_counts, trailing_counts = (np.bincount(sentences[of], minlength=len(counts)) for of in (sizes, trails))
        is_by_turns = ((trailing_counts == counts) & (size_counts == counts))[sentences]
        after = measured.ends, np.minimum(measured.ends + REACH, passages.ends[sentences])
        has_later = later < bounds[sentences + 1]
        return trails & has_later & (is_by_turns | passages.holds(self.ends_item.match, *after, trails))

    def _length_of_new_subject(self, before: str) -> int:
        subject = self.subject.search(before)
        return len(subject[0]) if subject and subject[1] in self.anatomy else 0

    def _stands_before(
        self,
        passages: Passages,
        measured: Measurements,
        findings: Findings,
        later: np.ndarray,
        described: np.ndarray,
        context_starts: np.ndarray,
        may_lead: np.ndarray,
    ) -> np.ndarray:
        """Whether each measurement describes the finding after it, as in "an 8 mm solid nodule"."""
        starts, gap = measured.starts, (measured.ends.copy(), findings.starts[later])
        is_label = may_lead & (starts == passages.starts[measured.sentences])
        is_bracketed = passages.holds(lambda between: between.startswith(")"), *gap, may_lead)
        is_aside = passages.holds(self.opens_aside.search, context_starts, starts, is_bracketed)
        is_aside &= (described == NONE) | (findings.ends[described] < starts - len(" ("))
        gap[0][:] += passages.read(self._length_after_label, *gap, is_label | is_aside)
        leads = may_lead & (gap[1] - gap[0] <= LONGEST_CLAUSE)
        leads &= findings.has_concept[later] | ~findings.is_measurable[described]
        words = passages.read(lambda between: len(between.split()), *gap, leads)
        leads &= words <= np.where(findings.is_measurable[later], LONGEST_MODIFIERS, LONGEST_MODIFIERS // 2)
        leads &= ~passages.holds(self.not_a_modifier.search, *gap, leads)
        is_described = described != NONE
        leads &= ~passages.holds(lambda between: between.startswith(","), *gap, leads & is_described)

        goes_on = passages.holds(lambda between: between.lstrip().startswith((",", "and")), *gap, leads)
        is_stated = passages.holds(self.stated.search, context_starts, starts, leads & (is_described | goes_on))
        verb_starts = np.maximum(context_starts, starts - LONGEST_VERB)
        follows_measures = passages.holds(lambda verb: "measur" in verb, verb_starts, starts, is_stated)
        return leads & ~(is_stated & ((words > 0) | follows_measures))

    def _length_after_label(self, gap: str) -> int:
        marks = self.after_label.match(gap)
        return marks.end() if marks else 0

    def _described(
        self, passages: Passages, starts: np.ndarray, findings: Findings, earliest: np.ndarray, later: np.ndarray
    ) -> np.ndarray:
        """What the words before each measurement are about: the last finding that has a size and qualifies no other."""
        options, bounds = spread(earliest, later)
        measurements = group_index(bounds)
        numbers, option_starts = options - earliest[measurements], findings.starts[options]
        lead_starts = np.maximum(findings.ends[options - 1], option_starts - LONGEST_QUALIFIER)
        is_qualifier = passages.holds(self.qualifier.search, lead_starts, option_starts, numbers > 0)
        gap = findings.ends[options], starts[measurements]
        is_near = gap[1] - gap[0] <= LONGEST_CLAUSE
        is_adjacent = passages.holds(self._is_short_gap, *gap, is_near)
        is_qualifier &= ~passages.holds(self.further_finding.search, *gap, is_qualifier & is_near)
        outranks_first = findings.is_unmeasured[earliest[measurements]] & findings.is_measurable[options]
        is_qualifier &= ~outranks_first
        may_cause = ~findings.is_measurable[earliest[measurements]] & findings.is_measurable[options]
        is_cause = passages.holds(self.opens_cause.search, lead_starts, option_starts, may_cause)
        has_concept = findings.has_concept[options]
        is_main = is_adjacent | is_cause | (~is_qualifier & (~findings.is_diagnosis[options] | (numbers == 0)))
        has_size = findings.is_measurable[options] | (is_adjacent & has_concept & ~is_qualifier)
        standing = 8 * findings.is_existing[options] + is_main * (4 * has_size + 2 * has_concept + 1)
        return earliest + np.maximum.reduceat(standing * FARTHEST + numbers, bounds[:-1]) % FARTHEST

    def _is_short_gap(self, gap: str) -> bool:
        return "," not in gap and is_few_words(gap) and not self.finite_verb.search(gap)


def _keep_prior_sizes_with_sizes(measured: Measurements, findings: Findings, owners: np.ndarray) -> None:
    """In "a mass with a 9 mm cyst, previously 7 mm" the earlier size is of the finding that was just measured."""
    lengths = ((measured.quantities == SIZE) | (measured.quantities == PRIOR_SIZE)).nonzero()[0]
    size, prior = lengths[:-1], lengths[1:]
    follows = (measured.quantities[size] == SIZE) & (measured.quantities[prior] == PRIOR_SIZE)
    follows &= (measured.sentences[size] == measured.sentences[prior]) & (owners[size] != NONE)
    # A finding that is named after the measured one, or has resolved, keeps an earlier size of its own.
    is_passed = findings.starts[owners[prior]] < np.maximum(measured.starts[size], findings.starts[owners[size]])
    follows &= is_passed & findings.is_existing[owners[prior]]
    owners[prior[follows]] = owners[size[follows]]


def _give_to_statements(
    passages: Passages,
    measured: Measurements,
    owners: np.ndarray,
    values: pa.Array,
    sentences: np.ndarray,
    is_statement: np.ndarray,
) -> None:
    """What no finding has taken goes to the sentence's only event, else to the statement whose value it is."""
    left = (owners == NONE).nonzero()[0]
    bounds = group_bounds(sentences, len(passages.starts))
    firsts, ends = bounds[measured.sentences[left]], bounds[measured.sentences[left] + 1]
    is_alone = (ends - firsts == 1) & np.append(is_statement, False)[firsts]
    owners[left[is_alone]] = firsts[is_alone]

    has_choice = (ends - firsts > 1) & (ends - firsts < MOST_EVENTS)
    options, option_bounds = spread(firsts[has_choice], ends[has_choice])
    has_value = (is_statement & values.is_valid().to_numpy(zero_copy_only=False))[options]
    options, takers = options[has_value], left[has_choice][group_index(option_bounds)[has_value]]
    spans = zip(measured.starts[takers].tolist(), measured.ends[takers].tolist(), strict=True)
    is_named = [
        any(map(passages.text[start:end].__contains__, value.lower().split()))
        for (start, end), value in zip(spans, values.take(options).to_pylist(), strict=True)
    ]
    named = np.flatnonzero(is_named)[::-1]  # so that the first statement is written last
    owners[takers[named]] = options[named]
