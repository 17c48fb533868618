"""Readers give all of a report's text, once and as its reader saw it, and name whatever they leave unread."""

import base64
import json
from datetime import date, datetime

import pytest

from conftest import read
from radevents.ingest.files import read_files
from radevents.settings import Source

HEADER = "MSH|^~\\&|RIS|H|||20260105120000||{}|1|P|2.5\rPID|||7^^^H^MR||Doe^Jo||19600106|F\r"
ORDER = "OBR|1||A1|1^CT chest|||20260105100000\r"
ADDED_PAGE = {"contentType": "text/html", "title": "Addendum"}


def result(*segments, kind="ORU^R01", order=ORDER):
    return HEADER.format(kind) + order + "".join(f"{segment}\r" for segment in segments)


def obx(text, name="R", kind="TX", number=1):
    return f"OBX|{number}|{kind}|{name}||{text}||||||F"


def report(**more):
    return {"resourceType": "DiagnosticReport", "id": "r1", "status": "final", **more}


def lines(*resources):
    return "\n".join(map(json.dumps, resources))


def form(text):
    return [{"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}]


def observation(name, **value):
    return {"resourceType": "Observation", "id": name, "code": {"text": name}, **value}


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.csv", "accession,Findings,Conclusion\n1,Mass.,Cancer.", "FINDINGS: Mass.\nIMPRESSION: Cancer."),
        ("a.csv", "accession,report,impression\n1,Mass. IMPRESSION: Cancer.,Cancer.", "Mass. IMPRESSION: Cancer."),
        (
            "a.csv",
            "accession,report,impression\n1,No pneumothorax.,Pneumothorax.",
            "No pneumothorax.\nIMPRESSION: Pneumothorax.",
        ),
        ("a.csv", "accession,report,addendum,impression\n1,Mass.,N,NULL", "Mass."),
        (
            "a.csv",
            "accession,report,addendum 1,addendum 2\n1,Mass.,One.,Addendum: Two.",
            "Mass.\nADDENDUM: One.\nAddendum: Two.",
        ),
        ("a.csv", "accession,Sequence,Section,text\n1,T2,Neuro,Mass.", "Mass."),
        ("a.csv", "accession,seq,text\n1,1,Mass.\n1,2,Mass.", "Mass."),
        ("a.json", lines(report(text={"status": "generated", "div": "<div>A.</div>"}, conclusion="A.")), "A."),
        ("a.csv", "accession,text_1,text_2\n1,Mass.,Needs CT.", "Mass.\nNeeds CT."),
        ("a.csv", f"accession,text,text2\n1,{'a ' * 126}pne,umothorax", f"{'a ' * 126}pneumothorax"),
        ("a.csv", "accession,report,impression\n1,<p>Mass.</p>,{\\rtf1 Cancer.}", "Mass.\nIMPRESSION: Cancer."),
        (
            "a.csv",
            "accession,section,line,text\n1,Imp,1,C.\n1,Findings,2,B.\n1,Findings,1,A.",
            "FINDINGS: A.\nB.\nIMPRESSION: C.",
        ),
        ("a.csv", "accession,text\n1,left\\right lobe and mass\\nodule", "left\\right lobe and mass\\nodule"),
        ("a.csv", "accession,text\n1,No effusion\\r\\nmass_x000D_\\nEnd", "No effusion\nmass\n\nEnd"),
        (
            "a.json",
            '{"accession": 1, "findings": ["A.", "B."], "impression": "C."}',
            "FINDINGS: A.\nB.\nIMPRESSION: C.",
        ),
        ("a.hl7", result("NTE|1||Limited study.", obx("Mass."), "NTE|1||Mass."), "Limited study.\nMass."),
        ("a.hl7", result(obx("Mass."), "OBX|2|NM|1^Size||8|mm|||||F", obx("^Mass", kind="CE")), "Mass.\nSize: 8 mm"),
        ("a.hl7", result("OBX|1|TX|R||No pneumo", "ADD|thorax.||||||F"), "No pneumothorax."),
        ("a.hl7", result(obx("RUL | 8 mm || LLL | 5 mm")), "RUL | 8 mm || LLL | 5 mm"),
        ("a.hl7", result("OBX|1|TX|R||Nodule | needs chest CT."), "Nodule | needs chest CT."),
        ("a.hl7", result("OBX|1|TX|R||4x6|mm||A|||F"), "4x6"),
        ("a.hl7", result(obx("Mass."), obx("Called.", "1&ADT")), "Mass.\nADDENDUM: Called."),
        ("a.hl7", result(obx(r"No\.in+4\mass\.br\\.ti2\End", kind="FT")), "No mass\nEnd"),
        (
            "a.hl7",
            result(obx("One."), "DSC|x1") + "MSH|^~\\&|RIS|H|||2026||ORU^R01|2|P|2.5||x1\r" + obx("Two."),
            "One.\nTwo.",
        ),
        ("a.hl7", result(obx("Mass."), kind="MDM^T02", order="TXA|1|DI|TX|20260105||||||||D1|||||AU\r"), "Mass."),
        ("a.json", lines(report(presentedForm=form("Mass. Needs CT."), conclusion="Needs CT.")), "Mass. Needs CT."),
        (
            "a.json",
            lines(report(conclusion="B.", text={"status": "additional", "div": "<div>A.</div>"})),
            "A.\nIMPRESSION: B.",
        ),
        (
            "a.ndjson",
            lines(
                report(result=[{"reference": f"Observation/{name}"} for name in ("Size", "Wrong")], conclusion="Mass."),
                observation("Size", valueQuantity={"value": 8.0, "unit": "mm"}),
                observation("Wrong", valueString="Cancer.", status="entered-in-error"),
            ),
            "Size: 8.0 mm\nIMPRESSION: Mass.",
        ),
        (
            "a.json",
            lines(report(presentedForm=[*form("Mass."), form("<p>Needs CT.</p>")[0] | ADDED_PAGE])),
            "Mass.\nNeeds CT.",
        ),
        ("a.json", lines(report(presentedForm=[*form("Mass."), form("<p>Mass</p>")[0] | ADDED_PAGE])), "Mass."),
        ("a.html", "<style>.x{display:none}</style><p>A <span class='y x'>b <b>c</b></span>d<p hidden>e<p>f", "A d\nf"),
        ("a.html", "<p><s>No</s> mass<span style='text-decoration: line-through'> now</span>.</p>", "mass."),
        ("a.rtf", r"{\rtf1 A \strike no \strike0 mass\v  x\plain  here.}", "A mass here."),
    ],
)
def test_all_of_the_text_is_read_once(tmp_path, name, content, text):
    assert [(row["text"], row["reason"]) for row in read(tmp_path, content, name)] == [(text, None)]


def test_a_bulk_export_has_its_observations_in_another_file(tmp_path):
    (tmp_path / "1.Observation.ndjson").write_text(lines(observation("Impression", valueString="Needs CT.")))
    resource = report(presentedForm=form("Mass."), result=[{"reference": "https://h.invalid/Observation/Impression"}])
    assert read(tmp_path, lines(resource), "a.ndjson")[0]["text"] == "Mass.\nIMPRESSION: Needs CT."


@pytest.mark.parametrize(
    ("name", "content", "unread"),
    [
        ("a.csv", "accession,text,Room,Empty,Remarks\n1,Mass.,4 West,,Needs CT.", {"Room": False, "Remarks": True}),
        ("a.csv", "accession,line,text,Remarks\n1,1,Mass.,needs a chest CT", {"Remarks": True}),
        ("a.json", '{"accession": 1, "text": "a", "more": {"x": "needs a chest CT"}}', {"more": True}),
        ("a.hl7", result(obx("Mass."), "ZRP|1|Needs a chest CT", "ZDS|1.2.3"), {"ZRP": True, "ZDS": False}),
        ("a.hl7", result(obx("Mass."), order=f"NTE|1||Needs a chest CT\r{ORDER}"), {"NTE outside a report": True}),
        ("a.hl7", result(obx("Mass."), obx("1^PACS", kind="RP")), {"OBX of type RP": False}),
        (
            "a.json",
            lines(report(conclusion="a", media=[{"comment": "Needs CT now."}])),
            {"DiagnosticReport.media": True},
        ),
        (
            "a.json",
            lines(report(conclusion="a", presentedForm=[{"url": "Binary/1"}], result=[{"reference": "Observation/1"}])),
            {"presentedForm that is a PDF or a link": True, "result whose Observation was not sent with it": True},
        ),
    ],
)
def test_what_is_not_read_is_named(tmp_path, name, content, unread):
    (tmp_path / name).write_text(content)
    assert [rows.unread for rows in list(read_files([tmp_path / name], Source(), tmp_path))] == [unread]


@pytest.mark.parametrize(
    ("name", "content", "kept"),
    [
        ("a.csv", "accession,text,Remarks,Scanner ID\n1,Mass.,Needs CT.,CT2", {"scanner_id": "CT2"}),
        ("a.hl7", result(obx("Mass."), "ZRP|1|Needs CT.", "ZSC|CT2"), {"zsc_1": "CT2"}),
    ],
)
def test_settings_name_further_text_and_columns_to_keep(tmp_path, name, content, kept):
    settings = 'sources.north = { text_columns = ["remarks", "ZRP-2"], keep_columns = ["scanner id", "ZSC-1"] }'
    [row] = read(tmp_path, content, name, settings)
    assert (row["text"], json.loads(row["kept_columns"])) == ("Mass.\nNeeds CT.", kept)


JO = {
    "resourceType": "Patient",
    "id": "p",
    "gender": "female",
    "birthDate": "1960-01-06",
    "deceasedDateTime": "2026-02-01",
}
ORDERED = {"resourceType": "ServiceRequest", "id": "s", "requester": {"display": "Al Ode"}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.csv",
            "Accession,Exam Date,DOB,Gender,Read By,Referring Physician,Date of Death,Report\n"
            "1,13/01/2025,6/1/59,female,Bo Ray,Al Ode,1/2/2026,Mass.",
        ),
        (
            "a.csv",
            "accession,age,sex,radiologist,ordering_provider,death_date,text\n1,066Y,F,Bo Ray,Al Ode,2026-02-01,Mass.",
        ),
        (
            "a.hl7",
            result(obx("Mass."), order=f"OBR|1||A1||||20260106{'|' * 9}1^Ode^Al{'|' * 16}2&Ray&Bo\r").replace(
                "|F\r", f"|F{'|' * 21}202602011200\r", 1
            ),
        ),
        (
            "a.json",
            lines(
                report(
                    conclusion="Mass.",
                    effectiveDateTime="2027-01-05",
                    contained=[JO, ORDERED],
                    subject={"reference": "#p"},
                    basedOn=[{"reference": "#s"}],
                    resultsInterpreter=[{"display": "Bo Ray"}],
                )
            ),
        ),
    ],
)
def test_the_people_of_a_report(tmp_path, name, content):
    [row] = read(tmp_path, content, name)
    people = [row[column] for column in ("radiologist", "ordering_provider", "sex", "age_years", "death_date")]
    assert people == ["Bo Ray", "Al Ode", "F", 66, date(2026, 2, 1)]


@pytest.mark.parametrize("death", ["03/04/2026", "1900-01-01", "9999-12-31", "unknown"])
def test_a_doubtful_death_date_is_left_empty_and_refuses_nothing(tmp_path, death):
    [row] = read(tmp_path, f"report_id,death_date,text\n1,{death},Mass.")
    assert (row["death_date"], row["reason"]) == (None, None)


@pytest.mark.parametrize(
    ("order", "time"),
    [
        ("OBR|1||A1|||20260104090000", datetime(2026, 1, 4, 9)),
        ("OBR|1||A1|||20250104090000", datetime(2026, 1, 5, 12)),  # asked for a year before
        ("OBR|1||A1||||00000000|20260103", datetime(2026, 1, 3)),
        ("OBR|1||A1||||202511", datetime(2025, 11, 1)),
        ("OBR|1||A1", datetime(2026, 1, 5, 12)),
    ],
)
def test_the_best_time_of_a_message(tmp_path, order, time):
    assert read(tmp_path, result(obx("Mass."), order=f"{order}\r"), "a.hl7")[0]["report_time"] == time


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        *(("2026-03-14", clock) for clock in ("930", "93000", "9.30", "0.395833333", "1899-12-30 09:30:00", "9:30 am")),
        *((day, "09:30") for day in ("46095", "3/14/2026 12:00:00 AM", "2026-03-14T00:00:00")),
    ],
)
def test_a_time_of_day_as_spreadsheets_save_it(tmp_path, day, clock):
    [row] = read(tmp_path, f"report_id,exam_date,exam_time,text\n1,{day},{clock},a")
    assert row["report_time"] == datetime(2026, 3, 14, 9, 30)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (result(obx("Mass."), "DSC|x1"), "cut off"),
        (result(obx("Mass."), "OBX|2|TX|R||Recommend che"), "cut off"),
        (result(obx("Mass.")) + "OB", "cut off"),
        (result("OBX|1|NM|1^Sodium||140|mmol/L|||||F", order="OBR|1||A1|1^Electrolytes\r"), "laboratory"),
        (result(obx("Mass.")).replace("|P|", "|D^T|"), "test message"),
    ],
)
def test_messages_that_are_no_whole_report(tmp_path, content, cause):
    assert cause in read(tmp_path, content, "a.hl7")[0]["reason"]


def test_settings_say_what_a_feed_means(tmp_path):
    content = result(obx("Also a cyst."), order=f"OBR|1||A1{'|' * 22}A\r").replace("|P|", "|T|")
    settings = 'sources.north = { read_test_messages = true, codes.status.A = "addendum" }'
    assert [(row["status"], row["reason"]) for row in read(tmp_path, content, "a.hl7", settings)] == [
        ("addendum", None)
    ]
