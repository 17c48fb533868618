"""A file's name may be a patient's, so messages call the file by a label that leads back to it."""

import zipfile

import pytest

from radevents.cli import main
from radevents.errors import describe
from radevents.ingest.file_labels import LABEL, label_of, naming_only

MESSAGE = "MSH|^~\\&|RIS|H|||20260105||ORU^R01|1|P|2.5\rPID|1||7\rOBR|1||{}\rOBX|1|TX|||No nodule.||||||F\r"


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("north/2026/jan.CSV.gz", "north/2026/jan.CSV.gz"),
        ("jan.xlsx/Sheet 2", "jan.xlsx/Sheet 2"),
        ("north/*", "north/*"),
        ("north (query)", "north (query)"),
        ("north/Quill/*", "north/folder-0123456789"),
        ("Quill/*", "folder-0123456789"),
        ("north/Quill/Ada.HL7", "north/file-0123456789.hl7"),
        ("Ada.Quill", "file-0123456789"),
        ("north/export.csv/Ada.hl7", "north/file-0123456789.hl7"),
        ("Quill.zip/a.csv", "file-0123456789.zip"),
    ],
)
def test_labels(name, label):
    assert label_of(name, "0123456789abcdef0123", "north") == label


def test_an_error_of_the_file_system_names_only_the_folder(tmp_path):
    with pytest.raises(OSError) as error, naming_only(tmp_path):
        (tmp_path / ("Quill" * 100)).touch()
    assert describe(error.value) == f"File name too long: {tmp_path}"


@pytest.mark.slow
def test_no_message_or_check_has_the_name_and_each_label_leads_to_it(site, capsys):
    (inbox := site.home / "inbox" / "north").mkdir(parents=True)
    files = {
        "Quill 1.docx": "Unreadable.",
        "Quill 2.hl7": MESSAGE.format(""),
        "Quill 3.hl7": MESSAGE.format("A3") + "ZRP|1|The technician saw that the patient had moved during the scan.\r",
        "Quill 4/Quill.dcm": "Damaged.",
    }
    for name, content in files.items():
        (inbox / name).parent.mkdir(exist_ok=True)
        (inbox / name).write_text(content)
    with zipfile.ZipFile(inbox / "Quill 5.zip", "w") as archive:
        archive.writestr("Quill.json", "{")
    assert (site.run(), site.command("status")) == (1, 0)
    assert main(["extract", str(inbox), "--out", str(site.folder / "out"), "--home", str(site.home)]) == 1
    said = str([capsys.readouterr(), site.sql("from runs"), site.sql("from quality_checks")])
    assert "Quill" not in said and "status --file" in said
    assert {site.command("status", "--file", label[0]) for label in LABEL.finditer(said)} == {0}
    assert set(capsys.readouterr().out.splitlines()) == {
        f"north/Quill {name}" for name in ("1.docx", "2.hl7", "3.hl7", "4/*", "5.zip")
    }
    assert site.command("status", "--rejected-ids") == 0
    assert "Quill.dcm" in capsys.readouterr().out
    assert (site.command("status", "--file", "file-0000000000"), site.command("status", "--file", "a")) == (1, 2)
