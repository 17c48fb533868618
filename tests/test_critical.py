"""Critical findings, calls and devices. All texts are model-written."""

from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import radevents
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS
from radevents.extractors.critical.call_times import clock_in

LINES = (Path(__file__).parent / "critical_cases.txt").read_text().splitlines()
CASES = [tuple(part.strip() for part in line.split("|")) for line in LINES if not line.startswith("#")]
FINDING = "IMPRESSION: Large right pneumothorax.\n"
TOLD = {
    "Discussed with Dr. Ames by Dr. Bell by telephone at 2:05 PM.": ("Dr. Bell", "Dr. Ames", "5 14:05", "phone", False),
    "Dr. Ames was notified at 1405 hours and read back the result.": (None, "Dr. Ames", "5 14:05", None, True),
    "I told the charge nurse in person at 00:20.": ("Ray Pell", "charge nurse", "6 00:20", "in_person", False),
    "Dr. Bell relayed this to Jo Ames, NP on 1/7/2026 at 9 am.": ("Dr. Bell", "Jo Ames, NP", "7 09:00", None, False),
    "Paged Dr. Ames, who called back at 14:30.": (None, "Dr. Ames", "5 14:30", "phone", True),
    "Voicemail left at 14:00; reached Dr. Ames at 14:40.": (None, "Dr. Ames", "5 14:40", None, False),
    "Person notified: Dr. Ames\nTime: 14:10\nRead-back: Yes": (None, "Dr. Ames", "5 14:10", None, True),
    "d/w dr ames 1412": (None, "dr ames", "5 14:12", None, False),
    "ED registrar aware.": (None, "ED registrar", None, None, False),
    "Results called to Dr. Ames, who will place a chest tube.": (None, "Dr. Ames", None, "phone", False),
    "I called Dr. Ames at 14:15.": ("Ray Pell", "Dr. Ames", "5 14:15", "phone", False),
    "DR. AMES RETURNED MY CALL AT 1450.": (None, "DR. AMES", "5 14:50", "phone", True),
    "An alert was sent at 14:01 and acknowledged by Dr. Ames.": (None, "Dr. Ames", "5 14:01", None, True),
    "Per department policy, Dr. Ames was informed.": (None, "Dr. Ames", None, None, False),
    "Critical result communicated at 14:22.": (None, None, "5 14:22", None, False),
    "ADDENDUM: Findings were conveyed to Dr. Ames at 08:00.": (None, "Dr. Ames", None, None, False),
}
NOT_TOLD = [
    "Attempted to call Dr. Ames at 14:05.",
    "Called Dr. Ames at 14:05, no answer.",
    "Called Dr. Ames at 14:05. There was no answer.",
    "Dr. Ames could not be reached.",
    "A voicemail was left for Dr. Ames at 14:05.",
    "Findings were communicated to Dr. Ames by voicemail.",
    "Left a message with the answering service.",
    "Dr. Ames was paged at 14:05.",
    "Dr. Ames was paged, and has not called back.",
    "The report was faxed to Dr. Ames.",
    "Dr. Ames was notified by email.",
    "An alert was sent to the ordering provider. Acknowledgement is pending.",
    "Placed in the queue to be called to the ordering provider.",
    "The ordering provider will be notified.",
    "Dr. Ames has not yet been informed.",
    "Please call the referring physician.",
    "Critical results are called to the ordering provider within 60 minutes.",
    "Critical findings are communicated to the referring clinician per hospital policy.",
    "It is our policy that the referring physician is told of such findings.",
    "Provider notified: No",
    "Communicated to: ____",
    "Recommend discussion with the surgical team.",
    "The risks were discussed with the patient, and consent was obtained.",
    "The cavity communicated with the pleural space, as discussed above.",
    "Images were reviewed with the resident, and I agree with the report.",
]
DEVICES = {
    "ETT tip 4.5 cm above the carina. New left PICC ends in the low SVC.": [
        ("endotracheal_tube", None, "4.5 cm above the carina", 45, False, False, None),
        ("picc", "left", "low SVC", None, True, False, None),
    ],
    "The right chest tube has been removed. Left chest tube at the apex.": [
        ("chest_tube", "right", None, None, False, True, None),
        ("chest_tube", "left", "apex", None, False, False, None),
    ],
    "FINDINGS: Feeding tube is coiled in the esophagus.\nIMPRESSION: The tube should be repositioned.": [
        ("enteric_tube", None, None, None, False, False, "wrong_place")
    ],
    "Sternotomy wires are intact. A lucent line crosses the rib. EKG leads overlie the chest.": [
        ("sternotomy", None, None, None, False, False, None)
    ],
    "No chest tube is present.": [],
    "FINDINGS:\nChest tube: -\nPacemaker: [ ]\nPICC:____": [],
    "FINDINGS: The tip of the scapula overlies the lung.\nBottom line: Clear lungs.": [],
}
LATE = f"{FINDING}Discussed with Dr. Ames at 14:05.\nADDENDUM: There is also free air under the diaphragm."


@pytest.fixture(scope="module")
def rows():
    """A table's rows for one text. All texts are read in one batch."""
    exams = {text.replace("~", "\n"): exam for exam, text, _ in CASES}
    exams |= dict.fromkeys([*(FINDING + text for text in (*TOLD, *NOT_TOLD)), *DEVICES, LATE], "XR chest")
    shared = {"report_time": "2026-01-05 13:50", "radiologist": "Ray Pell", "patient_id": "p"}
    reports = [
        {"report_id": str(n), "text": text, "exam": exam, **shared} for n, (text, exam) in enumerate(exams.items())
    ]
    tables = {name: table.to_pylist() for name, table in radevents.extract(pa.Table.from_pylist(reports)).items()}
    keys = {row["text"]: row["report_key"] for row in tables["reports"]}
    return lambda name, text: [row for row in tables[name] if row["report_key"] == keys[text]]


@pytest.mark.parametrize(("text", "categories"), [case[1:] for case in CASES])
def test_categories(rows, text, categories):
    assert [row["category"] for row in rows("critical_findings", text.replace("~", "\n"))] == categories.split()


@pytest.mark.parametrize("text", TOLD)
def test_who_told_whom_when_and_how(rows, text):
    [call], [finding] = rows("communications", FINDING + text), rows("critical_findings", FINDING + text)
    when = call["told_time"] and f"{call['told_time'].day} {call['told_time']:%H:%M}"
    assert (call["told_by"], call["told_to"], when, call["method"], call["is_acknowledged"]) == TOLD[text]
    assert (finding["is_communicated"], finding["communication_no"]) == (True, 0)


@pytest.mark.parametrize("text", NOT_TOLD)
def test_attempts_messages_and_policy_are_no_communication(rows, text):
    assert rows("communications", FINDING + text) == []
    assert [row["is_communicated"] for row in rows("critical_findings", FINDING + text)] == [False]


def test_a_call_does_not_cover_what_a_later_addendum_finds(rows):
    told = {row["category"]: row["is_communicated"] for row in rows("critical_findings", LATE)}
    assert told == {"pneumothorax": True, "free_air": False}


def test_a_critical_finding_leads_to_its_finding_and_sentence(rows):
    text = FINDING + NOT_TOLD[0]
    [critical] = rows("critical_findings", text)
    [finding] = (row for row in rows("findings", text) if row["finding_key"] == critical["finding_key"])
    assert (finding["concept"], critical["laterality"]) == ("pneumothorax", "right")
    assert rows("sentences", text)[critical["sentence_no"]]["text"] == critical["text"] == "Large right pneumothorax."
    assert (critical["patient_key"], critical["report_time"]) == (finding["patient_key"], datetime(2026, 1, 5, 13, 50))


@pytest.mark.parametrize("text", DEVICES)
def test_devices(rows, text):
    columns = "device", "laterality", "tip", "distance_mm", "is_new", "is_removed", "malposition"
    assert [tuple(row[name] for name in columns) for row in rows("devices", text)] == DEVICES[text]


@given(st.times(), st.sampled_from(["%H:%M", "%H%M hours", "%I:%M %p", "%I.%M %p", "%H:%M:%S"]))
def test_a_time_of_day_is_read_however_it_is_written(moment, form):
    assert clock_in(f"on Jan 5, 2026 at {moment:{form}}") == moment.replace(second=0, microsecond=0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("unless_history = ", "unles_history = ", "free_air.rules.0.unles_history"), ("'epiploic'", "'('", "no regular")],
)
def test_a_sites_faulty_rule_is_named(tmp_path, old, new, message):
    extractor = EXTRACTORS["critical"]
    (tmp_path / "ours.toml").write_text((extractor.folder / "categories.toml").read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        extractor.replaceable["categories"](tmp_path / "ours.toml")


def test_a_field_left_blank_is_no_critical_finding():
    marks = ("-", "\u2014", "___", "[ ]", "***", "[present/absent]", "<...>", "[size] mm", "*** Heart: Normal.")
    marks += ("{YES/NO:30421}", "@FINDING@")
    values = (": +", ": - small, right", ":-", ": [present]", ": [small/moderate]", ": <1 cm", ": ***LARGE***")
    blank = radevents.extract([f"FINDINGS:\nPneumothorax: {mark}\nLungs: Clear." for mark in marks])
    stated = [f"FINDINGS:\nPneumothorax{value}" for value in values] + ["FINDINGS:\n**Pneumothorax:**\nSmall, right."]
    assert len(blank["critical_findings"]) == len(blank["findings"]) == 0
    assert len(radevents.extract(stated)["critical_findings"]) == len(stated)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("IMPRESSION:\nTension pneumothorax: ***", 1),
        ("IMPRESSION:\nRight pneumothorax - ***", 1),
        ("IMPRESSION:\n1. Acute subdural hematoma: [size] mm.", 1),
        ("FINDINGS:\nNew left pneumothorax: ___ mm", 1),
        ("FINDINGS:\nRight pneumothorax: ***", 0),
        ("FINDINGS:\nAcute intracranial hemorrhage: ***", 0),
        ("IMPRESSION:\nSmall bowel obstruction: ***", 0),
    ],
)
def test_a_blank_detail_does_not_cancel_a_stated_finding(text, count):
    assert len(radevents.extract([text])["critical_findings"]) == count


def test_a_report_that_is_only_a_header_has_no_device():
    assert len(radevents.extract(["Bottom line:"])["devices"]) == 0


@pytest.mark.parametrize(
    "record",
    [
        "Reviewed with Dr. Lee, pneumothorax is present.",
        "Dr. Lee was notified at 3 pm that there is a pneumothorax.",
        "Findings of new right pneumothorax were discussed with Dr. Lee at 14:05.",
        "Attempted to reach Dr. Lee at 13:00 about the free intraperitoneal air; a voicemail was left.",
        "The left femoral DVT was discussed with the patient at 14:05 and return precautions were given.",
        "Dr. Lee was notified at 14:05 that the ET tube is in the right main bronchus.",
        "Right mainstem intubation was called to the ICU team at 05:55.",
    ],
)
def test_a_call_record_that_also_states_a_finding_keeps_it(record):
    tables = radevents.extract([f"FINDINGS: Heart size is normal.\nIMPRESSION: No edema.\n\n{record}"])
    assert len(tables["critical_findings"]) == 1


@pytest.mark.parametrize(
    "record",
    [
        "Discussed with Dr. Stone, stroke neurology, at 03:00.",
        "The absence of pneumothorax was discussed with Dr. Lee at 09:12.",
        "Discussed with Dr. Lee, who was concerned about subarachnoid hemorrhage, at 21:00.",
        "The risks of bleeding and pneumothorax were discussed with the patient.",
    ],
)
def test_a_call_record_that_states_no_finding_gives_none(record):
    tables = radevents.extract([f"FINDINGS: Heart size is normal.\nIMPRESSION: No edema.\n\n{record}"])
    assert not any(tables["findings"]["is_present"].to_pylist())


@pytest.mark.parametrize(
    ("value", "side"),
    [
        (":\nRight: No\nLeft: Yes", "left"),
        ("\nRight lung: Present\nLeft lung: Absent", "right"),
        (":\n  a. Right: None.\n  b. Left: Small, 12 mm.", "left"),
        (": Right: [ ] Yes [x] No  Left: [x] Yes [ ] No", "left"),
        (": Left present / right absent", "left"),
        (": left 12 mm, right none.", "left"),
        (": None on the right, small on the left.", "left"),
        (": (R) present (L) absent", "right"),
        (" (R/L): Yes/No", "right"),
        (" (R/L): no/small", "left"),
        (":\nRight: ___\nLeft: Yes", "left"),
        (":\nR: Small\nL: Large", "bilateral"),
        (": ***\nModerate, on the right.", "right"),
        (": {yes/no}\nYes, left.", "left"),
        (":\nRight: No\nLeft: No", None),
        (": ***\nModerate cardiomegaly.", None),
        (": []\nLeft lung measures 21 cm.", None),
        (": Unable to assess due to motion.", None),
    ],
)
def test_a_value_for_each_side_or_below_a_placeholder_belongs_to_its_field(value, side):
    tables = radevents.extract([f"FINDINGS:\nPneumothorax{value}\nHeart: Normal."])
    assert tables["critical_findings"]["laterality"].to_pylist() == ([side] if side else [])


def test_a_call_counts_though_the_clinician_will_go_on_to_obtain_consent():
    talks = [
        "This was discussed with Dr. Ames at 10:15, who will obtain consent.",
        "Consent was discussed with Dr. Ames.",
    ]
    calls = [len(radevents.extract([f"Large right pneumothorax.\n{talk}"])["communications"]) for talk in talks]
    assert calls == [1, 0]


def test_an_answer_that_settles_nothing_is_neither_a_critical_finding_nor_a_denial():
    answers = ("Undetermined", "Unable to determine", "Not sure", "Pending", "Nondiagnostic", "Not able to assess")
    tables = radevents.extract([f"FINDINGS:\nLungs: Clear.\nPneumothorax: {answer}." for answer in answers])
    assert len(tables["critical_findings"]) == 0
    assert tables["findings"]["certainty"].to_pylist() == ["possibly_positive"] * 3


@pytest.mark.parametrize(
    ("section", "value", "certainty"),
    [
        ("FINDINGS", "See separate CT.", "possibly_positive"),
        ("FINDINGS", "Apex excluded from field of view.", "possibly_positive"),
        ("FINDINGS", "As discussed under Pleura.", "possibly_positive"),
        ("FINDINGS", "Large and incompletely imaged.", "certainly_positive"),
        ("FINDINGS", "Left apex, as described above.", "certainly_positive"),
        ("IMPRESSION", "See above.", "certainly_positive"),
    ],
)
def test_a_field_that_only_points_elsewhere_does_not_state_its_finding(section, value, certainty):
    tables = radevents.extract([f"{section}:\nPneumothorax: {value}"])
    assert tables["findings"]["certainty"].to_pylist() == [certainty]
    assert len(tables["critical_findings"]) == (certainty == "certainly_positive")


@pytest.mark.parametrize(
    ("field", "side"),
    [
        ("Consolidation: (R) present", "right"),
        ("Hydronephrosis:\nRt. Grade 2\nLt. Grade 3", "bilateral"),
        ("Pleural effusion: Rt moderate; Lt trace.", "bilateral"),
        ("Hip osteoarthritis: Severe on the right side.\nMild on the left side.", "bilateral"),
        ("Foraminal narrowing: None on the right, moderate to severe on the left.", "left"),
        ("Pneumothorax:\nRight apical\nLeft lung clear", "right"),
    ],
)
def test_a_side_needs_no_colon_before_its_value(field, side):
    findings = radevents.extract([f"FINDINGS:\n{field}"])["findings"].to_pylist()
    assert [(row["laterality"], row["is_present"]) for row in findings] == [(side, True)]
