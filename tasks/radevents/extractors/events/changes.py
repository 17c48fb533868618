"""Say how each event has changed since an earlier study: what its Cos says, and then the named rules."""

from collections.abc import Sequence

import numpy as np

from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.rules import ANSWERS, Rule
from radevents.extractors.events.tuples import REF
from radevents.learn.ranges import of_previous
from radevents.text import trees

NEW, INCREASED, DECREASED, STABLE, RESOLVED = range(1, 6)  # places in ANSWERS["change"]
SAME_CHANGE = {"worsened": "increased", "improved": "decreased", "persistent": "stable"}
CHANGE_OF_COS = np.array([0, *(ANSWERS["change"].index(SAME_CHANGE.get(name, name)) for name in trees.CHANGES)])


def read_changes(analysis: Analysis, rules: Sequence[Rule]) -> np.ndarray:
    """For each event, a place in ANSWERS["change"]."""
    tokens, tuples, features = analysis.tokens, analysis.tuples, analysis.features
    is_interval = tokens.equal_to("interval")
    follows_interval = of_previous(is_interval) & ~features.breaks
    says_interval = np.append(analysis.over_entities(np.maximum, is_interval | follows_interval), False)
    levels = features.lexicons.source["levels"]["words"].split()
    is_ref = analysis.forest.types == REF
    says_again = analysis.over_entities(np.maximum, features.is_phrase("again"))
    is_bare = features.is_class("seen") | tokens.among(("[", "]"))
    conditions = {
        "only_says_seen": np.append(analysis.over_entities(np.maximum, ~is_bare) == 0, False)[tuples.cos],
        "change_is_negated": tuples.cos_negations >= 0,
        "is_level": tokens.among(levels)[analysis.heads],
        "names_earlier_study": analysis.over_events(np.maximum, is_ref) | says_interval[tuples.cos],
        "seen_again": analysis.gathered(np.maximum, says_again & is_ref),
    }
    changes = CHANGE_OF_COS[analysis.changes[tuples.cos]]
    for rule in rules:
        if rule.column == "change":
            changes[rule.applies(conditions, changes)] = rule.answer
    return changes
