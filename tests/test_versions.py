"""Which text is current, whatever a sender has sent under one id. Each case is a report in one shared batch."""

import random

import pyarrow as pa
import pytest

import radevents

ONE, TWO = "ADDENDUM (2026-01-02):\nOne.", "ADDENDUM (2026-01-03):\nTwo."
# Each version is "status day text", with - for no updated_time.
CASES = [
    (["final 2 New.", "final 1 Old."], "New."),
    (["corrected 1 New.", "final 1 Old."], "New."),
    (["final 1 Old.", "corrected - New."], "New."),
    (["final 1 Signed.", "preliminary 2 Draft."], "Signed."),
    (["final 1 Text.", "withdrawn 2 "], None),
    (["withdrawn 1 ", "final 2 Again."], "Again."),
    (["withdrawn - ", "final - Text."], None),
    (["final - Text.", "withdrawn - ", "final - Text."], "Text."),
    (["final - Text.", "withdrawn - ", "final - Text.", "withdrawn - "], None),
    (["final - Text.", "withdrawn - ", "preliminary - Draft."], None),
    (["corrected - Left.", "corrected - Right.", "corrected - Left."], "Left."),
    (["now_final 2 ", "preliminary 1 Text."], "Text."),
    # Nothing says that one is later.
    (["final - One.", "final - Two."], "One.\nTwo."),
    (["final 1 One.", "final 1 Two.", "corrected 2 New."], "New."),
    (["final - Liver:", "final - Normal.", "final - Spleen:", "final - Normal."], "Liver:\nNormal.\nSpleen:\nNormal."),
    (["final - Both lungs are clear.", "final - Two.", "final - Both lungs are clear."], "Both lungs are clear.\nTwo."),
    # Addenda.
    (["addendum 3 Two.", "addendum 2 One.", "final 1 Text."], f"Text.\n\n{ONE}\n\n{TWO}"),
    (["final 1 Text.", "addendum 2 Text. One.", "addendum 3 Text. One. Two."], f"Text.\n\n{ONE}\n\n{TWO}"),
    (["final 1 Text.", "addendum 2 One.\nText.", "addendum 3 Two.\nOne.\nText."], f"Text.\n\n{ONE}\n\n{TWO}"),
    (["final 1 Text.", "addendum 2 One.", "addendum 3 Text.\nOne.\nTwo."], f"Text.\n\n{ONE}\n\n{TWO}"),
    (["final 1 Text.", "addendum 2 One.", "addendum 3 One."], f"Text.\n\n{ONE}"),
    (["addendum 2 One.", "addendum 3 Two."], f"{ONE}\n\n{TWO}"),
    (["addendum 2 FINDINGS: Mass.\nADDENDUM: One."], "FINDINGS: Mass.\nADDENDUM: One."),
    (["final - Text.", "addendum - One."], "Text.\n\nADDENDUM:\nOne."),
    (["final 1 Mass", "addendum 2 Mass is benign."], "Mass\n\nADDENDUM (2026-01-02):\nMass is benign."),
    (["final 1 Text.", "addendum 2 One.", "corrected 3 New."], f"New.\n\n{ONE}"),
    (["final 1 Text.", "addendum 2 Text. One.", "corrected 3 New."], f"New.\n\n{ONE}"),
    (["final 1 Text.", "addendum 2 One.", "corrected 3 New. One."], "New. One."),
    (["final 1 Text.", "addendum 2 One.", "withdrawn 3 ", "final 4 New."], "New."),
    (["final 1 Text.", "corrected 2 ** Addendum **\nOne."], "Text.\n\n** Addendum **\nOne."),
    (["final - Text.", "final - ADDENDUM: One."], "Text.\n\nADDENDUM: One."),
    (["final 1 Text.", "corrected 2 ADDENDUM: One.\nText."], "Text.\n\nADDENDUM: One."),
    (
        ["final 1 Old.", "corrected 2 ADDENDUM: One.\nFINDINGS: New.\nIMPRESSION: New."],
        "ADDENDUM: One.\nFINDINGS: New.\nIMPRESSION: New.",
    ),
]  # fmt: skip


def current(histories):
    """The current text of each history of versions."""
    rows = [
        {
            "report_id": str(number),
            "status": status,
            "updated_time": None if day == "-" else f"2026-01-0{day}",
            "text": text,
        }
        for number, versions in enumerate(histories)
        for status, day, text in (version.split(" ", 2) for version in versions)
    ]
    reports = radevents.extract(pa.Table.from_pylist(rows))["reports"]
    texts = dict(zip(reports["report_id"].to_pylist(), reports["text"].to_pylist(), strict=True))
    return [texts.get(str(number)) for number in range(len(histories))]


@pytest.fixture(scope="module")
def texts():
    return current([versions for versions, _ in CASES])


@pytest.mark.parametrize("number", range(len(CASES)), ids=lambda number: " | ".join(CASES[number][0]))
def test_the_current_version(texts, number):
    assert texts[number] == CASES[number][1]


def test_rows_that_stand_alone_are_the_same_with_and_without_another_report_s_versions():
    texts = ["No effusion.", "ADDENDUM: Now 4 mm.", " \n** Addendum 2 **\nNow 5 mm. \n", "Tillägg: 4 mm.\r\n"]
    rows = [
        {"report_id": f"{status} {number}", "status": status, "updated_time": "2026-01-02", "text": text}
        for status in ("preliminary", "final", "corrected", "addendum")
        for number, text in enumerate(texts)
        if status != "addendum" or number
    ]
    versions = [{**rows[0], "report_id": "twice"}, {**rows[0], "report_id": "twice", "status": "final"}]
    alone, resolved = (radevents.extract(pa.Table.from_pylist(sent))["reports"] for sent in (rows, rows + versions))
    assert alone.to_pylist() == resolved.to_pylist()[:-1]


def test_with_times_the_order_of_arrival_and_repeats_change_nothing():
    chance, statuses = random.Random(0), ["preliminary", "final", "corrected", "addendum", "withdrawn"]
    histories = [
        [
            f"{status} {day} Text {day}."
            for day, status in enumerate(chance.choices(statuses, k=chance.randint(2, 6)), 1)
        ]
        for _ in range(300)
    ]
    shuffled = [chance.sample(versions + versions[:2], len(versions) + 2) for versions in histories]
    texts = current(histories + shuffled)
    assert texts[:300] == texts[300:]
    assert len(set(texts)) > 20
