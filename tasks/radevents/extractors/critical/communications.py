"""Find each time that a report documents that a person was told, by the rules of communications.toml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import groupby

import numpy as np

from radevents.extractors.critical.mentions import Reports
from radevents.extractors.critical.policy import CommunicationRules
from radevents.extractors.sections import REFERENCE
from radevents.text.written_dates import dates_in

SENTENCES_AHEAD = 2  # that may add to a call, or say that it failed
CLOCK = re.compile(
    r"(?<![\w/:.-])(?:(?P<hour>[01]?\d|2[0-3])(?::|\.(?=\d\d\s*[ap]\.?m))(?P<minute>[0-5]\d)(?::\d\d)?"
    r"|(?P<whole_hour>1?\d)(?=\s*[ap]\.?m\b)|(?P<hhmm>(?:[01]\d|2[0-3])[0-5]\d)(?![/-]|\s*[mc]m))"
    r"(?:\s*(?P<half>[ap])\.?m\b)?(?!\d)",
    re.I,
)
YEAR_IS_MEANT = re.compile(r"(?:[a-z]{3}\.?\s+\d\d?,|\d\s+[a-z]{3,9}|\b(?:in|since))\s+$", re.I)
FIRST_PERSON = re.compile(r"\b(?:I|[Ww]e|by me|myself)\b")
TELLER_FOLLOWS = re.compile(r"\bby:?\s+(?:the\s+)?$", re.I)
IS_PASSIVE = re.compile(r"\b(?:was|were|been|is|are|made)\s+(?:\w+\s+)?$", re.I)
LATEST_CALL = timedelta(days=366)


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


class Communications:
    """The rules of communications.toml, ready to apply."""

    def __init__(self, rules: CommunicationRules) -> None:
        self.rules = rules
        word = (
            rf"(?!{rules.not_a_name.pattern}|{rules.degrees.pattern})[^\W\d_](?:\.|[^\W\d_]*(?:['-](?!s\b)[^\W\d_]+)*)"
        )
        capital, hidden = rf"(?=(?-i:[^\W\d_a-z])){word}", r"\[NAME\]|X{4}|_{2,}"
        degree = rf",?\s+{rules.degrees.pattern}"
        self.person = re.compile(
            rf"{rules.titles.pattern}\.?\s*(?:{hidden}|(?:[a-z]\.?\s+)?{word}(?:\s+{capital}){{0,2}})(?:{degree})?"
            rf"|(?<!\w)(?:{hidden}|{capital}(?:\s+{capital}){{0,2}}){degree}|\[NAME\]"
            rf"|(?P<role>{rules.roles.pattern})|(?P<patient>{rules.patient.pattern}(?!'s))",
            re.I,
        )
        self.bare_name = re.compile(rf"\s*(?:(?:to|with|by)\s+)?({capital}(?:\s+{capital}){{0,2}})", re.I)
        self.clause_ends = re.compile(rf";|\n(?=\d)|{rules.clause_ends.pattern}", re.I)

    def find(self, reports: Reports) -> Iterator[list[Communication]]:
        """Those of each report that has any."""
        batch = reports.batch
        has_cue = batch.sentences_with(batch.tokens.where(self.rules.cues.__contains__))
        needs_clock = reports.is_order | batch.has_role(REFERENCE)  # a time shows that it is no mere history or rule
        for _, sentences in groupby(np.flatnonzero(has_cue & reports.is_radiology).tolist(), reports.report_of.item):
            contacts: list[Communication] = []
            for sentence in sentences:
                text = reports.text(sentence)
                if not needs_clock[sentence] or (_clock(text) and self.person.search(text)):
                    for contact in self._in_sentence(reports, sentence, text):
                        _add(contacts, contact)
            if contacts:
                yield contacts

    def _in_sentence(self, reports: Reports, sentence: int, text: str) -> Iterator[Communication]:
        rules = self.rules
        if not any(verb.search(text) for verb in (rules.told, rules.dialled, rules.acknowledged)):
            return
        if reports.of_sentence(sentence, "answer") in ("no", "empty"):
            return
        clauses = self.clause_ends.split(text)
        ahead = [reports.text(following) for following in reports.following(sentence, SENTENCES_AHEAD)]
        for number, clause in enumerate(clauses):
            if verb := self._verb(clause, [*clauses[number + 1 :], *ahead]):
                details = " ".join([clause, *self._details(reports, sentence)])
                told_by, told_to = self._people(clause, verb)
                if not told_to and (number or rules.acknowledged.fullmatch(verb[0])):
                    # "Dr Ames was paged, and called back"
                    earlier = clauses[:number] or [reports.text(sentence - 1)] * (
                        reports.of_sentence(sentence, "sentence_no") > 0
                    )
                    told_to = self.person.search(" ".join(earlier)) if not rules.result.search(clause) else None
                name = told_to[0] if told_to else self._bare_name(clause, verb)
                is_plain_verb = (
                    verb[0].lower().startswith(("discussed", "reached", "aware", "reported", "given", "shown"))
                )
                if not name and not ((rules.result.search(clause) and not is_plain_verb) or _clock(clause)):
                    continue
                report = int(reports.report_of[sentence])
                if not told_by and FIRST_PERSON.search(text):
                    told_by = reports.cell(report, "radiologist")
                yield Communication(
                    report,
                    sentence,
                    told_by and " ".join(told_by.split()),
                    name and " ".join(name.split()),
                    bool(told_to and told_to["patient"]),
                    self._time(reports, sentence, details) or self._time(reports, sentence, text),
                    next((name for name, words in rules.methods.items() if words.search(details)), None),
                    self._is_acknowledged(details),
                )

    def _verb(self, clause: str, later: list[str]) -> re.Match[str] | None:
        """The words that say that someone was told, unless the clause or what follows takes them back."""
        rules = self.rules
        # "No answer at the office, reached on her mobile": only what follows the last failure counts.
        failure = max((one.end() for one in rules.failed.finditer(clause)), default=0)
        resumes = re.compile(r",|\band\b", re.I).search(clause, failure) if failure else None
        start = resumes.end() if resumes else failure and len(clause)
        rest = clause[start:]
        verb = rules.told.search(clause, start) or rules.dialled.search(clause, start)
        answer = rules.acknowledged.search(clause, start)
        if not (verb or answer) or rules.other_subject.search(clause):
            return None
        # What the recipient will do next is no promise to call.
        deed = re.split(r"(?i),?\s(?:who|and is|and will)\b", rest)[0]
        if rules.not_done.search(deed) or (rules.one_way.search(deed) and not self._is_acknowledged(rest)):
            is_spoken = verb and not rules.not_done.search(deed) and rules.methods["phone"].search(deed)
            return verb if is_spoken else None
        if verb and not answer and rules.dialled.match(verb[0]):
            for text in later:
                if rules.failed.search(text) and not rules.dialled.search(text):
                    return None
                if rules.told.search(text) or rules.dialled.search(text):
                    break
        return verb or (answer if self._is_acknowledged(rest) else None)

    def _is_acknowledged(self, text: str) -> bool:
        return any(
            not re.search(
                r"(?i)\b(?:no|not|without|awaiting|pending|to|must|be)\s+(?:\w+\s+)?$", text[: answer.start()]
            )
            and not re.match(
                r"(?i)\W*(?:is\s+)?(?:no\b|not\b|pending|required|requested|awaited)", text[answer.end() :]
            )
            for answer in self.rules.acknowledged.finditer(text)
        )

    def _details(self, reports: Reports, sentence: int) -> Iterator[str]:
        """The short sentences and fields that follow a call and only add to it, such as "Time: 14:05"."""
        rules = self.rules
        for following in reports.following(sentence, SENTENCES_AHEAD + 1):
            text = reports.text(following)
            is_detail = self._is_acknowledged(text) or re.match(r"(?i)(?:date|time|method|via|at\b|\d)", text)
            if not is_detail or len(text) > 60 or rules.told.search(text) or rules.failed.search(text):
                return
            yield text

    def _people(self, clause: str, verb: re.Match[str]) -> tuple[str | None, re.Match[str] | None]:
        """Who told, and who was told. A name is preferred to a role, and a clinician to the patient."""
        people = sorted(self.person.finditer(clause), key=lambda one: (bool(one["patient"]), bool(one["role"])))
        agents = [one for one in people if TELLER_FOLLOWS.search(clause, 0, one.start())]
        if self.rules.acknowledged.fullmatch(verb[0]) or verb[0].lower().endswith(" by"):
            return None, next(iter(agents or people), None)
        before = [one for one in people if one.end() <= verb.start() and one not in agents]
        after = [one for one in people if one.start() >= verb.start() and one not in agents]
        told_by = agents[0][0] if agents else None
        is_passive = IS_PASSIVE.search(clause, 0, verb.start()) or not re.match(
            r"(?i)(?!\s*(?:at|on|by|via|of|in|about)\b)\s*[a-z\[]", clause[verb.end() :]
        )
        if before and (not after or (is_passive and not verb[0].lower().endswith((" to", " with", "discussed")))):
            return told_by, before[0]
        return told_by or (before[0][0] if before and not is_passive else None), next(iter(after), None)

    def _bare_name(self, clause: str, verb: re.Match[str]) -> str | None:
        """A name with no title, which only a capital letter in a sentence of small ones shows."""
        name = None if clause.isupper() else self.bare_name.match(clause[verb.end() :].lstrip(": "))
        return name[1] if name and not name[1].isupper() else None

    def _time(self, reports: Reports, sentence: int, text: str) -> datetime | None:
        exam = reports.cell(int(reports.report_of[sentence]), "report_time")
        if not exam or not (clock := _clock(text)):
            return None
        for written, days in dates_in(text, exam.date()):
            if not written["lone_year"]:
                fitting = [day for day in days if -timedelta(days=1) <= day - exam.date() <= LATEST_CALL]
                return datetime.combine(fitting[0], clock) if fitting else None
        if reports.of_sentence(sentence, "section") == "addendum":  # which may be written days later
            return None
        told = datetime.combine(exam.date(), clock)
        return told + timedelta(days=exam - told > timedelta(hours=12))


def _clock(text: str) -> time | None:
    for written in CLOCK.finditer(text):
        digits = written["hhmm"]
        if not (digits and YEAR_IS_MEANT.search(text, 0, written.start())):
            hour = int(digits[:2] if digits else written["hour"] or written["whole_hour"])
            if written["half"] and hour <= 12:
                hour = hour % 12 + 12 * (written["half"].lower() == "p")
            return time(hour, int(digits[2:] if digits else written["minute"] or 0))
    return None


def _add(contacts: list[Communication], new: Communication) -> None:
    """A second clause about the same contact, such as its read-back, only adds to it."""
    last = contacts[-1] if contacts else None
    is_near = last and new.sentence - last.sentence <= SENTENCES_AHEAD + 1
    if not last or not is_near or (last.told_to and new.told_to and new.told_to != last.told_to):
        contacts.append(new)
        return
    for name in ("told_by", "told_to", "told_time", "method", "is_acknowledged"):
        setattr(last, name, getattr(last, name) or getattr(new, name))
