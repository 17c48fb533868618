"""The event template of a recommendation: its entities, and the test and timeframe that follow from them."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.recommendations import ENTITY_TYPES
from radevents.extractors.recommendations.features import Features
from radevents.extractors.recommendations.gestation import advised_age, days_until
from radevents.extractors.recommendations.intervals import IntervalReader, until_date
from radevents.extractors.recommendations.rules import ASSESSMENT_CATEGORY, STATED_TIME, Case, Interval, read_rules
from radevents.extractors.recommendations.subjects import Assessment
from radevents.text.lexicon import read_toml
from radevents.text.tokens import Gap

# For a time that the tagger missed.
AFTER_IN = re.compile(r"\b(?:in|within|every|(?<!for\s)approximately)\s+((?:\S+\s*){1,4})", re.I)
LONGEST_EXAM = 200  # characters


class Template(NamedTuple):
    """What is known of one recommendation, but for its criticality."""

    reason: str | None
    test: str | None
    timeframe: str | None
    follow_up_test: str | None
    day: date | None
    interval: Interval
    is_interval_stated: bool
    rule: str
    category: str | None


class Templates:
    """Fills templates by the rules of rules.toml."""

    def __init__(self, folder: Path) -> None:
        self.rules = read_rules(folder / "rules.toml")
        self.intervals = IntervalReader(read_toml(folder / "lexicon.toml")["intervals"])
        self._topics_in = lru_cache(maxsize=4096)(self.rules.topics_in)

    def fill(
        self,
        features: Features,
        which: np.ndarray,
        entities: Ranges,
        types: np.ndarray,
        category_of: Callable[[int], Assessment | None] = lambda sentence: None,
    ) -> list[Template]:
        """A template for each of some sentences, from the entities in them."""
        batch, tokens = features.batch, features.tokens
        phrases, timed = _phrases(features, entities, types)
        sentences, before = batch.sentences.take(which), features.before(which)
        used, places = np.unique(tokens.doc_index[sentences.firsts], return_inverse=True)
        reports = batch.reports.select(["setting", "exam", "body_region", "report_time"]).take(used).to_pylist()
        contexts = tokens.read(np.where(before.firsts < before.ends, before.firsts, sentences.firsts), sentences.ends)
        is_imaging = ~features.holds(sentences, "procedure", "lab", "consult") | features.holds(sentences, "follow_up")
        is_imaging &= ~features.holds(sentences, "procedure")
        templates, topics_in = [], self._topics_in
        for sentence, place, text, context, may_wait in zip(
            which.tolist(), places.tolist(), tokens.read(*sentences), contexts, is_imaging.tolist(), strict=True
        ):
            report = reports[place]
            exam, day = (
                report["exam"] and report["exam"][:LONGEST_EXAM],
                report["report_time"] and report["report_time"].date(),
            )
            reason, test, timeframe = ("; ".join(phrases.get((sentence, kind), ())) or None for kind in ENTITY_TYPES)
            urgency, assessment = self.rules.urgency_in(text), category_of(sentence)
            about = (topics_in(text) or topics_in(context)) | topics_in(exam or "") | urgency | {report["body_region"]}
            case = Case(report["setting"], about, exam, test)
            stated: tuple[float, float] | None
            if age := advised_age(text, exam, self.intervals.obstetric):
                stated = days_until(age, _sentences_of(batch, used[place]))
            else:
                stated = self.intervals.first([*timed[sentence], *AFTER_IN.findall(text)])
                stated = stated or (day and until_date(text, day))
            follow_up_test, test_rule = self.rules.test_for(case)
            category_days = assessment.interval_days if assessment else None
            interval, time_rule = self.rules.interval_for(case, stated, category_days, may_wait, bool(urgency))
            is_stated = time_rule in (STATED_TIME, ASSESSMENT_CATEGORY)
            category = assessment and f"{assessment.system} {assessment.category}"
            rule = f"{test_rule}; {time_rule}"
            templates.append(
                Template(reason, test, timeframe, follow_up_test, day, interval, is_stated, rule, category)
            )
        return templates


def _sentences_of(batch: Batch, report: int) -> list[str]:
    first, end = np.searchsorted(batch.sentences.firsts, batch.tokens.bounds[report : report + 2])
    return batch.tokens.read(*batch.sentences.take(np.arange(first, end)))


def _phrases(
    features: Features, entities: Ranges, types: np.ndarray
) -> tuple[dict[tuple[int, str], list[str]], dict[int, list[str]]]:
    """The words of each sentence's entities by type, and those in which a time may stand."""
    batch, tokens = features.batch, features.tokens
    phrases, timed = defaultdict(list), defaultdict(list)
    for sentence, kind, text in zip(batch.sentence_at(entities.firsts), types, tokens.read(*entities), strict=True):
        phrases[sentence, kind].append(" ".join(text.split()))
    # A time may hide in a Test ("annual CT"), and its span leaves out the article of "a year".
    has_article = tokens.among({"a", "an"})[entities.firsts - 1] & (tokens.gaps[entities.firsts] < Gap.START)
    wider = Ranges(entities.firsts - has_article, entities.ends).take(types != "Reason")
    for sentence, text in zip(batch.sentence_at(wider.ends - 1), tokens.read(*wider), strict=True):
        timed[sentence].append(text)
    return phrases, timed
