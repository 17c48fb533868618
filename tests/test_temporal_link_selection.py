import numpy as np

from radevents.extractors.temporal import RELATIONS, link_selection
from radevents.extractors.temporal.link_selection import LONGEST_STRETCH, choose


def chosen(links, size=20):
    """From the two items, the relation and the chance of each link."""
    pairs = np.array([link[:2] for link in links], np.int64).reshape(-1, 2)
    likely = np.eye(len(RELATIONS))[[RELATIONS.index(link[2]) for link in links]]
    rows = choose(pairs, np.array([link[3] for link in links]), likely, np.array([0, size]))[0]
    return [links[row][:2] for row in rows]


def test_a_doubtful_link_is_stated_only_if_it_adds_something():
    chain = [(0, 1, "before", 0.8), (1, 2, "before", 0.9)]
    assert chosen([*chain, (0, 2, "before", 0.3), (2, 3, "before", 0.3)]) == [(1, 2), (0, 1), (2, 3)]


def test_a_chain_of_doubtful_links_is_broken():
    assert 0 < len(chosen([(n, n + 1, "before", 0.25) for n in range(19)])) < 19


def test_a_sure_link_is_kept_even_if_it_contradicts_others():
    chain = [(0, 1, "before", 0.9), (1, 2, "before", 0.8)]
    assert (0, 2) in chosen([*chain, (0, 2, "after", 0.7)])
    assert (0, 2) not in chosen([*chain, (0, 2, "after", 0.3)])


def test_links_go_on_from_one_stretch_to_the_next():
    last = LONGEST_STRETCH - 1
    assert chosen([(last, last + 1, "before", 0.3), (last, last + 2, "before", 0.1)], 200) == [(last, last + 1)]


def test_there_may_be_nothing_to_choose():
    assert chosen([]) == []


def test_a_short_text_needs_no_compiled_loop(monkeypatch):
    for name in ("_add_support", "_take_worthy"):
        monkeypatch.delattr(link_selection, name)
    assert chosen([(0, 1, "before", 0.3), (1, 2, "before", 0.1)], size=5) == [(0, 1)]
