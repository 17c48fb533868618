"""The event template of a recommendation: its entities, and the test and timeframe that follow from them."""

import re
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Ranges
from radevents.extractors.recommendations import ENTITY_TYPES
from radevents.extractors.recommendations.features import Features
from radevents.extractors.recommendations.intervals import IntervalReader, until_date
from radevents.extractors.recommendations.rules import Case, Interval, read_rules
from radevents.learn.classifier import Channel
from radevents.text.lexicon import read_toml
from radevents.text.tokens import Gap

AFTER_IN = re.compile(r"\b(?:in|within|every)\s+((?:\S+\s*){1,4})", re.I)  # for a time that the tagger missed


class Template(NamedTuple):
    reason: str | None
    test: str | None
    timeframe: str | None
    follow_up_test: str | None
    day: date | None
    interval: Interval
    is_interval_stated: bool
    rule: str


class Templates:
    def __init__(self, folder: Path) -> None:
        self.rules = read_rules(folder / "rules.toml")
        self.intervals = IntervalReader(read_toml(folder / "lexicon.toml")["intervals"])

    def fill(
        self,
        features: Features,
        which: np.ndarray,
        entities: Ranges,
        types: np.ndarray,
        assessments: pa.Table | None = None,
    ) -> list[Template]:
        batch, tokens = features.batch, features.tokens
        phrases = defaultdict(list)
        for sentence, kind, text in zip(
            batch.sentence_at(entities.firsts), types, tokens.quote(*entities), strict=True
        ):
            phrases[sentence, kind].append(" ".join(text.split()))
        # A time may hide in a Test ("annual CT"), and its span leaves out the article of "a year".
        timed, is_timed = defaultdict(list), types != "Reason"
        has_article = tokens.where({"a", "an"}.__contains__)[entities.firsts - 1] & (
            tokens.gaps[entities.firsts] < Gap.START
        )
        wider = Ranges(entities.firsts - has_article, entities.ends).take(is_timed)
        for sentence, text in zip(batch.sentence_at(wider.ends - 1), tokens.quote(*wider), strict=True):
            timed[sentence].append(text)
        own, before = batch.sentences.take(which), features.before(which)
        columns = ["report_key", "setting", "exam", "body_region", "report_time"]
        reports = batch.reports.select(columns).take(tokens.doc_index[own.firsts]).to_pylist()
        context = tokens.quote(np.where(before.firsts < before.ends, before.firsts, own.firsts), own.ends)
        rows, implied = [], defaultdict(list)
        for found in assessments.to_pylist() if assessments else ():
            implied[found["report_key"]].append(found["interval_days"])
        for sentence, report, text, around in zip(which, reports, tokens.quote(*own), context, strict=True):
            reason, test, timeframe = ("; ".join(phrases[sentence, kind]) or None for kind in ENTITY_TYPES)
            topics = self.rules.topics_in(text) or self.rules.topics_in(around)
            about = topics | self.rules.topics_in(report["exam"] or "") | {report["body_region"]}
            about |= self.rules.urgency_in(text)
            # The shortest of the report's, unless one sets none, or the advice is about another organ.
            days = implied[report["report_key"]]
            category_days = min(days) if days and all(days) and not topics - {"lung_lesion"} else None
            case = Case(report["setting"], about, report["exam"], test, category_days)
            day = report["report_time"] and report["report_time"].date()
            stated = self.intervals.first([*timed[sentence], *AFTER_IN.findall(text)]) or (
                day and until_date(text, day)
            )
            follow_up_test, test_rule = self.rules.test_for(case)
            interval, time_rule = self.rules.interval_for(case, stated)
            rule = f"{test_rule}; {time_rule}"
            rows.append(
                Template(
                    reason, test, timeframe, follow_up_test, day, interval, bool(stated or case.category_days), rule
                )
            )
        return rows

    def channels(self, features: Features, which: np.ndarray, rows: list[Template]) -> dict[str, Channel]:
        timeframes = [f"{row.is_interval_stated} {row.interval.days.bit_length()}" for row in rows]
        return features.of_templates(which, [row.follow_up_test or "" for row in rows], timeframes)
