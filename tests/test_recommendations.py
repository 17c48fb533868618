import tracemalloc
from datetime import date

import pyarrow as pa
import pytest

import radevents
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.recommendations.intervals import IntervalReader
from radevents.extractors.recommendations.rules import read_rules
from radevents.text.lexicon import read_toml

FOLDER = EXTRACTORS["recommendations"].folder
KEPT_POOLS = []  # a pool must outlive whatever was allocated from it


def advice(text, **columns):
    return radevents.extract(pa.Table.from_pylist([{"report_id": "1", "text": text, **columns}]))[
        "recommendations"
    ].to_pylist()


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Suggest a repeat chest CT in 6 months.", 1),
        ("MRI could be obtained if symptoms persist.", 1),
        ("Correlate with serum lipase.", 1),
        ("Surgical consultation is advised.", 1),
        ("Recommend follow-up to resolution.", 1),
        ("If pain does not settle, recommend MRI.", 1),
        ("RECOMMEND CT TO EXCLUDE A MASS.", 1),
        (
            "1. Nodule. Follow-up chest CT is\nrecommended in 6-12 months.\n2. Thyroid lesion; ultrasound advised.",
            2,
        ),
        ("HISTORY: Cough.\nThere is a nodule. Recommend chest CT.", 1),
        ("IMPRESSION: Recommend MRI", 1),
        ("2 cm thyroid nodule. Recommend US.", 1),
        ("FINDINGS: Mass.\nRECOMMENDATION: CT chest", 1),
        ("The cyst needs no follow-up; recommend CT in 3 months for the lung nodule.", 1),
        ("history: cough findings: 9 mm nodule impression: recommend ct in 6 months", 1),
        ("IMPRESSION: Enlarging renal mass. MRI or biopsy.", 1),
        ("IMPRESSION: Liver lesion. We recommend:\n1. Liver MRI\n2. Hepatology referral", 2),
        ("Injuries may not be visible and consider CT.", 1),
        ("Follow-up CT: [x] Recommended [ ] Not needed", 1),
        ("[ ] Recommend CT in 6 months\n[x] No follow-up needed", 0),
        ("Follow-up ultrasound recommended: No", 0),
        ("I wouldn't recommend an MRI.", 0),
        ("Clinical correlation is recommended.", 0),
        ("We don't recommend CT.", 0),
        ("CT was recommended on the prior study and done today.", 0),
        ("Comparison with outside films would help.", 0),
        ("INDICATION: Follow-up CT recommended on prior study.\nIMPRESSION: Stable nodule.", 0),
    ],
)
def test_what_counts(text, count):
    assert len(advice(text)) == count


def test_entities_and_the_no_follow_up_flag():
    tables = radevents.extract(["The cyst needs no follow-up. Recommend a chest CT in 3 months to exclude a mass."])
    assert tables["sentences"]["no_follow_up"].to_pylist() == [True, False]
    [row] = tables["recommendations"].to_pylist()
    assert (row["test"], row["timeframe"], row["reason"]) == ("chest CT", "3 months", "to exclude a mass")


def test_memory_does_not_grow_with_the_square_of_a_report():
    """A copy of the report for each recommendation would take 56 MB here."""
    text, pool = "BI-RADS 3. Recommend CT. " * 1500, pa.default_memory_pool()
    advice("Recommend CT.")
    counted = pa.proxy_memory_pool(pool)
    pa.set_memory_pool(counted)
    tracemalloc.start()
    try:
        count, peak = len(advice(text, diagnosis=text)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(pool)
        KEPT_POOLS.append(counted)
    assert count == 1500
    assert peak + counted.max_memory() < 30e6


@pytest.mark.parametrize("columns", [{"language": "sv"}, {"report_type": "note"}])
def test_only_english_radiology_is_searched(columns):
    assert advice("Recommend chest CT.", **columns) == []


@pytest.mark.parametrize(
    ("setting", "exam", "text", "test", "days"),
    [
        ("emergency", "XR chest", "Recommend follow-up to resolution.", "XR chest + CT", (0, 60, 60)),
        ("emergency", "CT cervical spine", "Recommend MRI.", "MRI", (0, 3, 4)),
        ("emergency", "XR wrist", "Recommend MRI.", "MRI", (0, 10, 10)),
        ("emergency", "Trauma series", "Recommend CT.", "CT", (0, 1, 1)),
        ("outpatient", "XR chest", "Left upper lobe nodule. Recommend PET.", "PET + CT", (60, 90, 120)),
        ("outpatient", "US abdomen", "Recommend biopsy.", "biopsy + CT, PET-CT or MRI", (20, 30, 40)),
        (None, "CT neck", "Thyroid nodule. Recommend ultrasound.", "ultrasound", (120, 180, 240)),
        (None, "MRI brain", "Recommend follow-up in 6-12 months.", "MRI brain", (120, 365, 487)),
        (None, "US OB", "GA 19 weeks 2 days. Recommend ultrasound at 32 weeks.", "ultrasound", (59, 89, 119)),
        (None, "US OB", "Low placenta. Recommend ultrasound at 32 weeks.", "ultrasound", (20, 30, 40)),
        (None, None, "Recommend CT in a week.", "CT", (5, 7, 9)),
        (None, None, "Recommend annual CT for 5 years.", "CT", (243, 365, 487)),
        (None, None, "Recommend short interval follow-up.", None, (20, 30, 40)),
    ],
)
def test_default_test_and_timeframe(setting, exam, text, test, days):
    [row] = advice(text, setting=setting, exam=exam, report_time="2011-03-31 23:30")
    assert row["follow_up_test"] == test
    assert tuple((row[c] - date(2011, 3, 31)).days for c in ("window_start", "due_date", "window_end")) == days
    assert row["interval_days"] == days[1]


@pytest.mark.parametrize(
    ("phrase", "days"),
    [
        ("6 months", (180, 180)),
        ("4 to 6 wks", (28, 42)),
        ("six weeks to three months", (42, 90)),
        ("3-month", (90, 90)),
        ("1.5 years", (547.5, 547.5)),
        ("1 1/2 years", (547.5, 547.5)),
        ("a year", (365, 365)),
        ("annual", (365, 365)),
        ("48 hours", pytest.approx((2, 2), abs=0.01)),
        ("6/52", (42, 42)),
        ("3, 6 and 12 months", (90, 90)),
        ("6 and 12 months", (180, 180)),
        ("20 weeks gestation", None),
        ("5 mm", None),
        ("short interval", None),
        ("after treatment", None),
    ],
)
def test_stated_times(phrase, days):
    assert IntervalReader(read_toml(FOLDER / "lexicon.toml")["intervals"]).first([phrase]) == days


@pytest.mark.parametrize(
    ("old", "new"), [("days = 3\n", "days = 9\n"), ("has =", "hass ="), ("{exam}", "{x}"), ("[topics]", "[")]
)
def test_bad_rules_are_refused(tmp_path, old, new):
    (tmp_path / "rules.toml").write_text((FOLDER / "rules.toml").read_text().replace(old, new))
    with pytest.raises(UsageError, match="not a file of follow-up rules"):
        read_rules(tmp_path / "rules.toml")
