"""In an obstetric report "at 32 weeks" is the age of the pregnancy, and counts from the age that the report states."""

import re
from collections.abc import Iterable

AT_WEEKS = re.compile(
    r"\b(?:at|around|by|after|between)\s+(?:\w+\s+)?([1-4]\d)(?:\s*(?:-|to|and)\s*([1-4]\d))?[\s-]*(?:w|/40)", re.I
)
GESTATIONAL_AGE = re.compile(
    r"(?<![\d.-])([1-4]?\d)[\s-]*(?:w(?:ee)?ks?|w|(?=\+\d))(?:[\s,+-]*(?:and\s+)?([0-6])(?!\d))?", re.I
)
NAMED_AGE = re.compile(r"\b(?:gestational age|gestation|e?ga|aua|pregnancy|fetus|foetus)\b", re.I)


def advised_age(advice: str, exam: str | None, obstetric: re.Pattern[str]) -> tuple[int, int] | None:
    """The first and the last gestational age, in days, at which the advice asks for its step."""
    if not (target := AT_WEEKS.search(advice)) or not obstetric.search((exam or advice).replace("_", " ")):
        return None
    return 7 * int(target[1]), 7 * int(target[2] or target[1])


def days_until(age: tuple[int, int], sentences: Iterable[str]) -> tuple[int, int] | None:
    """From the exam to both ends of that age. None if no sentence of the report gives today's age."""
    stated = (GESTATIONAL_AGE.search(text) for text in sorted(sentences, key=lambda text: not NAMED_AGE.search(text)))
    today = next((7 * int(one[1]) + int(one[2] or 0) for one in stated if one and 7 * int(one[1]) < age[0]), None)
    return None if today is None else (age[0] - today, age[1] - today)
