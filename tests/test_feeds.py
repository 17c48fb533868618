"""What a feed says on a later night: updates of parts, merges, deaths and deletions. All cases share two nights."""

import base64
import json
import os
import shutil
from contextlib import redirect_stderr, redirect_stdout
from datetime import date
from io import StringIO
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from conftest import Site
from radevents.lake.home import Home
from radevents.pipeline import erase
from radevents.pipeline.patients import survivors

pytestmark = pytest.mark.slow

FORGET = Path(__file__).parent / "faults" / "forget"


def header(day, kind, patient):
    return f"MSH|^~\\&|RIS|H|||2026010{day}120000||{kind}|1|P|2.5\rPID|||{patient}"


def result(day, order, *observations, status="F", patient="1^^^H^MR", time="20260101", accession=""):
    """Each observation is "number name text", and is deleted when it has no text."""
    parts = [[*observation.split(" ", 2), ""][:3] for observation in observations]
    segments = "".join(f"OBX|{n}|TX|{name}||{text}||||||{'F' if text else 'D'}\r" for n, name, text in parts)
    return (
        f"{header(day, 'ORU^R01', patient)}\rOBR|1||{order}||||{time}{'|' * 11}{accession}{'|' * 7}{status}\r{segments}"
    )


def admission(day, event, patient, rest=""):
    return f"{header(day, f'ADT^{event}', patient)}{rest}\r"


def mdm(day, event, number, text, parent=""):
    about = f"TXA|1|DI|TX|20260101||||||||{number}|{parent}||||AU"
    return f"{header(day, f'MDM^{event}', '1^^^H^MR')}\r{about}\rOBX|1|TX|||{text}\r"


def document(name, text, accession=None, status="current", **relations):
    return {
        "resourceType": "DocumentReference",
        "id": name,
        "status": status,
        "identifier": [{"type": {"coding": [{"code": "ACSN"}]}, "value": accession}] * bool(accession),
        "relatesTo": [
            {"code": code, "target": {"reference": f"DocumentReference/{to}"}} for code, to in relations.items()
        ],
        "content": [{"attachment": {"data": base64.b64encode(text.encode()).decode()}}],
    }


def deletion(name):
    return {"resourceType": "Bundle", "entry": [{"request": {"method": "DELETE", "url": f"DocumentReference/{name}"}}]}


THREE = ("1 GDT One.", "2 GDT Two.", "3 IMP Three.")
# A report, what is sent of it on the second night, and its text then.
UPDATES = {
    "impression": ({"3 IMP New."}, "One.\nTwo.\nNew."),
    "renumbered": ({"1 IMP New."}, "One.\nTwo.\nNew."),
    "line": ({"2 GDT New."}, "One.\nNew.\nThree."),
    "findings": ({"1 GDT New."}, "New.\nThree."),
    "whole": ({"1 GDT New.", "2 IMP Newer."}, "New.\nNewer."),
    "longer": ({"1 GDT A.", "2 GDT B.", "3 GDT C.", "4 IMP D."}, "A.\nB.\nC.\nD."),
    "other_code": ({"1 REPORT New."}, "New."),
    "comment": ({"1 TCM Called."}, "One.\nTwo.\nThree.\nCalled."),
    "line_deleted": ({"2 GDT"}, "One.\nThree."),
    "first_line_deleted": ({"1 GDT"}, "Two.\nThree."),
    "unknown_deleted": ({"1 TCM"}, "One.\nTwo.\nThree."),
    "all_deleted": ({"1 GDT", "2 GDT", "3 IMP"}, None),
}
DIED = "|" * 26 + "20260103"
NIGHTS = [
    {
        "updates/1.hl7": "".join(result(1, name, *THREE) for name in UPDATES)
        + result(1, "reworded", "1 R Mass on the left.", "2 R Needs CT.")
        + result(1, "rewordedimp", "1 GDT One.", "2 IMP Mass on the left.", "3 IMP Needs CT.")
        + result(1, "shortened", "1 R Mass on the left.", "2 R No effusion.", "3 R Needs CT.")
        + result(1, "wrong", "1 R Mass.", "2 TCM Called.")
        + result(1, "undated", "1 R Old.", time="")
        + result(1, "order", "1 R Chest.", accession="ACC1")
        + mdm(1, "T02", "D1", "Text."),
        "numbers/1.hl7": result(1, "first", "1 R One.", patient="h1^^^H^MR~e1^^^ALL^MR"),
        "people/1.hl7": "".join(
            result(1, n, "1 R Text.", patient=f"{n}^^^H^MR") for n in ("old", "dead", "revived", "7")
        )
        + admission(2, "A08", "revived^^^H^MR", DIED),
        "people/1.csv": "report_id,patient_id,text\nlisted,listed,Text.",
        "fhir/1.ndjson": [
            *(document(f"{name}1", "Old.", name) for name in ("chain", "gone", "added", "replaced")),
            document("early2", "New.", replaces="early1"),
            document("added2", "Wrong.", appends="added1"),
            document("replaced2", "New.", replaces="replaced1"),
            {**document("born", "Text."), "subject": {"reference": "Patient/p"}, "date": "2026-01-01"},
        ],
        "tables/1.csv": "report_id,status,text\nback,final,Text.\nresaved,final,Old.",
        "tables/2.csv": "report_id,status,text\nback,withdrawn,\nresaved,final,New.",
        "tables/3.csv": "report_id,report_time,text\ndays,2026-01-01,First.\ndays,2026-03-01,Second.",
        "reused/1.csv": "report_id,date,exam,text\n"
        + "".join(f"{name},2026-01-01,CT chest,Mass.\n" for name in ("again", "redated", "noted")),
        "sections/1.csv": "report_id,impression\nA,Cancer.",
        "files/p1/ct.txt": "First.",
        "files/monday/1001.txt": "Same.",
    },
    {
        "updates/2.hl7": "".join(result(2, name, *sorted(sent), status="C") for name, (sent, _) in UPDATES.items())
        + result(2, "reworded", "1 R Mass on the right.", status="C")
        + result(2, "rewordedimp", "2 IMP Mass on the right.", status="C")
        + result(2, "shortened", "1 R Mass on the right.", "2 R No effusion.", status="C")
        + result(2, "wrong", "2 TCM Called.", status="C").replace("|F\r", "|W\r")
        + result(5, "undated", "1 R New.", status="C", time="")
        + result(2, "order", "1 R Abdomen.", accession="ACC2")
        + result(3, "order", "1 R Liver.", accession="ACC2", status="C")
        + mdm(2, "T06", "D2", "More.", parent="D1"),
        "people/2.hl7": admission(2, "A40", "middle^^^H^MR", "\rMRG|old^^^H^MR")
        + admission(3, "A40", "new^^^H^MR", "\rMRG|middle^^^H^MR")
        + result(4, "old", "1 R Signed again.", patient="new^^^H^MR")
        + admission(4, "A03", "dead^^^H^MR", DIED)
        + admission(5, "A08", "revived^^^H^MR", "|" * 27 + "N")
        + result(2, "south", "1 R Text.", patient="7^^^SOUTH^MR")
        + admission(4, "A03", "7^^^SOUTH^MR", DIED),
        "numbers/2.hl7": result(2, "swapped", "1 R Two.", patient="e1^^^ALL^MR~h1^^^H^MR")
        + result(2, "tonight", "1 R Three.", patient="h2^^^H^MR~e2^^^ALL^MR")
        + result(2, "swapped_tonight", "1 R Four.", patient="e2^^^ALL^MR~h2^^^H^MR")
        + result(2, "lists_another", "1 R Five.", patient="e3^^^ALL^MR~h1^^^H^MR"),
        "people/admissions.hl7": "".join(admission(2, "A01", f"{n}^^^H^MR") for n in range(10, 16)),
        "people/deaths.csv": "MRN,Date of Death\nlisted,2026-01-03",
        "fhir/2.ndjson": [
            document("early1", "Old.", "ACC9"),
            document("chain3", "Newest.", replaces="chain2"),
            document("chain2", "New.", replaces="chain1"),
            *map(deletion, ("gone1", "added2", "replaced1")),
            {"resourceType": "Patient", "id": "p", "gender": "male", "birthDate": "1950-06-01"},
        ],
        "tables/4.csv": "Report ID;Status;Text\nback;F;Text.\nresaved;F;Old.",
        "tables/5.csv": "report_id,text,Scanner,Room,Remarks\nback,Text.,,,\nkept,Text.,CT2,4,Needs a chest CT",
        "tables/6.csv": "report_id,report_time,status,text\ndays,2026-03-01,corrected,Second again.",
        "reused/2.csv": "report_id,mrn,date,exam,status,text\nagain,,2026-03-01,US liver,final,Cyst.\n"
        "redated,,2026-01-02,CT chest,final,Nodule.\nnoted,,,,corrected,CORRECTION: On the left.\n"
        "nobody,Unknown,,,final,Text.",
        "sections/2.csv": "report_id,findings\nA,Mass.",
        "files/p2/ct.txt": "Second.",
        "files/tuesday/1001.txt": "Same.",
    },
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("feeds"))
    site.configure('sources.tables.keep_columns = ["Scanner"]')
    for night in NIGHTS:
        for name, content in night.items():
            path = site.home / "inbox" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
            os.utime(path, (1e9, 1e9))
        with redirect_stdout(StringIO()) as site.rehearsal:
            assert site.run("--dry-run") == 0
        with redirect_stdout(StringIO()) as site.summary, redirect_stderr(StringIO()) as site.alerts:
            assert site.run() == 0
    return site


def by_id(home, institution, column="text"):
    return dict(home.sql(f"select report_id, {column} from reports where institution = '{institution}'"))


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_of_some_parts_keeps_the_others(home, name):
    assert by_id(home, "updates").get(name) == UPDATES[name][1]


def test_the_words_tell_a_corrected_first_line_from_a_shorter_report(home):
    texts = by_id(home, "updates")
    assert texts["reworded"] == "Mass on the right.\nNeeds CT."
    assert texts["rewordedimp"] == "One.\nMass on the right.\nNeeds CT."
    assert texts["shortened"] == "Mass on the right.\nNo effusion."


def test_a_wrong_comment_and_a_note_of_correction_leave_the_report(home):
    assert by_id(home, "updates")["wrong"] == "Mass."
    assert by_id(home, "reused")["noted"] == "Mass.\n\nADDENDUM:\nCORRECTION: On the left."


def test_an_id_that_is_used_again_for_another_exam_is_another_report(home):
    texts = by_id(home, "reused")
    assert [texts[name] for name in ("again", "again/2026-03-01", "redated")] == ["Mass.", "Cyst.", "Nodule."]


def test_an_unknown_patient_has_no_id(home):
    assert by_id(home, "reused", "(patient_id, patient_key)")["nobody"] == (None, None)


def test_later_messages_find_their_report(home):
    texts = by_id(home, "updates")
    assert [texts[name] for name in ("order", "order/ACC2")] == ["Chest.", "Liver."]
    assert texts["D1"] == "Text.\n\nADDENDUM (2026-01-02):\nMore."
    assert by_id(home, "updates", "report_time::date")["undated"] == date(2026, 1, 1)


def test_documents_replace_and_delete_those_of_earlier_nights(home):
    texts = {"chain": "Newest.", "added": "Old.", "replaced": "New.", "born": "Text.", "early1": "New."}
    assert by_id(home, "fhir") == texts
    assert by_id(home, "fhir", "(sex, age_years)")["born"] == ("M", 75)


def test_a_new_file_has_the_last_word_and_an_old_one_saved_again_has_not(home):
    texts = {"back": "Text.", "resaved": "New.", "kept": "Text.", "days": "First.", "days/2026-03-01": "Second again."}
    assert by_id(home, "tables") == texts


def test_sections_that_come_in_files_of_their_own_are_joined(home):
    assert by_id(home, "sections") == {"A": "IMPRESSION: Cancer.\nFINDINGS: Mass."}


def test_namesakes_of_different_nights_stay_apart(home):
    assert by_id(home, "files") == {"ct": "First.", "files/p2/ct": "Second.", "1001": "Same."}


def test_merges_deaths_and_authorities(home):
    day = date(2026, 1, 3)
    assert by_id(home, "people", "(patient_id, death_date)") == {
        "old": ("new", None),
        "dead": ("dead", day),
        "listed": ("listed", day),
        "revived": ("revived", None),
        "7": ("7", None),
        "south": ("7^^^SOUTH", day),
    }
    assert by_id(home, "people")["old"] == "Signed again."


def test_two_record_numbers_in_either_order_are_one_patient(home):
    patients = {"first": "h1", "swapped": "h1", "tonight": "h2", "swapped_tonight": "h2", "lists_another": "e3"}
    assert by_id(home, "numbers", "patient_id") == patients
    assert len(set(by_id(home, "numbers", "patient_key").values())) == 3


def test_a_merge_that_is_turned_round_leaves_no_circle():
    assert survivors([("h", "b", "a"), ("h", "c", "b"), ("h", "a", "c")]) == [("h", "b", "a"), ("h", "c", "a")]


def test_a_run_and_its_rehearsal_say_what_was_not_read(home):
    for output in (home.summary.getvalue(), home.rehearsal.getvalue()):
        assert "Not read, though it holds prose: Remarks." in output
        assert "Not read: Room." in output
    assert "failed no_prose_is_left_unread" in home.alerts.getvalue()
    assert by_id(home, "tables", "scanner")["kept"] == "CT2"


def test_asking_again_keeps_what_a_stopped_erasure_had_found(home, tmp_path):
    copy = Home(shutil.copytree(home.home, tmp_path / "copy"))
    first = erase.request(copy, "people", "dead")
    for path in copy.published.glob("report_versions/*.parquet"):
        pq.write_table(pq.read_table(path).slice(0, 0), path)
    assert erase.request(copy, "people", "dead")["report_keys"] == first["report_keys"] != []


def test_forget_follows_every_id_and_names_every_file(site, capsys):
    inbox = site.home / "inbox" / "north"
    shutil.copytree(FORGET, inbox)
    shutil.copy2(FORGET / "dups_only.csv", inbox / "first.csv")
    (inbox / "merged.hl7").write_text(
        result(1, "theirs", "1 R Vorlaender.", patient="OLD9^^^H^MR~55^^^STATE^DL")
        + admission(2, "A40", "ZQ4471193^^^H^MR", "\rMRG|OLD9^^^H^MR")
    )
    (inbox / "others.hl7").write_text(
        result(1, "namesake", "1 R Text.", patient="OLD9^^^SOUTH^MR") + result(1, "other", "1 R Text.", patient="55")
    )
    for path in inbox.iterdir():
        os.utime(path, (1e9, 1e9))
    site.run()
    (inbox / "unread.csv").write_text("report_id,mrn,text\n9,abc-1,Vorlaender.")
    assert site.command("forget", "--institution", "north", "--patient", "OLD9") == 2
    assert site.command("forget", "--institution", "north", "--patient", "ZQ4471193") == 0
    files = ("adt.hl7", "dups_only.csv", "f.json", "first.csv", "merged.hl7", "setaside.csv", "unread.csv")
    assert f"yours): {', '.join(f'north/{name}' for name in files)}\n" in capsys.readouterr().out
    (inbox / "again.hl7").write_text(result(3, "again", "1 R Text.", patient="OLD9^^^SOUTH^MR"))
    for path in inbox.iterdir():
        os.utime(path, (2e8, 2e8))
    site.run()
    kept = [("again", "OLD9^^^SOUTH"), ("namesake", "OLD9^^^SOUTH"), ("other", "55")]
    assert site.sql("select report_id, patient_id from reports order by 1") == kept
    for path in [*site.home.glob("published/**/*.parquet"), *site.home.glob("private/*/*.parquet")]:
        stored = str(site.sql(f"from '{path}'"))
        assert not any(trace in stored for trace in ("Vorlaender", "ZQ4471193", "abc-1", "OLD9^^^H")), path
