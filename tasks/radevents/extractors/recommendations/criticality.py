"""What the criticality classifier sees: the advice, the sentence before it, and what is known of the order."""

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.recommendations.cues import pairs
from radevents.extractors.recommendations.features import STEM_LENGTH, Features
from radevents.extractors.recommendations.templates import Template
from radevents.learn.classifier import Channel
from radevents.text.tokens import Tokens

LONGEST_ORDER = 500  # characters


def criticality_channels(features: Features, which: np.ndarray, templates: list[Template]) -> dict[str, Channel]:
    """For some sentences, each with its template."""
    tokens, names = features.tokens, features.lexicon.names
    advice, before = features.sentences.take(which), features.before(which)
    both = Ranges(np.where(before.firsts < before.ends, before.firsts, advice.firsts), advice.ends)
    used, reports = np.unique(tokens.doc_index[advice.firsts], return_inverse=True)
    context = features.batch.reports.select(["setting", "modality", "diagnosis"]).take(used)
    orders = Tokens(_reasons_for_exams(features, used, context["diagnosis"].to_pylist()))
    stems, order_stems = tokens.stems(STEM_LENGTH), orders.stems(STEM_LENGTH)
    long_stems = [
        {stem for word in orders.ids[first:end].tolist() if len(stem := order_stems[word]) == STEM_LENGTH}
        for first, end in zip(orders.bounds[:-1], orders.bounds[1:], strict=True)
    ]
    shared = [
        ["shared"] * any(stems[word] in long_stems[report] for word in tokens.ids[first:end].tolist())
        for report, first, end in zip(reports, *both, strict=True)
    ]
    tests = Tokens([template.follow_up_test or "" for template in templates])
    return {
        "words": Channel(tokens.ids, tokens.forms, *advice, longest=2, weight=0.5),
        "cues": Channel(features.cue_starts, names, *advice, longest=2),
        "cue_pairs": features.cue_sets(both, pairs, weight=0.4),
        "stems_around": Channel(tokens.ids, stems, *both, weight=0.6),
        "cues_around": Channel(features.cue_starts, names, *both),
        "diagnosis": Channel(orders.ids, order_stems, orders.bounds[:-1], orders.bounds[1:], weight=0.3).take(reports),
        "diagnosis_shared": Channel.of_lists(shared),
        "test": Channel(tests.ids, tests.forms, tests.bounds[:-1], tests.bounds[1:], weight=0.5),
        "timeframe": Channel.of_lists(
            [f"{t.rule.endswith('stated_time')} {t.interval.days.bit_length()}"] for t in templates
        ),
        **{
            column: Channel.of_lists(([value or ""] for value in context[column].to_pylist()), weight=0.3).take(reports)
            for column in ("setting", "modality")
        },
    }


def _reasons_for_exams(features: Features, reports: np.ndarray, diagnoses: list[str | None]) -> list[str]:
    """The order's diagnosis. Where the extract has none, the report's own indication stands in."""
    doc_index = features.tokens.doc_index[features.sentences.firsts]
    is_asked = features.is_in(np.arange(len(doc_index)), "indication", "history") & np.isin(doc_index, reports)
    stated: dict[int, str] = {}
    texts = features.tokens.quote(*features.sentences.take(is_asked))
    for report, text in zip(doc_index[is_asked].tolist(), texts, strict=True):
        stated[report] = f"{stated.get(report, '')} {text}"[:LONGEST_ORDER]
    return [
        (given or stated.get(report, ""))[:LONGEST_ORDER]
        for given, report in zip(diagnoses, reports.tolist(), strict=True)
    ]
