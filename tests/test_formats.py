"""HL7, FHIR, workbooks, documents and archives."""

import base64
import gzip
import io
import json
import zipfile
from datetime import datetime

import pytest
from openpyxl import Workbook

from conftest import read
from radevents.errors import UnreadableFile
from radevents.ingest import archives

HEADER = "MSH|^~\\&|RIS|H|||20260102||ORU^R01|1|P|2.5||||||{}\rPID|||77^^^EMPI^PI~007^^^H^MR||Doe^Jo\rPV1||E\r"


def order(number="A1", status="F"):
    return f"OBR|1||{number}|1^CT chest|||2026010109{'|' * 11}ACC{'|' * 7}{status}\r"


def message(*values, kind="TX", state="F", charset="", status="F"):
    return HEADER.format(charset) + order(status=status) + "".join(f"OBX|1|{kind}|||{v}||||||{state}\r" for v in values)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def attached(text, kind="plain"):
    return f"OBX|1|ED|||^text^{kind}^Base64^{encoded(text)}\r"


PDF_RESULT = "OBX|1|ED|||^application^pdf^Base64^JVBERi0x\r"
POINTER = "The final report for this examination is attached to this message as a PDF document."
LONG = "The lungs are clear and the heart is of normal size, with no effusion. See the attached PDF."


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: m * 2,
        lambda m: (m * 2).replace("\r", "\n"),
        lambda m: (m * 2).replace("\r", "\r\n").encode("utf-16"),
        lambda m: f"FHS|^~\\&\rBHS|^~\\&\r{m}{m}BTS|2\rFTS|1\r",
        lambda m: f"\x0b{m}\x1c\r" * 2,
        lambda m: f"\x0b{m.rstrip()}\x1c" * 2,
        lambda m: (m * 2).translate(str.maketrans("|^~", "#!@")),
    ],
)
def test_hl7_framings(tmp_path, wrap):
    rows = read(tmp_path, wrap(message("Naïve.", "", "One~Two")), "feed.hl7")
    wanted = ("A1", "007", "Naïve.\n\nOne\nTwo", "CT", "emergency", datetime(2026, 1, 1, 9), None)
    columns = ("report_id", "patient_id", "text", "modality", "setting", "report_time", "reason")
    assert [tuple(row[c] for c in columns) for row in rows] == [wanted] * 2


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (message(r"a\F\b\S\c\T\d\R\e\E\F\E\ \H\f\N\\.br\g\X41\ "), "a|b^c&d~e\\F\\ f\ngA "),
        (message(r"left\right lobe & 2^3"), r"left\right lobe & 2^3"),
        (message("raw\nbreak"), "raw\nbreak"),
        (
            message("mass in\nRUL\nPID\nBTS-advised CT.\nFHS: 140\nLLL"),
            "mass in\nRUL\nPID\nBTS-advised CT.\nFHS: 140\nLLL",
        ),
        (message() + "OBX|1|TX|||One\rZDS|1\rPV2\rOBX|2|TX|||Two\r", "One\nTwo"),
        (message() + attached("Mass.") + attached("Needs CT.") + PDF_RESULT, "Mass.\nNeeds CT."),
        (message("Needs CT.") + attached("A mass.") + attached("<p>A mass.</p>", "html"), "Needs CT.\nA mass."),
        (message(POINTER) + attached("Mass."), "Mass."),
        (message(LONG) + PDF_RESULT, LONG),
        (message("åäö", charset="8859/1").encode("latin-1"), "åäö"),
        (message(f"^text^html^Base64^{encoded('<p>One</p><p>Two</p>')}", kind="ED"), "One\nTwo"),
        (message(r"{\E\rtf1\E\ansi One\E\par Two}", kind="FT"), "One\nTwo"),
    ],
)
def test_hl7_text(tmp_path, content, text):
    assert [row["text"] for row in read(tmp_path, content, "a.hl7")] == [text]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (message("a", status="Prelim"), "preliminary"),
        (message("a", status="A"), "preliminary"),
        (message("Addendum: a", status="A"), "addendum"),
        (message("a", state="W"), "withdrawn"),
        (message("", state="U"), "now_final"),
        (message("a", state="C", status=""), "corrected"),
    ],
)
def test_hl7_status(tmp_path, content, status):
    assert [(row["status"], row["reason"]) for row in read(tmp_path, content, "a.hl7")] == [(status, None)]


def test_hl7_groups_settings_and_bad_messages(tmp_path):
    content = (
        message("One") + order("A2") + "OBX|1|TX|||Two\r"
        + message("^application^pdf^Base64^JVBERi0x", kind="ED")
        + message(POINTER) + PDF_RESULT
        + message("a").replace("ORU^R01", "ADT^A01")
        + "\x0b" + message("Cut of")
    )  # fmt: skip
    one, two, *bad = read(
        tmp_path, content, "a.txt", 'sources.north = { id_authority = "EMPI", columns.exam = "OBR-18" }'
    )
    assert [(r["report_id"], r["patient_id"], r["exam"], r["text"]) for r in (one, two)] == [
        ("A1", "77", "ACC", "One"),
        ("A2", "77", "ACC", "Two"),
    ]
    assert all(cause in row["reason"] for row, cause in zip(bad, ("PDF", "PDF", "no ORU", "cut off"), strict=True))


def report(**more):
    return {
        "resourceType": "DiagnosticReport",
        "id": "r1",
        "status": "final",
        "subject": {"reference": "Patient/p1"},
        **more,
    }


def document(**attachment):
    return {
        "resourceType": "DocumentReference",
        "id": "r1",
        "subject": {"reference": "Patient/p1"},
        "content": [{"attachment": attachment}],
    }


PDF, PLAIN = (
    {"contentType": "application/pdf", "data": "JVBERi0x"},
    {"contentType": "text/plain", "data": encoded("Whole.")},
)


@pytest.mark.parametrize(
    "wrap",
    [
        json.dumps,
        lambda r: json.dumps(
            {"resourceType": "Bundle", "entry": [{"resource": {"resourceType": "Patient"}}, {"resource": r}]}, indent=1
        ),
    ],
)
@pytest.mark.parametrize(
    ("resource", "text", "reason"),
    [
        (report(presentedForm=[PDF, PLAIN], conclusion="Short."), "Whole.\nIMPRESSION: Short.", None),
        (report(conclusion="Short."), "Short.", None),
        (report(presentedForm=[PDF]), None, "PDF"),
        (report(presentedForm=[{**PLAIN, "data": "%%%"}], conclusion="Short."), None, "damaged"),
        (report(status="entered-in-error"), None, None),
        (report(conclusion="a", category=[{"coding": [{"code": "LAB"}]}]), None, "laboratory"),
        (document(**PLAIN), "Whole.", None),
        (document(url="https://example.org/a"), None, "never fetched"),
        (document(contentType="text/plain", data="%%%"), None, "damaged"),
    ],
)
def test_fhir(tmp_path, wrap, resource, text, reason):
    [row] = read(tmp_path, wrap(resource), "a.json")
    assert (row["report_id"], row["patient_id"], row["text"] or None) == ("r1", "p1", text)
    assert reason in row["reason"] if reason else row["reason"] is None


def test_a_workbook_keeps_zeros_dates_and_every_sheet(tmp_path):
    book = Workbook()
    book.active.append(["Notes on this export"])
    for number in (7, "0008"):
        sheet = book.create_sheet()
        for row in (
            ["Radiology"],
            [],
            ["Accession", "Exam Date", "Report"],
            [number, datetime(2026, 3, 4), "One_x000D_\nTwo"],
        ):
            sheet.append(row)
        sheet["A4"].number_format = "0000"
    book.create_sheet().append([9, datetime(2026, 3, 4), "Under no header."])
    book.save(tmp_path / "book")
    notes, headless, *rows = read(tmp_path, (tmp_path / "book").read_bytes(), "a.xlsx")
    assert "no header" in notes["reason"]
    assert (headless["member"], headless["line"], headless["reason"]) == ("sheet 4", 1, notes["reason"])
    assert [(r["report_id"], r["report_time"].month, r["text"]) for r in rows] == [
        (n, 3, "One\r\nTwo") for n in ("0007", "0008")
    ]


def test_a_row_for_each_line(tmp_path):
    content = (
        "accession,line,status,line_text\n1,10,F,End.\n2,1,F,Other.\n1,1,F,Start.\n1,2,F,\n1,1,C,New.\n3,1,F,a\n3,1,F,b"
        "\n4,NaN,F,a\n4,2,F,b"
    )
    rows = read(tmp_path, content)
    assert [row["text"] for row in rows[:3]] == ["Start.\n\nEnd.", "Other.", "New."]
    assert "one number" in rows[3]["reason"]
    assert "no number" in rows[4]["reason"]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (
            "<html><style>p {}</style><p>A &lt;5 mm\n cyst.</p>Seen <date>.<br>End</html>",
            "A <5 mm cyst.\nSeen <date>.\nEnd",
        ),
        ("<html><head><title>x</title><body><p>Nodule.", "Nodule."),
        ("<p>5 x 10<sup>3</sup>, 2 cm<sup>3</sup>, 5<sup>th</sup> rib</p>", "5 x 10^3, 2 cm3, 5th rib"),
        ("Size a<b and stable. <br>Recommend CT.", "Size a<b and stable.\nRecommend CT."),
        ("<p class=a title='b>c'>a<b and c>d<td nowrap>e</p>", "a<b and c>d e"),
        ("<b>FINDINGS:</b> Mass.\nIMPRESSION:<br>\nCancer.", "FINDINGS: Mass.\nIMPRESSION:\nCancer."),
        ("A cyst <5 mm, of <size>. <script>x</script>", "A cyst <5 mm, of <size>. <script>x</script>"),
        (r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Na\'efve.\par Two.}", "Naïve.\nTwo."),
    ],
)
def test_bodies_become_text(tmp_path, body, text):
    assert [(row["report_id"], row["text"]) for row in read(tmp_path, body, "r1.txt")] == [("r1", text)]


def test_archives(tmp_path):
    table = b"report_id,text\n1,One.\n,Two."
    members = {
        "x/a.csv.gz": gzip.compress(table),
        "../2.txt": "Two.",
        "3.pdf": "%PDF-",
        "__MACOSX/._a": "",
        "b.hl7": message("Four."),
    }
    rows = read(tmp_path, zipped(**members), "a.zip")
    assert [(r["report_id"], r["member"], bool(r["reason"])) for r in rows] == [
        ("1", "x/a.csv.gz", False),
        (None, "x/a.csv.gz", True),
        ("A1", "b.hl7", False),
        ("2", None, False),
        ("3", None, True),
    ]


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["p1/report.txt", "p2/report.txt"], ["p1/report", "p2/report"]),
        (["x/p1/Report.txt", "report.txt"], ["p1/Report", "a/report"]),
        (["p1/1.txt", "p2/1.txt", "p2/2.txt", "p2/2.html"], ["p1/1", "p2/1", "2", "2"]),
        (["CT of the chest 1.txt"], ["CT of the chest 1"]),
    ],
)
def test_documents_of_one_name_stay_apart(tmp_path, names, ids):
    rows = read(tmp_path, zipped(**dict.fromkeys(names, "Clear.")), "a.zip")
    assert [(row["report_id"], row["reason"]) for row in rows] == [(name, None) for name in ids]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv.gz", gzip.compress(b"0" * 3_000_000), "unpacks to more"),
        ("a.zip", zipped(**{"a.csv": b"0" * 3_000_000}), "unpacks to more"),
        ("a.csv.gz", gzip.compress(b"report_id,text\n1,One.")[:-9], "cut off"),
        ("a.gz.gz.gz.gz", gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"a")))), "nested"),
        ("a.xlsx", b"PK", "damaged"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.txt", b"one\ttwo\tthree\n1\t2\t3\n", "no column"),
    ],
    ids=range(7),
)
def test_limits(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 1_000_000)
    with pytest.raises(UnreadableFile, match=cause):
        read(tmp_path, content, name)
