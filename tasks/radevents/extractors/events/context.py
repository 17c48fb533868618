"""What a report's layout says of a sentence: the header above it, the lead-in of its list, and a field's answer."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc

from radevents.extractors.batch import Batch, Ranges
from radevents.extractors.events.lexicons import Lexicons
from radevents.extractors.events.rules import LAYOUT_CONDITIONS
from radevents.extractors.sections import BOILERPLATE, HEADING, LEAD_IN, TABLE_HEADER
from radevents.learn.ranges import group_index, spread
from radevents.text.tokens import Gap, Tokens

BIT = {name: 1 << n for n, name in enumerate(LAYOUT_CONDITIONS)}
ANSWERS = {"yes": "answered_yes", "no": "answered_no", "uncertain": "answered_uncertain"}
ANSWERED = sum(BIT[name] for name in ANSWERS.values())


class Context(NamedTuple):
    """For each sentence."""

    bits: np.ndarray  # a BIT for each condition that holds
    value_firsts: np.ndarray  # the token at which a field's value starts, since its answer is of what stands before

    @classmethod
    def plain(cls, sentences: int) -> Self:
        """Of sentences that stand by themselves."""
        return cls(np.zeros(sentences, np.int64), np.zeros(sentences, np.int64))

    @classmethod
    def read(cls, batch: Batch, lexicons: Lexicons) -> Self:
        """Of all the batch's sentences."""
        sentences, firsts = batch.tables["sentences"], batch.sentences.firsts
        bits = _under_headers(batch, lexicons.source["headings"]) | _under_lead_ins(batch, lexicons)
        for answer, name in ANSWERS.items():
            bits |= BIT[name] * batch.coded(sentences, "answer").among([answer])
        is_radiology = batch.reports_where("report_type", "radiology")[batch.report_of_sentence]
        is_seen = batch.in_sections("findings", "impression")
        bits |= BIT["under_findings"] * (is_radiology & is_seen)
        # A checkbox's answer is of all its words.
        value_starts = pc.coalesce(sentences["value_start"], sentences["end_char"]).to_numpy()
        value_firsts, fields = np.zeros(len(firsts), np.int64), np.flatnonzero(bits & ANSWERED)
        value_firsts[fields] = batch.tokens.covering(
            batch.tokens.doc_index[firsts[fields]], *[value_starts[fields]] * 2
        )[0]
        return cls(bits, value_firsts)

    def take(self, sentences: np.ndarray) -> "Context":
        """Of some of the sentences."""
        return Context(self.bits[sentences], self.value_firsts[sentences])

    def bits_at(self, sentences: np.ndarray, mentions: Ranges) -> np.ndarray:
        """For mentions in these sentences, the bits that hold of them."""
        bits, value_firsts = (np.append(column, 0)[sentences] for column in self)
        return np.where(mentions.firsts < value_firsts, bits, bits & ~ANSWERED)

    @staticmethod
    def conditions(bits: np.ndarray) -> dict[str, np.ndarray]:
        """The bits by name."""
        return {name: bits & bit > 0 for name, bit in BIT.items()}


def asserts_something(batch: Batch) -> np.ndarray:
    """For each sentence: false of reference and administrative text, of a bare heading and of an empty field."""
    is_empty = batch.coded(batch.tables["sentences"], "answer").among(["empty"])
    return ~batch.has_role(*BOILERPLATE, HEADING, TABLE_HEADER) & ~is_empty


def _under_lead_ins(batch: Batch, lexicons: Lexicons) -> np.ndarray:
    """The cues of a lead-in reach the first sentence of each item, unless it has a finding of its own for them."""
    sentences, lead_ins = batch.tables["sentences"], np.flatnonzero(batch.has_role(LEAD_IN))
    meanings = np.zeros(len(sentences), np.int64)
    if not len(lead_ins):
        return meanings
    tokens, cues = Tokens(sentences["text"].take(lead_ins).to_pylist()), lexicons.cues["en"]
    bits_of = {cue: BIT[name] for name, listed in lexicons.source["lead_ins"].items() for cue in listed.split()}
    bits = np.array([bits_of.get(name, 0) for name in cues.names])[cues.find(tokens, tokens.gaps == Gap.START)[0]]
    np.bitwise_or.at(meanings, lead_ins[tokens.doc_index], bits)
    is_finding = lexicons.classes_of(tokens) == lexicons.class_names.index("finding")
    is_generic = tokens.among(lexicons.source["lead_in_nouns"]["words"].split())
    meanings[lead_ins[tokens.doc_index[is_finding & ~is_generic]]] = 0
    numbers = sentences["sentence_no"].to_numpy()
    lead_in, item = (
        pc.coalesce(sentences[name], sentences["sentence_no"]).to_numpy() for name in ("lead_in_no", "item_no")
    )
    return meanings[np.arange(len(numbers)) - numbers + lead_in] * ((lead_in != numbers) & (item == numbers))


def _under_headers(batch: Batch, words: Mapping[str, str]) -> np.ndarray:
    sections, firsts = batch.tables["sections"], batch.sentences.firsts
    bits, is_history = np.zeros(len(firsts), np.int64), pc.equal(sections["section"], "history")
    if not pc.any(is_history).as_py() or not len(firsts):
        return bits
    histories = batch.ranges_of(sections.filter(is_history))
    first, end = np.searchsorted(firsts, histories.firsts), np.searchsorted(firsts, histories.ends)
    header_ends = np.minimum(np.append(firsts, len(batch.tokens))[first], histories.ends)
    meanings = {"past": BIT["under_history"], "family": BIT["under_history"] | BIT["under_family_history"]}
    bits_of = {word: meaning for name, meaning in meanings.items() for word in words[name].split()}
    positions, bounds = spread(histories.firsts, header_ends)
    headers = np.zeros(len(first), np.int64)
    of_words = [bits_of.get(batch.tokens.lower[word], 0) for word in batch.tokens.ids[positions].tolist()]
    np.bitwise_or.at(headers, group_index(bounds), np.array(of_words, np.int64))
    sentences, bounds = spread(first, end)
    bits[sentences] = headers[group_index(bounds)]
    return bits
