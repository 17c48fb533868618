"""Decide which categories of critical result a report has, by the rules of categories.toml."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from radevents.extractors.critical.mentions import LIKELY, STATED, Mention, MentionFinder
from radevents.extractors.critical.policy import Category, CategoryRules, Rule
from radevents.extractors.critical.reports import Reports
from radevents.text.lexicon import Lexicon

SETTLED_CHANGES, ACTIVE_CHANGES = ("stable", "decreased", "resolved"), ("new", "increased")
LAST_WORD = {"addendum": 0, "impression": 1}  # what these sections say outweighs the findings
MOST_COMPARED = 40  # of one report's mentions of one category


@dataclass(frozen=True)
class Statement:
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
            for pair in ((one.laterality, two.laterality), (one.finding["site"], two.finding["site"]))
        )
        if not is_same_place or self.is_critical:
            return False
        if self.rank < other.rank:
            return not (other.is_active and self.is_settled) and (self.is_settled or one.concept == two.concept)
        # "Stable subdural hematoma. The hematoma measures 8 mm."
        return self.is_settled and not other.is_active and one.concept == two.concept and one.start < two.start


class Categories:
    """The rules of categories.toml, ready to apply."""

    def __init__(self, rules: CategoryRules) -> None:
        self.rules, self.words, self.terms = rules, rules.words, Lexicon(rules.terms)
        self.rules_for: dict[str, list[tuple[str, Rule]]] = defaultdict(list)
        for name, category in rules.categories.items():
            for rule in category.rules:
                for concept in rule.concepts:
                    self.rules_for[concept].append((name, rule))

    def critical(self, finder: MentionFinder) -> Iterator[tuple[str, list[Mention]]]:
        """Each report's categories, with the mentions that make them critical."""
        reports, grouped = finder.reports, defaultdict[tuple[int, str], list[Statement]](list)
        for mention in finder.find(self.rules_for, self.terms):
            if mention.experiencer == "patient" and (mention.certainty in STATED or mention.change == "resolved"):
                for name in dict.fromkeys(self._fitting(reports, mention)):
                    grouped[mention.report, name] += self._statement(reports, mention, self.rules.categories[name])
        for (_, name), statements in grouped.items():
            others = sorted(statements, key=lambda one: one.rank)[:MOST_COMPARED]
            if standing := [
                one.mention
                for one in statements
                if one.is_critical and not any(other.overrules(one) for other in others)
            ]:
                yield name, standing

    def _fitting(self, reports: Reports, mention: Mention) -> Iterator[str]:
        before, after = mention.phrase(self.words.phrase_ends)
        finding, heading = mention.finding, reports.of_sentence(mention.sentence, "heading")
        site = (finding["site"] or "").replace("_", " ") if mention.is_event else None
        phrase = " ; ".join(filter(None, (f"{before}{mention.words}{after}", mention.val, mention.loc, site, heading)))
        for name, rule in self.rules_for.get(mention.concept, ()):
            if (
                (not rule.organs or finding["organ"] in rule.organs)
                and (not rule.phrase or rule.phrase.search(phrase))
                and (not rule.sentence or rule.sentence.search(f"{heading or ''} ; {mention.text}"))
                and (not rule.exam or rule.exam.search(reports.cell(mention.report, "exam") or ""))
                and not (rule.unless and rule.unless.search(phrase))
                and not (rule.unless_sentence and rule.unless_sentence.search(mention.text))
                and not (rule.unless_exam and rule.unless_exam.search(reports.cell(mention.report, "exam") or ""))
                and not (rule.unless_history and rule.unless_history.search(reports.history(mention.report)))
            ):
                yield name

    def _statement(self, reports: Reports, mention: Mention, category: Category) -> list[Statement]:
        """Nothing for a mention that only asks, warns or supposes."""
        words = self.words
        before, after = mention.phrase(words.phrase_ends)
        if mention.temporality == "hypothetical" or words.not_stated.search(before):
            return []
        if words.not_stated_sentence.search(mention.text):
            return []
        finding = mention.finding if mention.is_event else dict.fromkeys(mention.finding)
        qualities, changes = f"{before} ; {mention.val or ''}", (mention.change, finding["change"])
        is_active = any(change in ACTIVE_CHANGES for change in changes) or bool(words.active.search(qualities))
        is_better = mention.change in SETTLED_CHANGES or (
            finding["change"] in SETTLED_CHANGES and mention.change not in ACTIVE_CHANGES
        )
        is_old = (
            mention.temporality == "historical"
            or finding["acuity"] == "chronic"
            or words.settled.search(qualities)
            or words.settled_sentence.search(mention.text)
            or words.settled_after.search(after)
            or words.settled_after.match(mention.after[len(after) :].lstrip(",: \n"))
        )
        is_expected = category.expected and category.expected.search(mention.text)
        is_own = finding["concept"] == mention.concept  # then the report's last word on it is the finding's
        is_likely = (finding["certainty"] if is_own else mention.certainty) in LIKELY and mention.certainty in LIKELY
        is_likely &= finding["is_present"] is not False and not words.not_stated_after.match(
            mention.after.lstrip(",:( ")
        )
        rank = LAST_WORD.get(reports.of_sentence(mention.sentence, "section"), len(LAST_WORD))
        is_settled = is_better or bool(is_expected) or (bool(is_old) and not is_active)
        return [Statement(mention, rank, is_active, is_settled, is_likely)]
