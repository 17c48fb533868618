"""Label formats, and scores."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score

from radevents.errors import UsageError
from radevents.labels.brat import read_brat, write_brat
from radevents.labels.comparing import attachment
from radevents.labels.conll import read_conll, write_conll
from radevents.learn.scoring import Tally
from radevents.text.labels import Label, Link, Mark

TEXT = "Naïve \U0001f642 left\r\nand right effusions, unchanged.\r\n"
ANN = """T1\tLoc 8 12;14 23\tleft and right
T2\tAttr 24 33\teffusions
T7\tCos 35 44\tunchanged
T8\tFinding 8 12;24 33\tleft effusions
R1\tLocation Arg1:T2 Arg2:T1
R5\tState Arg1:T7 Arg2:T2
A1\tStable T7
A2\tSize T2 small
#1\tAnnotatorNotes T2\tSure?
"""


def test_brat_comes_out_as_it_went_in(tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXT.encode())
    (tmp_path / "a.ann").write_text(ANN)
    label, _ = read_brat(tmp_path / "a.ann")
    write_brat(tmp_path, "b", label)
    again, _ = read_brat(tmp_path / "b.ann")
    assert (again.text, again.marks, again.links, again.other_lines) == (
        TEXT,
        label.marks,
        label.links,
        label.other_lines,
    )
    assert [mark.attributes for mark in label.marks] == [(), (("Size", "small"),), (("Stable",),), ()]


@pytest.mark.parametrize(
    "line",
    [
        "T9\tAttr 23 32\teffusions",
        "T9\tAttr 90 99\tx",
        "R9\tState Arg1:T7 Arg2:T77",
        "T2\tAttr 24 33\teffusions",
        "what",
    ],
)
def test_brat_that_does_not_fit_is_refused_with_its_line(tmp_path, line):
    (tmp_path / "a.txt").write_bytes(TEXT.encode())
    (tmp_path / "a.ann").write_text(ANN + line)
    with pytest.raises(UsageError, match=r"a\.ann:10:"):
        read_brat(tmp_path / "a.ann")


@st.composite
def trees(draw):
    text, marks = draw(st.sampled_from(["", " ", "\n"])), []
    for words in draw(st.lists(st.sampled_from(["left base", "a|b=c", "é%", "x", "5 mm"]), min_size=1, max_size=6)):
        if draw(st.booleans()):
            marks.append(Mark(len(text), len(text) + len(words), "Attr", draw(st.sampled_from([(), (("Hedge",),)]))))
        text += words + draw(st.sampled_from(["", " ", "\r\n", "\t ", ". "]))
    order = draw(st.permutations(range(len(marks))))
    links = [
        Link("Value", draw(st.sampled_from(order[:n])), child)
        for n, child in enumerate(order)
        if n and draw(st.booleans())
    ]
    return Label(
        "", {"report_id": "a b", "text": text}, 0, len(text), marks=marks, links=sorted(links, key=lambda k: k.child)
    )


@given(trees())
def test_conll_loses_nothing(tmp_path_factory, label):
    path = tmp_path_factory.mktemp("conll") / "a.conll"
    write_conll(path, [("a b", label)] * 2)
    assert [found for found, _ in read_conll(path)] == [label] * 2


def test_attachment_scores():
    marks = [Mark(0, 9, "Loc"), Mark(10, 14, "Attr"), Mark(15, 18, "Cos")]
    gold = Label(
        "", {"text": "left base mass new"}, 0, 18, marks=marks, links=[Link("Location", 1, 0), Link("State", 2, 1)]
    )
    found = replace(gold, links=[Link("Location", 2, 0), Link("State", 2, 1)])
    assert attachment([gold], [found]) == {"with ROOT and DEP": (1, 0.75, 0.75), "without ROOT and DEP": (1, 0.5, 0.5)}


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), max_size=30))
def test_scores_agree_with_scikit_learn(pairs):
    pairs = [*pairs, ("a", "b"), ("b", "b"), ("c", "a")]
    tally, columns = Tally([[pair] for pair in pairs]), list(zip(*pairs, strict=True))
    for average in ("micro", "macro"):
        assert tally.f1(average) == pytest.approx(f1_score(*columns, average=average))
    assert tally.kappa() == pytest.approx(cohen_kappa_score(*columns))
    assert tally.kappa("abc") == pytest.approx(cohen_kappa_score(*columns, weights="linear"))
