"""Inputs that once lost text or merged people in silence. Each file in faults/ is an institution of one home."""

import shutil
from datetime import datetime
from pathlib import Path

import pytest

from conftest import Site

FAULTS = Path(__file__).parent / "faults"
NODULE, ADVICE = "There is a 9 mm right upper lobe nodule.", "Recommend chest CT in 3 months."
SMALL, SIX_MONTHS = "8 mm nodule in the right upper lobe.", "Recommend chest CT in 6 months."
BOTH = f"{NODULE} {ADVICE}"
WHOLE, NORMAL = f"FINDINGS: {SMALL} IMPRESSION: {SIX_MONTHS}", "FINDINGS: Lungs are clear. IMPRESSION: Normal."
LINES = "FINDINGS: No effusion\nNodule in the right upper lobe.\nNo pneumothorax\nMass in the liver."


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("faults"))
    for path in FAULTS.glob("[!.]*"):
        folder = site.home / "inbox" / path.name
        if path.is_file():
            folder.mkdir(parents=True)
            shutil.copy2(path, folder)
        elif path.name != "forget":
            shutil.copytree(path, folder)
    site.run("--date", "2026-12-01")
    assert site.sql("select message from runs")[0][0].count("laboratory.hl7") >= 1  # the one file with no usable row
    return site


def column(home, name, of):
    return [value for (value,) in home.sql(f"select {name} from reports where institution = '{of}' order by report_id")]


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        (
            "text_in_three_columns.csv",
            [f"{SMALL}\nIMPRESSION: {SIX_MONTHS}\nADDENDUM: Also recommend thyroid ultrasound."],
        ),
        ("form_and_conclusion.json", [f"{SMALL}\nIMPRESSION: {SIX_MONTHS}"]),
        ("impression_in_nte.hl7", [f"{NODULE}\nIMPRESSION: {ADVICE}"]),
        (
            "coded_values.hl7",
            [
                "Focal asymmetry in the left breast.\nAssessment: BI-RADS 3 probably benign\n"
                "Study recommendation: Recommend left diagnostic mammogram in 6 months"
            ],
        ),
        ("continuation.hl7", [f"{NODULE}\n{ADVICE}"]),
        ("bare_bar.hl7", [f"Nodule RUL | 8 mm. {SIX_MONTHS}"]),
        ("binary.ndjson", [f"{BOTH}\nIMPRESSION: Lung nodule."]),
        ("observations.ndjson", [f"RECOMMENDATION: {ADVICE}\nIMPRESSION: Lung nodule."]),
        ("row_per_section.csv", [f"FINDINGS: {SMALL}\nIMPRESSION: {SIX_MONTHS}"]),
        ("row_per_line.csv", [f"{SMALL}\n{SIX_MONTHS}\nSigned by the radiologist."]),
        ("same_file_names", [WHOLE, NORMAL]),
        ("same_folder_names", [WHOLE, NORMAL]),
        ("two_accessions.hl7", [BOTH, "Normal liver."]),
        ("addendum_as_correction.hl7", [f"{BOTH}\n\nADDENDUM: Discussed with the clinic by phone."]),
        ("one_obx_deleted.hl7", [BOTH]),
        (
            "sent_again.csv",
            [SIX_MONTHS, "Nodule on the left.", f"Nodule in the right lung.\n\nADDENDUM:\n{SIX_MONTHS}"],
        ),
        ("message_zone.hl7", ["Second text.", "Corrected text with no nodule."]),
        ("last_updated.ndjson", ["Version two."]),
        ("replaces", ["Nodule on the right."]),
        ("bulk_delete.ndjson", []),
        ("partial_result.hl7", ["No pneumothorax. The line seen was a skin fold."]),
        ("escaped_line_ends.csv", [LINES, LINES, f"FINDINGS: {SMALL}\nNo pneumothorax.\nNo pleural effusion."]),
        ("skip_escape.hl7", ["No pneumothorax."]),
        ("named_charset.hl7", ["No nodule 结节 seen in the chest."]),
        ("struck_out.html", ["FINDINGS: nodule.\nSize 8\t5 mm"]),
        ("struck_out.rtf", ["FINDINGS: nodule. \nIMPRESSION: Recommend chest CT in 6\u201312 months."]),
        ("time_column.xlsx", [WHOLE, f"8 mm nodule.\n{SIX_MONTHS}"]),
    ],
)
def test_the_text(home, name, texts):
    assert sorted(column(home, "text", name)) == sorted(texts)


@pytest.mark.parametrize(
    ("name", "loaded", "rejected", "cause"),
    [
        ("not_obtained.hl7", ["h06"], 1, "has not been done"),
        ("training_message.hl7", ["h07"], 1, "test message"),
        ("registered.ndjson", ["f02a"], 1, "has not been done"),
        ("laboratory.hl7", [], 1, "laboratory"),
        ("laboratory.ndjson", ["f15c"], 2, "laboratory"),
        ("cut_short.hl7", ["A0"], 1, "cut off"),
        ("result_statuses.hl7", [f"h11{code}" for code in "ACFMNPR"], 5, "has not been done"),
    ],
)
def test_what_is_no_report_is_rejected_with_its_reason(home, name, loaded, rejected, cause):
    reasons = home.sql(f"select reason from rejects where institution = '{name}' and \"row\" is not null")
    assert column(home, "report_id", name) == loaded
    assert [cause in reason for (reason,) in reasons] == [True] * rejected


def january(*times):
    return [datetime(2026, 1, 5, *time) for time in times]


@pytest.mark.parametrize(
    ("name", "of", "values"),
    [
        ("patient_id", "two_authorities.hl7", ["777", "777^^^SOUTH"]),
        ("patient_id", "group_subject.ndjson", ["55", None]),
        ("patient_id", "patient_merge.hl7", ["h02new", "h02new"]),
        ("patient_id", "ids_as_floats.csv", ["123", "123"]),
        ("patient_id", "second_header.csv", ["123", "124"]),
        ("count(distinct patient_key) over ()", "two_authorities.hl7", [2, 2]),
        ("count(distinct patient_key) over ()", "patient_merge.hl7", [1, 1]),
        ("count(distinct patient_key) over ()", "ids_as_floats.csv", [1, 1]),
        ("report_time", "only_obr_6.hl7", january([9])),
        ("report_time", "only_issued.ndjson", january([12])),
        ("report_time", "short_times.hl7", january([10], [], [10, 0, 0, 123400], [12], [10])),
        ("strftime(report_time, '%d %H:%M')", "time_column.csv", ["14 09:30", "14 14:05", "14 14:05"]),
        ("strftime(report_time, '%d %H:%M')", "time_column.xlsx", ["14 14:05", "14 09:05"]),
        # CTH, CUS, NMR, NMS, OUS, PT, RAD, RT, RUS, RX, VUS, XRC
        ("modality", "service_sections.hl7", ["XA", "US", "MR", "NM", "US", "OT", None, "OT", "US", "CR", "US", "RF"]),
        ("modality", "pet_ct.hl7", ["CT", "PT"]),
        ("report_type", "loinc_type.ndjson", ["radiology", "note", "note"]),
        ("status[1]", "statuses.csv", list("fcfcffpfcp")),
        ("status[1]", "result_statuses.hl7", list("pcfpppp")),
        ("language", "languages.ndjson", ["en", "en", "en", "sv"]),
    ],
)
def test_the_other_columns(home, name, of, values):
    assert column(home, name, of) == values


@pytest.mark.parametrize(
    ("name", "status"),
    [
        *((name, "overdue") for name in ("not_obtained.hl7", "training_message.hl7", "registered.ndjson")),
        *((name, "overdue") for name in ("two_authorities.hl7", "group_subject.ndjson")),
        *((name, "completed") for name in ("patient_merge.hl7", "pet_ct.hl7")),
    ],
)
def test_only_the_patients_own_real_exam_completes_a_follow_up(home, name, status):
    assert home.sql(f"select status from follow_ups where institution = '{name}'") == [(status,)]


def test_an_addendum_that_did_not_call_itself_one_is_a_section(home):
    query = "select section from sentences join reports using (report_key)"
    assert home.sql(f"{query} where report_id = 'C1' and sentences.text like 'Recommend%'") == [("addendum",)]
