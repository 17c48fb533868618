"""DICOM Structured Reports."""

import io
import zipfile
from datetime import date, datetime

import pyarrow.parquet as pq
import pytest
from pydicom import dcmwrite, uid

import radevents
from conftest import read
from radevents.ingest.dicom import holds_no_report
from radevents.ingest.files import read_files
from radevents.ingest.forgotten import Forgotten
from radevents.lake.database import open_database
from radevents.pipeline.arrivals import store_arrivals
from radevents.pipeline.deliveries import group_files
from radevents.pipeline.versions import resolve_versions
from radevents.settings import Settings, Source
from structured_reports import coded, container, dataset, following, image, item, number, report, saved, text

NODULE = coded(
    "Finding",
    "Nodule",
    coded("Finding Site", "Right upper lobe", relation="HAS CONCEPT MOD"),
    number("Diameter", "7.000", "mm", relation="HAS PROPERTIES"),
    item("IMAGE", "Source", relation="INFERRED FROM"),
)
WHOLE = (
    coded("Language", "English", value="en-US", concept="121049", relation="HAS CONCEPT MOD"),
    item("PNAME", "Person Observer Name", PersonName="Ray^Ann", relation="HAS OBS CONTEXT"),
    container("History", text("History", "Cough.")),
    container("Findings", container("Lungs", NODULE, coded("Pneumothorax", "Absent")), text("Heart", "Normal.")),
    container("Comparison"),
    container("Impressions", text("Impression", "1. New nodule.\r\n2. Recommend chest CT in 6 months.")),
)


def one(folder, document, name="1.2.840.1", settings=""):
    [row] = read(folder, document if isinstance(document, bytes) else saved(document), name, settings)
    return row


@pytest.mark.parametrize(
    ("kind", "syntax", "name"),
    [
        (uid.BasicTextSRStorage, uid.ImplicitVRLittleEndian, "SR000001"),
        (uid.EnhancedSRStorage, uid.ExplicitVRLittleEndian, "1.2.840.99.1"),
        (uid.ComprehensiveSRStorage, uid.DeflatedExplicitVRLittleEndian, "report.DCM"),
        (uid.ComprehensiveSRStorage, uid.ExplicitVRBigEndian, "report.txt"),
    ],
)
def test_the_tree_becomes_text(tmp_path, kind, syntax, name):
    assert one(tmp_path, saved(report(*WHOLE, SOPClassUID=kind), syntax), name)["text"] == (
        "HISTORY:\nCough.\n\nFINDINGS:\nLungs:\nNodule, Finding Site: Right upper lobe, Diameter: 7 mm.\n"
        "Pneumothorax: Absent.\n\nHeart: Normal.\n\nIMPRESSIONS:\n1. New nodule.\n2. Recommend chest CT in 6 months."
    )


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([text("Findings", "Clear."), text("Impression", "Normal.")], "Findings: Clear.\nImpression: Normal."),
        ([text("Report", "FINDINGS: Clear.")], "FINDINGS: Clear."),
        ([container("Findings", text("Text", "FINDINGS: Clear."))], "FINDINGS: Clear."),
        ([number("Ratio", "0.50", "{ratio}"), number("Count", "3", "1")], "Ratio: 0.5.\nCount: 3."),
        ([text("Finding", "A cyst.", number("Size", "2", "cm"))], "Finding: A cyst.\nSize: 2 cm."),
        (
            [container("", text("A", "A mass of"), number("B", "3", "cm"), text("C", "."), continuity="CONTINUOUS")],
            "A mass of 3 cm.",
        ),
        (
            [container("", text("A", "No mass"), text("B", "Small cyst"), continuity="CONTINUOUS")],
            "No mass\nSmall cyst",
        ),
        ([container("", coded("Mass", "Absent"), continuity="CONTINUOUS")], "Mass: Absent."),
        (
            [container("", text("History", "Mass."), text("Findings", "Clear."), continuity="CONTINUOUS")],
            "History: Mass.\nFindings: Clear.",
        ),
        ([number("SUV", "4.2", "{SUVbw}g/ml"), number("Fat", "-30", "[hnsf'U]")], "SUV: 4.2 g/ml.\nFat: -30 in words."),
        ([item("NUM", "Size", MeasuredValueSequence=[dataset(FloatingPointValue=7.5)])], "Size: 7.5."),
        ([item("PNAME", "Results called to", PersonName="Lee^Kim")], "Results called to: Kim Lee."),
        ([dataset(TextValue="No value type.")], "No value type."),
        (
            [item("CONTAINER", "Group", coded("Finding", "Cyst"), number("Size", "9", "mm"), concept="125007")],
            "Cyst, Size: 9 mm.",
        ),
    ],
)
def test_items(tmp_path, items, expected):
    assert one(tmp_path, report(*items))["text"] == expected


def test_a_decimal_comma_and_text_in_the_root(tmp_path):
    content = saved(report(number("Size", "7.5", "mm"), TextValue="A cyst.")).replace(b"7.5", b"7,5")
    assert one(tmp_path, content)["text"] == "A cyst.\nSize: 7.5 mm."


@pytest.mark.parametrize(
    ("modifier", "certainty"),
    [
        (coded("Negation", "Yes"), "certainly_negative"),
        (coded("Negation", "No"), "certainly_positive"),
        (coded("Presence", "Absent (qualifier value)", relation="HAS OBS CONTEXT"), "certainly_negative"),
        (coded("Certainty of Finding", "Ruled out"), "certainly_negative"),
        (coded("Certainty of Finding", "Possible"), "possibly_positive"),
        (coded("Presence", "Undetermined"), "possibly_positive"),
    ],
)
def test_a_modifier_says_whether_its_finding_is_present(tmp_path, modifier, certainty):
    findings = (
        coded("Finding", "Pneumonia", coded("Laterality", "Left"), modifier),
        text("Text", "Pneumonia.", modifier),
    )
    texts = [one(tmp_path, report(container("Findings", finding)))["text"] for finding in findings]
    assert radevents.extract(texts)["findings"]["certainty"].to_pylist() == [certainty] * 2


def test_what_is_left_out_is_named_and_can_be_asked_for(tmp_path):
    reason = item("CONTAINER", "Reason", text("Text", "Known lung cancer."), relation="HAS OBS CONTEXT")
    place = text("Organization", "The Royal North Shore Hospital", concept="121009", relation="HAS OBS CONTEXT")
    items = reason, place, text("Text", "Clear."), item("TABLE", "Lesions")
    (path := tmp_path / "a.dcm").write_bytes(saved(report(*items, CompletionFlagDescription="Abdomen to follow.")))
    [rows, *_] = read_files([path], Source(), tmp_path)
    assert rows.unread == dict.fromkeys(("Reason", "CompletionFlagDescription", "a DICOM table"), True)
    [rows, *_] = read_files([path], Source(text_columns=["reason", "CompletionFlagDescription"]), tmp_path)
    assert rows.columns["text"] == ["Reason:\nKnown lung cancer.\n\nClear.\nAbdomen to follow."]
    assert list(rows.unread) == ["a DICOM table"]


def test_the_columns(tmp_path):
    signed = dataset(VerifyingObserverName="Ray^Ann^^Dr", VerificationDateTime="202601051215-0500")
    document = report(
        StudyDescription="CT CHEST",
        IssuerOfPatientID="North",
        OtherPatientIDsSequence=[dataset(PatientID="55", IssuerOfPatientID="REGION")],
        PatientName="Doe^Jo",
        PatientBirthDate="19600301",
        PatientSex="F",
        ReferringPhysicianName="Lee^Kim",
        StationName="CT2",
        StudyID="S9",
        TimezoneOffsetFromUTC="+0000",
        VerifyingObserverSequence=[signed],
    )
    row = one(tmp_path, document, settings='time_zone = "Europe/Stockholm"')
    expected = {
        **{"report_id": "A1", "patient_id": "007", "long_patient_id": "007^^^NORTH", "patient_name": "Jo Doe"},
        **{"modality": "CT", "exam": "CT CHEST", "sex": "F", "age_years": 65, "birth_day": date(1960, 3, 1)},
        **{"report_time": datetime(2026, 1, 5, 10, 30), "updated_time": datetime(2026, 1, 5, 18, 15)},
        **{"radiologist": "Ann Ray", "ordering_provider": "Kim Lee", "status": "final", "reason": None},
    }
    assert {name: row[name] for name in expected} == expected
    settings = '[sources.north]\nid_authority = "region"\ncolumns.report_id = "StudyID"\nkeep_columns = ["StationName"]'
    row = one(tmp_path, document, settings=settings)
    assert (row["report_id"], row["patient_id"], row["kept_columns"]) == ("S9", "55", '{"stationname": "CT2"}')
    assert one(tmp_path, report(AccessionNumber=""))["report_id"] == "1.2.3"
    assert one(tmp_path, report(StudyDate=""))["report_time"] == datetime(2026, 1, 5, 11)


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ({"VerificationFlag": "UNVERIFIED"}, "preliminary"),
        ({"CompletionFlag": "PARTIAL"}, "preliminary"),
        ({"PreliminaryFlag": "PRELIMINARY"}, "preliminary"),
        ({"PreliminaryFlag": "FINAL", "VerificationFlag": "UNVERIFIED"}, "final"),
        ({"title": ("Addendum", "55107-7")}, "addendum"),
    ],
)
def test_flags(tmp_path, flags, status):
    assert one(tmp_path, report(**flags))["status"] == status


@pytest.mark.parametrize(
    ("characters", "words"),
    [("ISO_IR 100", "Förtätning 5 µm."), ("ISO_IR 192", "Nodule ≥ 6 mm."), (["", "ISO 2022 IR 87"], "Nodule 結節.")],
)
def test_character_sets_reach_nested_items(tmp_path, characters, words):
    document = report(container("", container("", text("Text", words))), SpecificCharacterSet=characters)
    assert one(tmp_path, document)["text"] == words


@pytest.mark.parametrize("is_undefined", [False, True])
def test_a_file_that_is_cut_anywhere_is_never_read_as_a_shorter_report(tmp_path, is_undefined):
    document = report(text("Findings", "Clear."), text("Impression", "Recommend CT."))
    document["ContentSequence"].is_undefined_length = is_undefined
    whole = saved(document)
    assert one(tmp_path, whole)["reason"] is None
    assert all(one(tmp_path, whole[:length], "a.dcm")["reason"] for length in range(0, len(whole), 5))


@pytest.mark.parametrize(
    ("named", "written", "settings"),
    [("", "utf-8", ""), ("ISO_IR 100", "cp1252", ""), ("", "mac-roman", '[sources.north]\nencoding = "mac-roman"')],
)
def test_text_in_another_character_set_than_it_names(tmp_path, named, written, settings):
    words, name = "Förtätning, 3\u20134 mm.", "Öberg"
    document = report(text("Text", words.encode(written)), PatientName=name.encode(written), SpecificCharacterSet=named)
    row = one(tmp_path, document, settings=settings)
    assert (row["text"], row["patient_name"]) == (words, name)


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("keywords", "exam_hour", "updated_hour"),
    [
        ({"TimezoneOffsetFromUTC": "-05:00"}, 14, 16),
        ({"TimezoneOffsetFromUTC": "0100"}, 8, 10),
        ({"StudyDate": "00000000"}, 11, 11),
        (
            {
                "TimezoneOffsetFromUTC": "+0000",
                "VerifyingObserverSequence": [dataset(VerificationDateTime="202601050800-0500")],
            },
            9,
            13,
        ),
    ],
)
def test_times(tmp_path, keywords, exam_hour, updated_hour):
    row = one(tmp_path, report(**keywords), settings='time_zone = "UTC"')
    assert (row["report_time"].hour, row["updated_time"].hour) == (exam_hour, updated_hour)


def test_an_issuer_that_has_only_an_oid(tmp_path):
    document = report(IssuerOfPatientIDQualifiersSequence=[dataset(UniversalEntityID="1.2.9")])
    assert one(tmp_path, document)["long_patient_id"] == "007^^^1.2.9"


def test_of_several_predecessors_the_one_in_its_own_series_is_replaced(tmp_path):
    draft, sheet = following("1.2.3.7"), following("1.2.3.8")
    draft[0].ReferencedSeriesSequence[0].SeriesInstanceUID = "1.5"
    document = report(SeriesInstanceUID="1.5", PredecessorDocumentsSequence=draft + sheet)
    assert one(tmp_path, document)["parent_document_id"] == "DICOM/1.2.3.7"


def test_the_copies_of_a_report_on_two_studies_are_one_report(tmp_path):
    copies = [report(StudyInstanceUID=a, IdenticalDocumentsSequence=following("1.1", b)) for a, b in ("45", "54")]
    assert len({one(tmp_path, copy)["long_report_id"] for copy in copies}) == 1


@pytest.mark.parametrize(
    ("title", "named", "rejects"),
    [("113037", uid.BasicTextSRStorage, 1), ("113037", uid.CTImageStorage, 0), ("113000", uid.BasicTextSRStorage, 0)],
)
def test_only_a_selection_that_rejects_a_report_is_listed(tmp_path, title, named, rejects):
    evidence = following("1.2.3.7")
    evidence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPClassUID = named
    note = report(title=("Note", title), CurrentRequestedProcedureEvidenceSequence=evidence)
    note.SOPClassUID = uid.KeyObjectSelectionDocumentStorage
    assert ["withdrawn" in row["reason"] for row in read(tmp_path, saved(note), "KO1")] == [True] * rejects


@pytest.mark.parametrize("form", ["implicit", "explicit", "with its meta information"])
def test_files_with_no_preamble_and_no_ending(tmp_path, form):
    def bare(document):
        dcmwrite(file := io.BytesIO(), document, implicit_vr=form == "implicit", little_endian=True)
        return saved(document)[132:] if "meta" in form else file.getvalue()

    assert one(tmp_path, bare(report()), "SR1")["text"] == "Finding: No acute disease."
    picture = bare(dataset(SOPClassUID=uid.CTImageStorage, SOPInstanceUID="1.2"))
    assert holds_no_report(picture) and read(tmp_path, picture, "IM1") == []


def test_other_forms(tmp_path, recwarn):
    assert one(tmp_path, b"Zebulon has a nodule.", "a.dcm")["reason"] == "it is not a whole DICOM file"
    pdf = report(SOPClassUID=uid.EncapsulatedPDFStorage, MIMETypeOfEncapsulatedDocument="application/pdf")
    assert "only as a PDF" in one(tmp_path, pdf)["reason"]
    cda = b"<ClinicalDocument><structuredBody><text>No mass.</text></structuredBody></ClinicalDocument>"
    assert one(tmp_path, report(SOPClassUID=uid.EncapsulatedCDAStorage, EncapsulatedDocument=cda))["text"] == "No mass."
    assert one(tmp_path, saved(report(SpecificCharacterSet="ISO_IR 192")).replace(b"No a", b"\xff\xfe a"))["text"]
    assert not recwarn


def test_a_study_folder_with_images_versions_and_other_documents(tmp_path):
    def version(number, words, **keywords):
        return report(text("Text", words), SOPInstanceUID=f"1.2.3.{number}", **keywords)

    files = {
        "IM1": image(),
        "SR3": saved(version(3, "Amended.", PredecessorDocumentsSequence=following("1.2.3.2"), title=("Report", "2"))),
        "SR2": saved(version(2, "Signed.", PredecessorDocumentsSequence=following("1.2.3.1"))),
        "SR1": saved(version(1, "Draft.", VerificationFlag="UNVERIFIED")),
        "SR4": saved(version(4, "Called.", ContentTime="12", title=("Addendum", "55107-7"))),
        "SR5": saved(version(5, "Dose.", ContentTime="13", title=("X-Ray Radiation Dose Report", "113701"))),
        "SR6": saved(version(6, "Sizes.", ContentTime="14", title=("Imaging Measurement Report", "126000"))),
        "SR7": saved(
            version(
                7,
                "Later.",
                AccessionNumber="A2",
                StudyInstanceUID="9",
                PredecessorDocumentsSequence=following("1.2.3.3"),
            )
        ),
    }
    (folder := tmp_path / "north").mkdir()
    with zipfile.ZipFile(tmp_path / "study.zip", "w") as archive:
        for name, content in files.items():
            (folder / name).write_bytes(content)
            archive.writestr(f"DICOM/{name}", content)
    for paths in ([folder / name for name in files], [tmp_path / "study.zip"]):
        [delivery] = group_files(tmp_path, paths, "north", Settings())
        outcome = store_arrivals(delivery, Settings(), tmp_path / "rows.parquet", Forgotten())
        assert (outcome.rows, outcome.unread) == (6, {"DICOM images and other objects that are no reports": False})
        with open_database(tmp_path) as connection:
            connection.from_arrow(pq.read_table(tmp_path / "rows.parquet")).create("sent")
            resolve_versions(connection, Settings())
            assert connection.sql("select report_id, text from current_reports order by 1").fetchall() == [
                ("A1", "Amended.\n\nADDENDUM:\nCalled."),
                ("A1/1.2.3.6", "Sizes."),
                ("A2", "Later."),
            ]
