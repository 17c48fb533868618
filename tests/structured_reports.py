"""Build DICOM files for tests."""

import io

from pydicom import Dataset, dcmwrite, uid
from pydicom.dataset import FileMetaDataset


def dataset(**keywords):
    made = Dataset()
    for keyword, value in keywords.items():
        setattr(made, keyword, value)
    return made


def code(meaning, value="1"):
    return [dataset(CodeValue=value, CodingSchemeDesignator="99TEST", CodeMeaning=meaning)]


def item(kind, name, *children, relation="CONTAINS", concept="1", **keywords):
    named = {"ConceptNameCodeSequence": code(name, concept)} if name else {}
    inner = {"ContentSequence": list(children)} if children else {}
    return dataset(RelationshipType=relation, ValueType=kind, **named, **inner, **keywords)


def text(name, value, *children, **keywords):
    return item("TEXT", name, *children, TextValue=value, **keywords)


def coded(name, meaning, *children, value="1", **keywords):
    return item("CODE", name, *children, ConceptCodeSequence=code(meaning, value), **keywords)


def number(name, value, unit, **keywords):
    measured = dataset(NumericValue=value, MeasurementUnitsCodeSequence=code("in words", unit))
    return item("NUM", name, MeasuredValueSequence=[measured], **keywords)


def container(name, *children, continuity="SEPARATE"):
    return item("CONTAINER", name, *children, ContinuityOfContent=continuity)


def following(instance, study="1.2.3"):
    series = dataset(ReferencedSOPSequence=[dataset(ReferencedSOPInstanceUID=instance)])
    return [dataset(StudyInstanceUID=study, ReferencedSeriesSequence=[series])]


def saved(document, syntax=uid.ExplicitVRLittleEndian):
    document.file_meta = FileMetaDataset()
    document.file_meta.TransferSyntaxUID = syntax
    dcmwrite(file := io.BytesIO(), document, enforce_file_format=True)
    return file.getvalue()


def report(*items, title=("Diagnostic Imaging Report", "18748-4"), **keywords):
    usual = {
        "SOPClassUID": uid.BasicTextSRStorage,
        "SOPInstanceUID": "1.2.3.1",
        "StudyInstanceUID": "1.2.3",
        "Modality": "SR",
        "AccessionNumber": "A1",
        "PatientID": "007",
        "StudyDate": "20260105",
        "StudyTime": "0930",
        "ContentDate": "20260105",
        "ContentTime": "110000",
        "CompletionFlag": "COMPLETE",
        "VerificationFlag": "VERIFIED",
        "ValueType": "CONTAINER",
        "ContinuityOfContent": "SEPARATE",
        "ConceptNameCodeSequence": code(*title),
        "ContentSequence": list(items) or [text("Finding", "No acute disease.")],
    }
    return dataset(**usual | keywords)


def image(size=100_000):
    keywords = {"SOPInstanceUID": "1.2.3.9", "AccessionNumber": "A1", "PatientID": "007", "BitsAllocated": 16}
    return saved(dataset(SOPClassUID=uid.CTImageStorage, **keywords, PixelData=bytes(size)))
