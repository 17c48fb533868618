"""Find identifiers with patterns and a CRF together."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from radevents.extractors.batch import Batch
from radevents.extractors.declaration import Task
from radevents.extractors.phi.clinical_text import ClinicalText
from radevents.extractors.phi.patterns import Identifier, Patterns
from radevents.extractors.phi.people import People
from radevents.extractors.phi.words import Words, learn_ordinary_words
from radevents.extractors.training_data import EvaluationBatch, TrainingData, as_reports
from radevents.learn.tagger import Tagger, bio_tags
from radevents.text.labels import Label, Mark
from radevents.text.markup import LabelledReport, parse_markup
from radevents.text.tokens import Gap, Tokens

PROPER = ("name", "unit", "place", "organisation")
# In the letters of patterns.toml: what follows an eponym, and what goes on from a unit or a town.
EPONYM = re.compile(rb"(?:-[GFPCN])?[OBU]?E")
INTRODUCING = (b"a", b"i", b"T", b"v")  # "at", "from", a title, "paged"
# Words, years, ranges, fractions and blood pressures.
NO_DATE = re.compile(
    r"\D*|\d{1,4}(?:-\D+)?|\d{1,3}-\d{1,3}|\d{4}-\d{4}|1/[234]|\d+/(?:3[2-9]|[4-9]\d)|(?:\d{3}|[4-9]\d)/\d+|[\d.,]{1,5}"
)
SPINAL_LEVEL = re.compile(r"[CTLS]\d\d?[-/][CTLS]?\d\d?")
FRACTION = re.compile(r"\d+/\d+")
NO_CODE = re.compile(r"\d{1,2}[-/]\d{1,3}")
REST_OF_A_PLACE = re.compile(rb"(?:-?[GFPSHCUR])*u?(?:[,i]?P+|,S+|,[AWD](?=[5,.x]|$))*(?:,?5)?")


def read_starter(paths: Iterable[Path]) -> list[LabelledReport]:
    """The starter labels, in which each line is a text with its identifiers marked."""
    lines = (line for path in paths for line in path.read_text(encoding="utf-8").splitlines())
    return parse_markup("".join(f"===|||\n{line}\n" for line in lines if line and not line.startswith("#")), "phi")


def train(training: TrainingData) -> int:
    """Learn the ordinary words and train the tagger. Returns the number of labelled texts."""
    phi_files = [path for path in training.starter if path.parent.parent.name == "phi"]
    if training.starter:
        learn_ordinary_words(training.folder, (path for path in training.starter if path not in phi_files))
    labelled = [*read_starter(phi_files), *as_reports(training.weighted)]
    batch = Batch.of_labelled(labelled)
    spans, types = batch.locate([report.entities for report in labelled])
    tags = bio_tags(len(batch.tokens), zip(*spans, types, strict=True))
    columns = Words(training.folder).read(batch.tokens).columns
    Tagger.train(columns, batch.tokens.bounds, tags).save(training.folder / "phi")
    return len(labelled)


class Model:
    """Its parts are read at first use, since most who load it only want the other extractors."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self.folder = folder

    @cached_property
    def words(self) -> Words:
        """The word lists."""
        return Words(self.folder)

    @cached_property
    def patterns(self) -> Patterns:
        """The patterns of characters and of word sequences."""
        return Patterns(self.folder, self.words)

    @cached_property
    def people(self) -> People:
        """The finder of people's names."""
        return People(self.folder, self.words)

    @cached_property
    def clinical_text(self) -> ClinicalText:
        """The test for clinical wording that only looks like an identifier."""
        return ClinicalText(self.folder)

    @cached_property
    def tagger(self) -> Tagger:
        """The CRF."""
        return Tagger.load(self.folder / "phi")

    def apply(self, batch: Batch) -> dict[str, pa.Table]:
        """Nothing, since identifiers are never published."""
        return {}

    def predict(self, task: Task, items: EvaluationBatch) -> list[Label]:
        """For each item, the identifiers that start in it."""
        by_text = self.find(items.batch.tokens.texts)
        return [
            label.answered(marks=[Mark(*one) for one in by_text[owner] if label.start <= one.start < label.end])
            for label, owner in zip(items.labels, items.doc_index.tolist(), strict=True)
        ]

    def find(self, texts: Sequence[str], also: Collection[str] = ()) -> list[list[Identifier]]:
        """For each text its identifiers, in order."""
        tokens = Tokens(texts)
        by_text: list[list[Identifier]] = [[] for _ in texts]
        if not len(tokens):
            return by_text
        candidates = list(self.patterns.in_characters(tokens))
        for first, end, kind in [*self._in_tokens(tokens), *self._on_request(tokens, also)]:
            span = int(tokens.starts[first]), int(tokens.ends[end - 1])
            candidates.append((int(tokens.doc_index[first]), Identifier(*span, kind)))
        for text_no, candidate in candidates:
            if not self.clinical_text.holds(texts[text_no], candidate):
                by_text[text_no].append(candidate)
        for text_no, name in self.people.find(tokens):
            by_text[text_no].append(name)
        return [
            self.patterns.with_whole_dates(text, without_overlaps(text, spans))
            for text, spans in zip(texts, by_text, strict=True)
        ]

    def _in_tokens(self, tokens: Tokens) -> Iterator[Identifier]:
        letters, columns = self.words.read(tokens)
        line = letters.tobytes()
        line_ends = np.append(np.flatnonzero(tokens.gaps >= Gap.LINE), len(tokens))
        tagged = map(Identifier, *(column.tolist() for column in self.tagger.spans(columns, tokens.bounds)))
        believed = (one for one in map(partial(_before_label, tokens), tagged) if self._is_credible(tokens, line, one))
        for first, end, kind in [*self.patterns.in_sequences(tokens, letters), *believed]:
            limit = line_ends[np.searchsorted(line_ends, end)]
            rest = REST_OF_A_PLACE.match(line, end, limit) if kind in ("unit", "place") else None
            yield Identifier(first, rest.end() if rest else end, kind)

    def _is_credible(self, tokens: Tokens, line: bytes, candidate: Identifier) -> bool:
        first, end, kind = candidate
        written = "".join(tokens.words[n] for n in tokens.ids[first:end])
        if SPINAL_LEVEL.fullmatch(written):
            return False
        goes_on = (tokens.gaps[end : end + 1] < Gap.LINE).any()
        if goes_on and written.isdecimal() and tokens.lower[tokens.ids[end]] in self.words.lists["measures"]:
            return kind == "age" and 89 < int(written[:4]) < 125
        if kind in PROPER:
            if (goes_on and EPONYM.match(line, end)) or (kind != "unit" and line[end - 1 : end] == b"E"):
                return False
            if kind != "name" and not line[first:end].strip(b"O"):  # a title, such as an exam's
                return False
            if self._is_clinical(tokens, candidate, line[first - 1 : first] in INTRODUCING):
                return False
            # Any word has a capital at the start of a sentence.
            opens = tokens.gaps[first] == Gap.START or line[first - 2 : first] in (b"x.", b"c.")
            if goes_on and (line[first:end] == b"M" or (opens and line[first:end] in (b"C", b"O"))):
                after = tokens.words[tokens.ids[end]]
                return not after.islower() or after in self.words.lists["after_a_person"]
            return any(map(str.isalnum, written))
        if kind == "age":
            return not written.isdecimal() or 89 < int(written[:4]) < 125
        if kind == "date":
            beside = (tokens.lower[n] for n in (*tokens.ids[first - 1 : first], *tokens.ids[end : end + goes_on]))
            if FRACTION.fullmatch(written) and not self.words.lists["beside_a_fraction"].isdisjoint(beside):
                return False
            return end - first < 9 and (b"M" in line[first:end] or not NO_DATE.fullmatch(written))
        return sum(map(str.isdigit, written)) > 2 and not NO_CODE.fullmatch(written)

    def _is_clinical(self, tokens: Tokens, span: Identifier, is_introduced: bool) -> bool:
        """Whether it has only abbreviations, eponyms and ordinary words, and nothing marks it as a proper name."""
        (first, end, kind), words, lists = span, self.words, self.words.lists
        written = [tokens.words[n] for n in tokens.ids[first:end] if tokens.words[n].isalpha()]
        special = [word for word in written if word in words.abbreviations or word.lower() in lists["eponym"]]
        others = {word.lower() for word in written if word not in special}
        is_named = any(word.lower() in lists["given"] or word.lower() in lists["family"] for word in written)
        if is_named or not others <= words.ordinary or not others.isdisjoint(words.cue_of):
            return False
        has_special = any(len(word) > 1 for word in special)
        if is_introduced:
            return has_special and set(written) <= words.abbreviations
        return has_special or "".join(written).isupper() or (kind == "name" and bool(others))

    def _on_request(self, tokens: Tokens, also: Collection[str]) -> Iterator[Identifier]:
        if also:
            classes, lengths = self.words.on_request.find(tokens)
            for at in np.flatnonzero(lengths).tolist():
                if (kind := self.words.on_request.names[classes[at]]) in also:
                    yield Identifier(at, at + int(lengths[at]), kind)


def _before_label(tokens: Tokens, span: Identifier) -> Identifier:
    """Without the label of the next field on its line, which a wide gap sets apart."""
    wide = np.flatnonzero(tokens.gaps[span.start + 1 : span.end] == Gap.WIDE)
    is_label = len(wide) and span.end < len(tokens) and tokens.words[tokens.ids[span.end]] == ":"
    return span._replace(end=span.start + 1 + int(wide[-1])) if is_label else span


def without_overlaps(text: str, candidates: Sequence[Identifier]) -> list[Identifier]:
    """The earlier in the list keeps its extent, and a later one keeps whatever words are left of it."""
    if len(candidates) < 2:
        return list(candidates)
    taken, kept = bytearray(len(text)), list[Identifier]()
    for start, end, kind in candidates:
        for free in re.finditer(b"\0+", taken[start:end]):
            if words := re.compile(r"\w(?:.*\w)?", re.S).search(text, start + free.start(), start + free.end()):
                is_whole = len(free[0]) == end - start
                is_between_dates = kind == "date" and free.start() > 0 and start + free.end() < end
                if not (is_between_dates and words[0].isalpha() and words[0].islower()):
                    kept.append(Identifier(start, end, kind) if is_whole else Identifier(*words.span(), kind))
        taken[start:end] = b"\1" * (end - start)
    joined: list[Identifier] = []
    for one in sorted(kept):
        last = joined[-1] if joined else one
        between = text[last.end : one.start].removeprefix("." * text[last.end - 1].isupper())  # after an initial
        # Two pieces of one date are joined, and so masked: shifted apart, one of them would be misread.
        is_torn = one.type == last.type == "date" and between in ("", "/", ".", ", ")
        is_torn &= text[one.start : one.end].isdigit() and one.end - one.start <= 4
        if joined and (is_torn or (one.type == last.type in PROPER and not between.strip(" ,-"))):
            joined[-1] = last._replace(end=one.end)
        else:
            joined.append(one)
    return joined
