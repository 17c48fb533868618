from itertools import combinations, product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from radevents.extractors.temporal import RELATIONS
from radevents.extractors.temporal.closure import LONGEST_STRETCH, close, close_links, forwards
from radevents.text.labels import Link

# Written apart from the product's own table, for the intervals a..A and b..B.
HOLDS = {
    "before": lambda a, A, b, B: b >= A,
    "after": lambda a, A, b, B: a >= B,
    "simultaneous": lambda a, A, b, B: (a, A) == (b, B),
    "begins": lambda a, A, b, B: a == b and A <= B,
    "begun_by": lambda a, A, b, B: a == b and B <= A,
    "ends": lambda a, A, b, B: A == B and a >= b,
    "ended_by": lambda a, A, b, B: A == B and b >= a,
    "during": lambda a, A, b, B: b <= a and A <= B,
    "during_inv": lambda a, A, b, B: a <= b and B <= A,
    "before_overlap": lambda a, A, b, B: a < b < A,
    "overlap_after": lambda a, A, b, B: b < a < B,
    "overlap": lambda a, A, b, B: max(a, b) < min(A, B),
}
INTERVALS = list(combinations(range(6), 2))
PAIRS = st.permutations(range(7)).map(lambda order: order[:2])
ANY_LINKS = st.lists(st.builds(lambda name, pair: Link(name, *pair), st.sampled_from(RELATIONS), PAIRS), max_size=14)


@st.composite
def true_stories(draw):
    intervals, links = draw(st.lists(st.sampled_from(INTERVALS), min_size=7, max_size=7)), []
    for a, b in draw(st.lists(PAIRS, min_size=3, max_size=14)):
        true = [name for name, holds in HOLDS.items() if holds(*intervals[a], *intervals[b])]
        links.append(Link(draw(st.sampled_from(true)), a, b))
    return intervals, links


@settings(max_examples=150)
@given(true_stories())
def test_closure_agrees_with_the_intervals_that_the_links_came_from(story):
    intervals, links = story
    inferred, contradictions = close_links(links)
    assert not contradictions
    assert all(HOLDS[k.type](*intervals[k.head], *intervals[k.child]) for k in inferred)


@given(ANY_LINKS)
def test_closure_is_idempotent(links):
    inferred, contradictions = close_links(links)
    assert close_links([*links, *inferred]) == ([], contradictions)


@given(true_stories(), st.randoms())
def test_the_order_of_consistent_links_does_not_matter(story, random):
    assert close_links(random.sample(story[1], len(story[1]))) == close_links(story[1])


@given(true_stories())
def test_denying_what_follows_is_reported_and_changes_nothing_else(story):
    inferred, _ = close_links(story[1])
    for link in inferred:
        denial = link._replace(type="after" if link.type == "before" else "before")
        assert close_links([*story[1], denial]) == ([k for k in inferred if k != link], [denial])


def test_every_triangle_is_judged_as_by_trying_all_intervals():
    true = {n: np.array([[holds(*a, *b) for b in INTERVALS] for a in INTERVALS]) for n, holds in HOLDS.items()}
    for one, other in product(RELATIONS, repeat=2):
        links, possible = [Link(one, 0, 1), Link(other, 1, 2)], true[one] @ true[other]
        certain = [Link(name, 0, 2) for name in RELATIONS if true[name][possible].all()]
        assert close_links(links) == (certain[:1], [])
        for third in RELATIONS:
            assert bool(close_links([*links, Link(third, 0, 2)])[1]) != true[third][possible].any()


def test_a_link_reads_the_same_from_its_other_end():
    assert forwards(Link("begins", 3, 1)) == Link("begun_by", 1, 3)


def test_a_very_long_document_is_closed_in_stretches():
    last = LONGEST_STRETCH
    chain = np.array([(n, n + 1, RELATIONS.index("before")) for n in (0, 1, last - 1, last, last + 1)])
    assert close(chain, np.array([0, last + 3])).inferred[:, :2].tolist() == [[0, 2], [last, last + 2]]
