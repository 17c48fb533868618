import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import radevents


def current(*versions):
    """Each version is "status day text", with - for no updated_time."""
    parts = [version.split(" ", 2) for version in versions]
    rows = [
        {"report_id": "1", "status": s, "updated_time": None if d == "-" else f"2026-01-0{d}", "text": t}
        for s, d, t in parts
    ]
    return radevents.extract(pa.Table.from_pylist(rows))["reports"]["text"].to_pylist()


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (["final 2 New.", "final 1 Old."], ["New."]),
        (["corrected 1 New.", "final 1 Old."], ["New."]),
        (["final - Old.", "final - New.", "final - Old."], ["New."]),
        (["final 1 Old.", "corrected - New."], ["New."]),
        (["final 1 Signed.", "preliminary 2 Draft."], ["Signed."]),
        (["final 1 Text.", "withdrawn 2 "], []),
        (["withdrawn 1 ", "final 2 Again."], ["Again."]),
        (["addendum 3 Two.", "addendum 2 One.", "final 1 Text."], ["Text.\n\nOne.\n\nTwo."]),
        (["final 1 Text.", "addendum 2 Text. One.", "addendum 3 Text. One. Two."], ["Text. One. Two."]),
        (["final - Text.", "addendum - One.", "corrected - New.", "addendum - Two."], ["New.\n\nTwo."]),
        (["final 1 Text.", "addendum 2 One.", "withdrawn 3 ", "final 4 New."], ["New."]),
        (["now_final 2 ", "preliminary 1 Text."], ["Text."]),
        (["final 1 Text.", "addendum 2 One.\nText."], ["Text.\n\nOne."]),
        (["addendum 2 One.", "addendum 3 Two."], ["One.\n\nTwo."]),
        (["final 1 Text.", "addendum 2 One.", "corrected 3 New."], ["New."]),
    ],
)
def test_the_current_version(versions, expected):
    assert current(*versions) == expected


@given(
    st.lists(st.sampled_from(["preliminary", "final", "corrected", "addendum", "withdrawn"]), min_size=2, max_size=5),
    st.data(),
)
def test_order_of_arrival_and_repeats_change_nothing(statuses, data):
    versions = [f"{status} {day} Text {day}." for day, status in enumerate(statuses, 1)]
    assert current(*data.draw(st.permutations(versions + versions[:2]))) == current(*versions)
