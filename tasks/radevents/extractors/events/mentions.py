"""What the certainty model sees of a mention: the cues on each side of it, its place in the tree, and its layout."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np

from radevents.extractors.batch import Ranges
from radevents.extractors.events.analysis import Analysis
from radevents.extractors.events.attributes import is_alternative
from radevents.extractors.events.changes import CHANGE_OF_COS, NEW, RESOLVED
from radevents.extractors.events.context import BIT, Context
from radevents.extractors.events.scopes import CERTAINTY, Scopes
from radevents.extractors.events.tuples import ATTR
from radevents.learn.classifier import Channel
from radevents.learn.ranges import group_bounds
from radevents.text.trees import COORDINATIONS

# Each template is one feature, made of the traits that it names. Scopes.around explains "l." and "r.".
CERTAINTY_TEMPLATES = (
    *("l.cue", "l.cue l.links", "l.cue l.distance", "l.cue l.cue_2", "l.cue l.cue_2 l.distance", "l.cue l.near"),
    *("l.near l.near_2 l.near_3", "l.near r.near", "l.cue r.near", "l.cue l.near r.near"),
    *("r.cue", "r.cue r.links", "r.cue r.distance", "r.cue r.cue_2", "r.near r.near_2 r.near_3"),
    *("l.cue r.cue", "l.cue r.links", "l.cue r.near r.near_2", "r.cue r.links r.distance r.is_last"),
    *("l.cue l.links_end", "l.cue l.links_end l.has_comma", "r.cue r.links_end", "inside"),
    *("l.cue l.has_verb", "l.cue l.has_comma l.has_or", "l.cue l.has_and", "l.cue l.has_with", "l.cue l.has_the"),
    *("l.cue l.has_comma r.has_or", "l.has_or r.has_or l.cue", "r.cue r.has_comma", "r.cue r.has_verb r.has_with"),
    # Of the tree.
    *("negation", "negation change", "negation l.cue", "negation r.cue", "negation l.cue l.has_the"),
    *("dhead", "dhead coordinator", "dhead negation", "dhead l.cue", "dhead r.cue", "coordinator negation"),
    *("change", "change l.cue", "change r.cue", "is_alternative", "coordinator"),
    *("l.cue attrs_since_cue", "r.cue attrs_until_cue", "l.cue attrs_since_cue coordinator", "l.cue coordinator"),
    *("is_aside r.cue r.is_last", "l.cue dhead negation attrs_since_cue"),
)
TIME_AND_PERSON_TEMPLATES = (
    *("l.time l.time_links", "l.time l.time_2", "l.time l.time_links_end", "l.time l.time_has_verb"),
    *("l.time l.time_has_verb l.time_has_comma", "l.time l.near", "l.time r.time", "inside.time"),
    *("l.person", "l.person l.person_links_end", "l.person l.time", "r.person r.person_links"),
    *("r.time", "r.time r.time_links_end", "r.near"),
)
SHARED_TEMPLATES = (
    *("l.time", "l.time l.cue", "r.time r.time_links", "l.near l.near_2", "r.near r.near_2", "r.cue r.is_last"),
    "layout",
)
TEMPLATES = {"certainty": CERTAINTY_TEMPLATES, "time": TIME_AND_PERSON_TEMPLATES, "shared": SHARED_TEMPLATES}
TREE_TRAITS = (
    *("negation", "change", "has_not_resolved", "dhead", "coordinator"),
    *("is_alternative", "is_aside", "attrs_since_cue", "attrs_until_cue"),
)
PAST_CUES = ("history", "history_list", "status_post", "ago")
PREFERRED, PASSED_OVER = len(COORDINATIONS) + 1, len(COORDINATIONS) + 2  # as coordinators, in "X rather than Y"
NO_TREE = -1
WINDOW = 3  # words on each side


class Mentions:
    """Some spans, with `traits` for the classifiers and `conditions` for the named rules."""

    def __init__(self, scopes: Scopes, context: Context, spans: Ranges) -> None:
        self.scopes, self.context, self.spans = scopes, context, spans
        self.traits = scopes.around(spans) | dict.fromkeys(TREE_TRAITS, np.full(len(spans.firsts), NO_TREE))
        self._next_word_ends = np.minimum(spans.ends + 1, np.maximum(self.traits["r.limit"], spans.ends))
        self.layout = context.bits_at(self.traits["sentence"], spans)
        self.traits["layout"] = self.layout & ~BIT["under_findings"]  # the starter sentences stand in no section

    @classmethod
    def in_trees(
        cls, scopes: Scopes, context: Context, analysis: Analysis, changes: np.ndarray, spans: Ranges | None = None
    ) -> Self:
        """One for each row of the events table. Given spans, each is described as the row that it touches, if any."""
        events = analysis.parts[0]
        subjects = analysis.forest.spans.take(analysis.subjects[events])
        rows = np.arange(len(events))
        if spans is not None:
            rows = analysis.rows_at(spans)
            # A span with a cue of its own, as in "the wound is dry with no drainage", is a statement and no event.
            is_wider = spans.firsts < np.append(analysis.parts[1].firsts, 0)[rows]
            rows[is_wider & (scopes.cue_inside(spans) > 0)] = -1
            subjects = Ranges(
                *(np.where(rows < 0, b, np.append(a, 0)[rows]) for a, b in zip(subjects, spans, strict=True))
            )
        mentions, in_tree = cls(scopes, context, subjects), np.flatnonzero(rows >= 0)
        for name, values in mentions._tree_traits(analysis, changes, in_tree, events[rows[in_tree]]).items():
            mentions.traits[name] = np.full(len(rows), NO_TREE)
            mentions.traits[name][in_tree] = values
        return mentions

    def _tree_traits(
        self, analysis: Analysis, changes: np.ndarray, which: np.ndarray, events: np.ndarray
    ) -> Mapping[str, np.ndarray]:
        tuples, classes = analysis.tuples, self.scopes.classes
        certainty_cues = np.where(self.scopes.cues.roles[classes] == CERTAINTY, classes, 0)
        cue_in = np.append(analysis.over_entities(np.maximum, certainty_cues) + 1, 0)
        is_negated = (tuples.negations >= 0) | tuples.is_denied[analysis.subjects]
        negation = np.where(tuples.cos_negations >= 0, 2, is_negated)[events]
        coordinator = np.append(analysis.coordination, 0)[tuples.coordinators[events]]
        prefers = analysis.tokens.among(analysis.features.lexicons.source["preferences"]["words"].split())
        is_preference = np.append(analysis.over_entities(np.maximum, prefers), False)[tuples.coordinators]
        sides = np.where(tuples.anchors < tuples.coordinators, PREFERRED, PASSED_OVER)
        coordinator = np.where(is_preference[events], sides[events], coordinator)
        is_slashed = np.bincount(analysis.parts[0], minlength=len(tuples.anchors))[events] > 1
        attrs, (firsts, ends) = analysis.forest.spans.firsts[analysis.forest.types == ATTR], self.spans.take(which)
        attrs_before = group_bounds(attrs, len(analysis.tokens))
        cue_before, cue_after = self.traits["l.place"][which], self.traits["r.place"][which]

        def attrs_between(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
            return (attrs_before[stops] - attrs_before[starts]).clip(0, 2)

        # As the nodule is in "nodule growth", "nodule calcification" and "calcification in the nodule".
        is_after_attr = attrs_between(self.traits["l.limit"][which], firsts) > 0
        is_aside = (changes[events] > NEW) | (attrs_between(ends, self._next_word_ends[which]) > 0)
        is_aside |= is_after_attr & self.scopes.cues.among(self.traits["l.near"][which], ["place", "the"])
        return {
            "is_aside": is_aside,
            "negation": negation,
            "change": changes[events],
            "has_not_resolved": (CHANGE_OF_COS[analysis.changes[tuples.cos]] == RESOLVED)[events] & (negation == 2),
            "dhead": cue_in[tuples.dheads[events]],
            "coordinator": coordinator,
            "is_alternative": np.where(is_alternative(coordinator) & (negation == 0), 1, 2 * is_slashed),
            "attrs_since_cue": attrs_between(np.where(cue_before < 0, firsts, cue_before), firsts),
            "attrs_until_cue": attrs_between(ends, np.maximum(cue_after, 0)),
        }

    def follows(self, role: str, *classes: str) -> np.ndarray:
        """For each mention, whether the nearest cue of "time" or of "person" before it is of one of these classes."""
        return self.scopes.cues.among(self.traits[f"l.{role}"], classes)

    @cached_property
    def conditions(self) -> dict[str, np.ndarray]:
        """For each condition that rules.toml can name, the mentions that it holds of."""
        return {
            **Context.conditions(self.layout),
            "has_resolved": self.traits["change"] == RESOLVED,
            "has_not_resolved": self.traits["has_not_resolved"] == 1,
            "is_alternative": self.traits["is_alternative"] > 0,
            "is_aside": self.traits["is_aside"] == 1,
            "is_looked_for": self.follows("time", "if", "looking_for", "to_exclude"),
            "measures_zero": self._measures_zero(),
            "is_acted_on": self._is_acted_on(),
            "follows_the": self.traits["l.has_the"],
            "says_now": self.follows("time", "now", "known"),
            "says_past": self.scopes.holds(PAST_CUES, self.traits["l.limit"], self._next_word_ends)
            | self.follows("time", "earlier", "after") & ~self.traits["l.time_has_verb"]
            | self.scopes.holds(["ago"], self.spans.ends, self.traits["r.limit"]),
            "says_history": self.scopes.holds(["history", "history_list"], self.traits["l.limit"], self.spans.ends),
            "leaves_a_mark": self._leaves_a_mark(),
            "names_relative": self.follows("person", "relative"),
            "names_patient": self.follows("person", "patient"),
        }

    def _is_acted_on(self) -> np.ndarray:
        """True of the first finding after "not reach", and not of one that "and", "or" or a comma parts from it."""
        traits, tokens = self.traits, self.scopes.tokens
        is_acting = np.append(tokens.among(self.scopes.cues.acting), False)[traits["l.place"] + 1]
        is_parted = traits["l.has_or"] | traits["l.has_and"] | traits["l.has_comma"]
        return self.scopes.cues.among(traits["l.cue"], ["not"]) & is_acting & ~is_parted

    def _measures_zero(self) -> np.ndarray:
        """True of "Shift: 0 mm", and not of "Distance to tumor: 0 mm"."""
        traits, among = self.traits, self.scopes.cues.among
        is_its_value = among(traits["r.cue"], ["zero"]) & (traits["r.distance"] == 0) & traits["r.is_last"]
        return is_its_value & (traits["l.links"] & self.scopes.cues.link_bits["place"] == 0)

    def _leaves_a_mark(self) -> np.ndarray:
        """By the mention's last word or the one before it, as in "granulomatous disease"."""
        is_lasting, last = self.scopes.tokens.among(self.scopes.cues.lasting), self.spans.ends - 1
        return is_lasting[last] | is_lasting[np.maximum(last - 1, self.traits["l.limit"]).clip(max=last)]

    def channels(self, with_trees: bool = True) -> dict[str, Channel]:
        """The classifiers' features. Training also takes them without trees, so that a wrong tree is not fatal."""
        traits, (firsts, ends) = self.traits, self.spans
        if not with_trees:
            traits = traits | dict.fromkeys(TREE_TRAITS, np.full(len(firsts), NO_TREE))
        words = self.scopes.tokens.ids, self.scopes.tokens.forms
        start, end, cue = traits["l.limit"], traits["r.limit"], np.maximum(traits["l.place"], 0)
        # With the word after it, since "not reach" leaves a finding present and "not show" does not.
        cue_end = np.where(traits["l.place"] >= 0, np.minimum(cue + self.scopes.lengths[cue] + 1, firsts), cue)
        return {
            **{
                name: Channel.of_templates(traits, templates)._replace(weight=2.5 if name == "time" else 1.5)
                for name, templates in TEMPLATES.items()
            },
            "left": Channel(*words, np.maximum(firsts - WINDOW, start), np.maximum(firsts, start), 2, 0.6),
            "right": Channel(*words, ends, np.maximum(ends, np.minimum(ends + WINDOW, end)), 2, 0.6),
            "mention": Channel(*words, firsts, ends, weight=0.3),
            "cue": Channel(*words, cue, cue_end, 2, 0.6),
        }
