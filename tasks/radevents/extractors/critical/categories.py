"""Decide which categories of critical result a report has, by the rules of categories.toml."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from radevents.extractors.critical.mentions import LIKELY, STATED, Finding, Mention, MentionFinder, phrase_around
from radevents.extractors.critical.policy import CategoryRules, Rule
from radevents.extractors.critical.reports import Reports
from radevents.extractors.rows import CACHED, columns_of
from radevents.text.lexicon import Lexicon

SETTLED_CHANGES, ACTIVE_CHANGES = ("stable", "decreased", "resolved"), ("new", "increased")
LAST_WORD = {"addendum": 0, "impression": 1}  # what these sections say outweighs the findings
NO_FINDING = Finding()
MOST_COMPARED = 40  # of one report's mentions of one category


class Statement(NamedTuple):
    """What one mention says of a category."""

    mention: Mention
    rank: int  # of its section, in LAST_WORD
    is_active: bool  # called acute, new or worse
    is_settled: bool  # called old, stable, better or expected
    is_likely: bool

    @property
    def is_critical(self) -> bool:
        """Whether it would be a critical result if the report said nothing else."""
        return self.is_likely and not self.is_settled

    def overrules(self, other: "Statement") -> bool:
        """Whether this takes the urgency from another mention of what may be the same thing."""
        one, two = self.mention, other.mention
        is_same_place = all(
            None in pair or "bilateral" in pair or pair[0] == pair[1]
            for pair in ((one.laterality, two.laterality), (one.finding.site, two.finding.site))
        )
        if not is_same_place or self.is_critical:
            return False
        if self.rank < other.rank:
            return not (other.is_active and self.is_settled) and (self.is_settled or one.concept == two.concept)
        # "Stable subdural hematoma. The hematoma measures 8 mm."
        return self.is_settled and not other.is_active and one.concept == two.concept and one.start < two.start


class Stance(NamedTuple):
    """What the words around a mention say of it, whatever its category."""

    is_supposed: bool  # they only ask, warn or suppose
    is_active: bool
    is_old: bool
    is_left_open: bool  # by the words after it, as in "stroke protocol" or "is possible"


class Categories:
    """The rules of categories.toml, ready to apply."""

    def __init__(self, rules: CategoryRules) -> None:
        self.rules, self.words, self.terms = rules, rules.words, Lexicon(rules.terms)
        self.rules_for: dict[str, list[tuple[str, Rule]]] = defaultdict(list)
        for name, category in rules.categories.items():
            for rule in category.rules:
                for concept in rule.concepts:
                    self.rules_for[concept].append((name, rule))
        self._fitting, self._stance = lru_cache(CACHED)(self._fitting_rules), lru_cache(CACHED)(self._read_stance)

    def critical(self, finder: MentionFinder) -> Iterator[tuple[str, list[Mention]]]:
        """Each report's categories, with the mentions that make them critical."""
        reports, grouped = finder.reports, defaultdict[tuple[int, str], list[Statement]](list)
        mentions = finder.find(self.rules_for, self.terms)
        [headings] = columns_of(reports.sentences, ["heading"], np.array([mention.sentence for mention in mentions]))
        for mention, heading in zip(mentions, headings, strict=True):
            if mention.experiencer == "patient" and (mention.certainty in STATED or mention.change == "resolved"):
                for name in self._categories(reports, mention, heading):
                    grouped[mention.report, name] += self._statement(reports, mention, name)
        for (_, name), statements in grouped.items():
            others = sorted(statements, key=lambda one: one.rank)[:MOST_COMPARED]
            if standing := [
                one.mention
                for one in statements
                if one.is_critical and not any(other.overrules(one) for other in others if other is not one)
            ]:
                yield name, standing

    def _categories(self, reports: Reports, mention: Mention, heading: str | None) -> dict[str, None]:
        """Those with a rule that fits the mention, its exam and its history."""
        before, after = phrase_around(mention.before, mention.after, self.words.phrase_ends)
        site = (mention.finding.site or "").replace("_", " ") if mention.is_event else None
        phrase = " ; ".join(filter(None, (f"{before}{mention.words}{after}", mention.val, mention.loc, site, heading)))
        return {
            name: None
            for name, rule in self._fitting(mention.concept, mention.finding.organ, phrase, heading, mention.text)
            if (not rule.exam or rule.exam.search(reports.exam(mention.report)))
            and not (rule.unless_exam and rule.unless_exam.search(reports.exam(mention.report)))
            and not (rule.unless_history and rule.unless_history.search(reports.history(mention.report)))
        }

    def _fitting_rules(
        self, concept: str, organ: str | None, phrase: str, heading: str | None, sentence: str
    ) -> list[tuple[str, Rule]]:
        return [
            (name, rule)
            for name, rule in self.rules_for.get(concept, ())
            if (not rule.organs or organ in rule.organs)
            and (not rule.phrase or rule.phrase.search(phrase))
            and (not rule.sentence or rule.sentence.search(f"{heading or ''} ; {sentence}"))
            and not (rule.unless and rule.unless.search(phrase))
            and not (rule.unless_sentence and rule.unless_sentence.search(sentence))
        ]

    def _statement(self, reports: Reports, mention: Mention, category: str) -> list[Statement]:
        """Nothing for a mention that only asks, warns or supposes."""
        stance = self._stance(mention.before, mention.after, mention.text, mention.val)
        if mention.temporality == "hypothetical" or stance.is_supposed:
            return []
        finding, expected = (
            mention.finding if mention.is_event else NO_FINDING,
            self.rules.categories[category].expected,
        )
        is_active = stance.is_active or mention.change in ACTIVE_CHANGES or finding.change in ACTIVE_CHANGES
        is_better = mention.change in SETTLED_CHANGES or (
            finding.change in SETTLED_CHANGES and mention.change not in ACTIVE_CHANGES
        )
        is_old = stance.is_old or mention.temporality == "historical" or finding.acuity == "chronic"
        is_settled = is_better or (is_old and not is_active) or bool(expected and expected.search(mention.text))
        is_same = finding.concept == mention.concept  # then the report's last word on it is the finding's
        is_likely = (finding.certainty if is_same else mention.certainty) in LIKELY and mention.certainty in LIKELY
        is_likely &= finding.is_present is not False and not stance.is_left_open
        rank = LAST_WORD.get(reports.section_of(mention.sentence), len(LAST_WORD))
        return [Statement(mention, rank, is_active, is_settled, is_likely)]

    def _read_stance(self, all_before: str, all_after: str, sentence: str, val: str | None) -> Stance:
        words = self.words
        before, after = phrase_around(all_before, all_after, words.phrase_ends)
        qualities = f"{before} ; {val or ''}"
        is_old = (
            words.settled.search(qualities)
            or words.settled_sentence.search(sentence)
            or words.settled_after.search(after)
            or words.settled_after.match(all_after[len(after) :].lstrip(",: \n"))
        )
        return Stance(
            bool(words.not_stated.search(before) or words.not_stated_sentence.search(sentence)),
            bool(words.active.search(qualities)),
            bool(is_old),
            bool(words.not_stated_after.match(all_after.lstrip(",:( "))),
        )
