"""Find each time that a report documents that a person was told, by the rules of communications.toml."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from radevents.extractors.critical.call_times import clock_in, time_of_call
from radevents.extractors.critical.people import People, Person
from radevents.extractors.critical.policy import CommunicationRules
from radevents.extractors.critical.reports import Reports
from radevents.extractors.rows import CACHED
from radevents.extractors.sections import REFERENCE
from radevents.text.patterns import NamedPatterns

SENTENCES_AHEAD = 3  # that may add to a call, or say that it failed
LONGEST_DETAIL = 60  # characters
NEXT_DEED = re.compile(r",|\band\b", re.I)


@dataclass(slots=True)
class Communication:
    """One contact with one person or team."""

    report: int
    sentence: int
    told_by: str | None
    told_to: str | None
    is_to_patient: bool
    told_time: datetime | None
    method: str | None
    is_acknowledged: bool


class Contact(NamedTuple):
    """What one clause says of a contact, by its words alone."""

    told_by: Person | None
    told_to: Person | None
    may_yet_fail: bool  # a call was made, and nothing shows that it was answered
    refers_back: bool  # whoever was told is named before the clause
    needs_recipient: bool  # it names neither a time nor what was told


class Communications:
    """The rules of communications.toml, ready to apply."""

    def __init__(self, rules: CommunicationRules) -> None:
        self.rules, self.people = rules, People(rules.people)
        self.clause_ends = re.compile(rf";|\n(?=\d\d?:\d\d)|{rules.clause_ends.pattern}", re.I)
        self.methods, remembered = NamedPatterns(rules.methods), lru_cache(CACHED)
        self._clauses, self._contact = remembered(self._read_clauses), remembered(self._read_contact)
        self._manner = remembered(self._read_manner)

    def find(self, reports: Reports) -> Iterator[list[Communication]]:
        """Those of each report that has any."""
        batch = reports.batch
        has_cue = batch.sentences_with(batch.tokens.among(self.rules.cues))
        needs_clock = reports.is_order | batch.has_role(REFERENCE)  # a time shows that it is no mere history or rule
        is_answered_no = batch.coded(reports.sentences, "answer").among(("no", "empty"))
        cued = np.flatnonzero(has_cue & reports.is_radiology & ~is_answered_no).tolist()
        for report, sentences in groupby(cued, reports.report_of.item):
            contacts: list[Communication] = []
            for sentence in sentences:
                clauses = self._clauses(text := reports.text(sentence))
                if clauses and (not needs_clock[sentence] or (clock_in(text) and self.people.named_in(text))):
                    for contact in self._in_sentence(reports, report, sentence, clauses):
                        _add(contacts, contact)
            if contacts:
                yield contacts

    def _read_clauses(self, text: str) -> list[str]:
        """No clauses for a sentence with no verb of telling."""
        rules = self.rules
        has_verb = rules.told.search(text) or rules.dialled.search(text) or rules.acknowledged.search(text)
        return self.clause_ends.split(text) if has_verb else []

    def _in_sentence(self, reports: Reports, report: int, sentence: int, clauses: list[str]) -> Iterator[Communication]:
        for number, clause in enumerate(clauses):
            if not (contact := self._contact(clause)):
                continue
            ahead = list(map(reports.text, reports.following(report, sentence, SENTENCES_AHEAD)))
            if contact.may_yet_fail and self._fails([*clauses[number + 1 :], *ahead]):
                continue
            told_by, told_to, text = contact.told_by, contact.told_to, reports.text(sentence)
            if contact.refers_back:
                told_to = self._named_earlier(
                    clauses[:number] or map(reports.text, reports.preceding(report, sentence))
                )
            if contact.needs_recipient and not told_to:
                continue
            details = " ".join([clause, *self._details(ahead)])
            is_addendum = reports.section_of(sentence) == "addendum"
            is_author = not told_by and self.rules.people.author.search(text)
            yield Communication(
                report,
                sentence,
                reports.cell(report, "radiologist") if is_author else told_by and told_by.words,
                told_to and told_to.words,
                bool(told_to and told_to.is_patient),
                time_of_call(f"{details} {text}", reports.cell(report, "report_time"), is_addendum),
                *self._manner(details),
            )

    def _read_contact(self, clause: str) -> Contact | None:
        rules, (verb, may_yet_fail) = self.rules, self._verb(clause)
        if not verb:
            return None
        is_answer = bool(rules.acknowledged.fullmatch(verb[0]))
        told_by, told_to = self.people.around(clause, verb, is_answer)
        if told_to:
            return Contact(told_by, told_to, may_yet_fail, refers_back=False, needs_recipient=False)
        refers_back = is_answer or bool(rules.people.pronouns.match(clause[verb.end() :].lstrip()))
        is_of_result = rules.result.search(clause) and not rules.needs_recipient.match(verb[0])
        return Contact(told_by, None, may_yet_fail, refers_back, not (is_of_result or clock_in(clause)))

    def _read_manner(self, text: str) -> tuple[str | None, bool]:
        """The method, and whether it was acknowledged."""
        return next(iter(self.methods.names_in(text)), None), self._is_acknowledged(text)

    def _named_earlier(self, texts: Iterable[str]) -> Person | None:
        """As in "Dr Ames was paged. She called back"."""
        return next(iter(self.people.named_in(" ".join(texts))), None)

    def _verb(self, clause: str) -> tuple[re.Match[str] | None, bool]:
        """The words that say that someone was told, unless the clause takes them back, and whether later words may."""
        rules, start = self.rules, 0
        # In "no answer at the office, reached on her mobile" only what follows the last failure counts.
        if failures := list(rules.failed.finditer(clause)):
            resumes = NEXT_DEED.search(clause, failures[-1].end())
            start = resumes.end() if resumes else len(clause)
            earlier = NEXT_DEED.split(clause[: failures[0].start()])[:-1]
            if not resumes and earlier and rules.told.search(earlier[0]) and not rules.dialled.search(earlier[0]):
                return self._verb(earlier[0])[0], False  # "discussed with the nurse, and a message left for Dr Ames"
        rest = clause[start:]
        is_answered = self._is_acknowledged(rest)
        verb = rules.told.search(clause, start) or rules.dialled.search(clause, start)
        verb = verb or (rules.acknowledged.search(clause, start) if is_answered else None)
        if not verb:
            return None, False
        # What the recipient will do next is neither what the talk was of, nor a promise to call.
        sequel, plan = rules.sequel.search(clause, verb.end()), rules.plan.search(clause, verb.end())
        if rules.other_subject.search(clause[: plan.start() if plan else None]) and not rules.result.search(clause):
            return None, False
        deed = clause[start : sequel.start() if sequel else len(clause)]
        if rules.not_done.search(deed) or (
            rules.one_way.search(rest) and not is_answered and not rules.spoken.search(deed)
        ):
            return None, False
        return verb, bool(rules.dialled.match(verb[0])) and not is_answered

    def _fails(self, later: Sequence[str]) -> bool:
        """Whether the next thing said of a call is that it failed."""
        for text in later:
            if self.rules.dialled.search(text):
                return False
            if self.rules.failed.search(text) and self.rules.failed_call.search(text):
                return True
            if self.rules.told.search(text):
                return False
        return False

    def _is_acknowledged(self, text: str) -> bool:
        answers = self.rules.acknowledged.finditer(text)
        marked = (
            f"{text[max(0, one.start() - 30) : one.start()]}@{text[one.end() : one.end() + 30]}" for one in answers
        )
        return any(not self.rules.not_acknowledged.search(words) for words in marked)

    def _details(self, ahead: Sequence[str]) -> Iterator[str]:
        """The short sentences and fields that follow a call and only add to it, such as "Time: 14:05"."""
        rules = self.rules
        for text in ahead:
            is_detail = len(text) <= LONGEST_DETAIL and (rules.detail.match(text) or self._is_acknowledged(text))
            if not is_detail or rules.told.search(text) or rules.failed.search(text):
                return
            yield text


def _add(contacts: list[Communication], new: Communication) -> None:
    """A second clause about the same contact, such as its read-back, only adds to it."""
    last = contacts[-1] if contacts and new.sentence - contacts[-1].sentence <= SENTENCES_AHEAD else None
    if not last or (last.told_to and new.told_to and new.told_to != last.told_to):
        contacts.append(new)
        return
    for name in ("told_by", "told_to", "told_time", "method", "is_acknowledged"):
        setattr(last, name, getattr(last, name) or getattr(new, name))
