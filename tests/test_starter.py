from collections import Counter

import pytest

from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.recommendations import CRITICALITIES, ENTITY_TYPES
from radevents.extractors.sections import CATEGORIES
from radevents.text.markup import parse_markup, read_markup
from radevents.vocabulary import allowed_codes

REPORTS = read_markup(EXTRACTORS["recommendations"].starter_files())


def test_every_label_is_known_and_in_its_place():
    for report in REPORTS:
        advice = [s for s in report.sentences if s.label in CRITICALITIES]
        assert report.modality in allowed_codes("modality"), report.origin
        assert report.setting in ("", *allowed_codes("setting")), report.origin
        assert report.sections[0].start == 0, report.origin
        assert {s.label for s in report.sections} <= set(CATEGORIES), report.origin
        assert {s.label for s in report.sentences} <= {*CRITICALITIES, "near_miss", "no_follow_up"}, report.origin
        for entity in report.entities:
            assert entity.label in ENTITY_TYPES, report.origin
            assert any(s.start <= entity.start and entity.end <= s.end for s in advice), report.origin


def test_the_corpus_is_large_and_varied():
    distinct = Counter(label for label, _ in {(s.label, r.text[s.start : s.end]) for r in REPORTS for s in r.sentences})
    assert len(read_markup(EXTRACTORS["sections"].starter_files())) >= 200
    assert distinct["near_miss"] >= 800
    assert sum(distinct[label] for label in CRITICALITIES) >= 800


@pytest.mark.parametrize(
    "source", ["=== CT\ntext", "===|||\n[CT|Test is due", "===|||\ntext</>", "===|||\n<important>Do CT."]
)
def test_broken_markup_is_refused_with_its_line(source):
    with pytest.raises(UsageError, match="markup:1"):
        parse_markup(source)
