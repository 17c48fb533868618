"""A pattern that is gated by its clues gives the answers of its regular expression."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radevents.extractors import EXTRACTORS
from radevents.text import patterns
from radevents.text.clues import clues_of
from radevents.text.patterns import NamedPatterns, compile_pattern

ATOMS = [*"ab1 _é@-", "abba", "B", r"\w", r"\W", r"\d", r"\s", ".", "[ab]", "[^a]", r"[\d-]", "[0-9]", "[a-b]"]
EDGES = [r"\b", r"\B", "^", "$", r"(?<!\w)", r"(?!\w)", "(?<=a)", "(?!b)", "(?=a)"]
SOURCES = st.recursive(
    st.sampled_from(ATOMS + EDGES),
    lambda parts: st.one_of(
        st.lists(parts, min_size=2, max_size=4).map("".join),
        st.lists(parts, min_size=2, max_size=3).map(lambda listed: f"(?:{'|'.join(listed)})"),
        st.tuples(parts, st.sampled_from(["?", "*", "+", "{2}", "{0,2}", "+?"])).map("(?:{0[0]}){0[1]}".format),
    ),
    max_leaves=8,
)
TEXTS = st.lists(st.lists(st.sampled_from([*"abAB1 _é@-\n", "abba"]), max_size=8).map("".join), min_size=5, max_size=10)


@pytest.mark.parametrize(
    ("source", "clues"),
    [
        (r"\bno (?:new|acute) \w+|heal(?:ed|ing)", {" no new ", " no acute ", "healed", "healing"}),
        (r"(?<!\w)(?:\w+centesis|x-?\s?rays?)(?!\w)", {"centesis ", " xray ", " xrays ", " x ray ", " x rays "}),
        (r"\d+|;", {" "}),
    ],
)
def test_clues(source, clues):
    assert clues_of(re.compile(source)) == clues


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(SOURCES, min_size=3, max_size=5), TEXTS, st.integers(0, 3), st.integers(3, 12))
def test_no_match_is_lost(sources, texts, start, end):
    for pattern in [compile_pattern(source, re.I) for source in sources]:
        for text in texts:
            spans = [match.span() for match in pattern.regex.finditer(text, start, end)]
            assert [match.span() for match in pattern.finditer(text, start, end)] == spans
            assert bool(pattern.search(text, start, end)) == bool(spans)
            assert pattern.split(text) == pattern.regex.split(text)
            assert pattern.sub(";", text) == pattern.regex.sub(";", text)


def test_a_text_with_no_clue_is_not_searched():
    pattern = compile_pattern(r"\bfree\s+(?:air|gas)\b", re.I)
    assert [pattern.may_match(text) for text in ("FREE \n gas.", "Free fluid and air", "")] == [True, False, False]


@given(st.lists(st.sampled_from(["pet", "ct", "guided", "biopsy", "or"]), max_size=8).map(" ".join))
def test_named_patterns_match_as_one_alternation_does(text):
    sources = {"biopsy": r"(?:\w+ guided )?biopsy", "pet": "pet(?: ct)?", "ct": "ct|pet"}
    named = NamedPatterns({name: compile_pattern(source) for name, source in sources.items()})
    whole = re.compile("|".join(f"(?P<{name}>{source})" for name, source in sources.items()))
    assert [(name, m.span()) for name, m in named.find(text)] == [(m.lastgroup, m.span()) for m in whole.finditer(text)]


def test_no_rule_of_the_data_files_loses_a_match():
    for extractor in EXTRACTORS.values():
        for name, read in extractor.replaceable.items():
            read(extractor.folder / f"{name}.toml")
    cases = (Path(__file__).with_name(name).read_text() for name in ("critical_cases.txt", "step_stories.txt"))
    lines = [line for text in cases for line in text.splitlines()][::2]
    rules = [pattern for pattern in patterns._COMPILED.values() if pattern.pattern.startswith(r"(?<!\w)(?:")]
    matches = [(rule, line) for line in lines for rule in rules if rule.regex.search(line)]
    assert len({rule for rule, _ in matches}) > 150
    assert [(rule.pattern, line) for rule, line in matches if not rule.search(line)] == []
