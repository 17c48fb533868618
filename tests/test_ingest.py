import csv
import io
import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import read
from radevents.errors import UnreadableFile, UsageError
from radevents.ingest import delimited
from radevents.ingest.contract import conform
from radevents.ingest.files import read_files
from radevents.ingest.forgotten import Forgotten
from radevents.settings import Settings, Source

TEXT = 'Naïve "lesion"; 2,5 cm.\nNo effusion.'


def as_csv(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_as_people_save_it(tmp_path, separator, encoding):
    rows = [
        ["Radiology export", "", ""],
        [],
        [" ACCESSION NUMBER", "mrn", "Report Text"],
        ["", "", ""],
        ["007", "01", TEXT],
    ]
    [row] = read(tmp_path, as_csv(rows, separator).encode(encoding))
    assert (row["report_id"], row["patient_id"], row["text"], row["line"], row["reason"]) == (
        "007",
        "01",
        TEXT,
        5,
        None,
    )


def test_a_space_after_each_separator(tmp_path):
    assert [row["text"] for row in read(tmp_path, 'report_id, text\n1, "One, two."\n2, Three.')] == [
        "One, two.",
        "Three.",
    ]


def test_every_format_gives_the_same_row(tmp_path):
    row = {"report_id": "12", "patient_id": "7", "report_time": "2026-03-04 10:00:00", "text": TEXT}
    typed = {**row, "report_id": 12, "patient_id": 7.0, "report_time": datetime(2026, 3, 4, 10)}
    pq.write_table(pa.Table.from_pylist([typed]), tmp_path / "typed")
    contents = {
        "a.csv": as_csv([row, row.values()]),
        "a.jsonl": json.dumps({**row, "report_id": 12}),
        "a.parquet": (tmp_path / "typed").read_bytes(),
    }
    assert len({read(tmp_path, content, name)[0]["version_key"] for name, content in contents.items()}) == 1


@given(st.lists(st.text('a ,;"\n\ré', min_size=1).filter(str.strip), min_size=1, max_size=5))
def test_any_text_comes_back_unchanged(tmp_path_factory, texts):
    rows = read(tmp_path_factory.mktemp("csv"), as_csv([["report_id", "text"], *enumerate(texts)]))
    assert [row["text"] for row in rows] == texts


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (",,,Clear.", "report_id is empty"),
        ("1.2E+11,,,Clear.", "scientific notation"),
        ("2,,,  ", "text is empty"),
        ("2,yesterday,,Clear.", "report_time is not a date"),
        ("2,March 2026,,Clear.", "report_time is not a date"),
        ("2,,pending?,Clear.", "status has an unknown code"),
        ("2,,,Clear, and normal.", "has 5 fields"),
        ('2,,,"Clear.', "quotation mark"),
        pytest.param("2,,," + "a" * 1_000_001, "longer than", id="long"),
    ],
)
def test_a_bad_row_is_refused_and_the_rest_loads(tmp_path, line, reason):
    first, bad, last = read(tmp_path, f'report_id,report_time,status,text\n1,,,"One."\n{line}\n3,,,"Three."\n')
    assert reason in bad["reason"]
    assert [(row["text"], row["reason"]) for row in (first, last)] == [("One.", None), ("Three.", None)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "number,words\n1,Clear.", "report_id or text"),
        ("a.csv", "report_id,text,Text\n1,a,b", "two columns"),
        ("a.csv", "report_id,date,text\n1,03/04/2026,Clear.", "date_order"),
        ("a.csv", "report_id,date,text\n1,13/04/2026,Clear.\n2,04/13/2026,Clear.", "both orders"),
        ("a.parquet", "PAR1 and no more", "Parquet"),
        ("a.jsonl", "[1, 2", "not JSON"),
        ("a.doc", "words", "does not end in"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(tmp_path, content, name)


@pytest.mark.parametrize(
    ("value", "settings"),
    [
        *((value, "") for value in ("2026-03-14T15:00", "14.3.2026 15:00", "3/14/26 3:00 PM", "14-Mar-2026 15:00")),
        *((value, "") for value in ("March 14, 2026 3pm", "202603141500", "46095.625", "2026-03-14T15:00-05:00")),
        *((value, "") for value in ("2026-03-14 15.00", "14.03.2026 15.00.00", "14-MAR-26 03.00.00 PM")),
        ("2026-03-14T14:00Z", 'time_zone = "Europe/Oslo"'),
        ("2026-03-14 14:00", 'time_zone = "Europe/Oslo"\nsources.north.time_zone = "UTC"'),
    ],
)
def test_times(tmp_path, value, settings):
    [row] = read(tmp_path, as_csv([["report_id", "report_time", "text"], [1, value, "a"]]), settings=settings)
    assert row["report_time"] == datetime(2026, 3, 14, 15)


@pytest.mark.parametrize("clock", ["15:00", "1500", "3:00 PM"])
def test_a_time_of_day_in_a_column_of_its_own(tmp_path, clock):
    [row] = read(tmp_path, f"report_id,exam_date,exam_time,text\n1,2026-03-14,{clock},a")
    assert row["report_time"] == datetime(2026, 3, 14, 15)


def test_the_lines_of_a_broken_report_do_not_become_reports(tmp_path):
    rows = read(tmp_path, 'report_id,text\n1,"A 2" mass.\nLiver, and spleen are normal.\nEnd."\n2,Normal.')
    assert [row["report_id"] for row in rows if not row["reason"]] == ["2"]


@pytest.mark.parametrize("chunk_rows", [2, 100])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'report_id,mrn,text\n1,5,Kept.\n2,7/7,"a "b" SECRET\nSECRET\n"SECRET" c"\n3,5,Kept.'),
        ("a.csv", 'report_id,text,mrn\n1,Kept.,5\n2,"a "b" SECRET\nSECRET\nSECRET",7/7\n3,Kept.,5'),
        ("a.tsv", "report_id\tmrn\ttext\n1\t5\tKept.\n2\t7/7\tSECRET\nSECRET\nSECRET\n3\t5\tKept."),
        ("a.jsonl", '{"report_id":1,"text":"Kept."}\n{"mrn":"7/7","text":"a\nSECRET"}\n{"report_id":3,"text":"Kept."}'),
    ],
)
def test_no_piece_of_a_forgotten_patients_broken_row_is_kept(tmp_path, monkeypatch, chunk_rows, name, content):
    monkeypatch.setattr(delimited, "CHUNK_ROWS", chunk_rows)
    (tmp_path / name).write_text(content)
    forgotten = Forgotten(marks=[Forgotten().mark("patient", "north", "7/7")])
    tables = conform(
        lambda: read_files([tmp_path / name], Source(), tmp_path), "north", Settings(), forgotten=forgotten
    )
    rows = pa.concat_tables(tables).to_pylist()
    assert "SECRET" not in str(rows)
    assert [row["text"] for row in rows if not row["reason"]] == ["Kept."] * 2


def test_quotes_in_a_tsv_without_quoting_are_text(tmp_path):
    texts = ['"Tree-in-bud" opacities.', '"Ground glass.', "Mass.", 'Scar of 2"']
    rows = read(tmp_path, "report_id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)), "a.tsv")
    assert [(row["text"], row["reason"]) for row in rows] == [(text, None) for text in texts]


def test_each_source_has_its_own_mapping(tmp_path):
    settings = """
        sources.north = { columns.text = "BEFUND", codes.modality.ROE = "CR", date_order = "dmy" }
        sources.south.date_order = "mdy"
    """
    content = "report_id,institution,date,modality,BEFUND\n1,,03/04/2026,roe,a\n1,south,03/04/2026,mri,b"
    rows = read(tmp_path, content, settings=settings)
    assert [(r["institution"], r["report_time"].month, r["modality"]) for r in rows] == [
        ("north", 4, "CR"),
        ("south", 3, "MR"),
    ]
    assert rows[0]["report_key"] != rows[1]["report_key"]


@pytest.mark.parametrize(
    ("exam", "text", "expected"),
    [
        ("PET/CT skull base to thigh", "a", ("PT", "whole_body")),
        ("MRI THORACIC SPINE", "a", ("MR", "spine")),
        ("", "EXAM: CT abdomen and pelvis. FINDINGS: Clear.", ("CT", "abdomen")),
        ("", "Chest radiograph\nClear.", ("CR", "chest")),
        ("", "Clear. Recommend chest CT.", (None, None)),
    ],
)
def test_modality_and_region_are_inferred(tmp_path, exam, text, expected):
    [row] = read(tmp_path, as_csv([["report_id", "exam", "text"], [1, exam, text]]))
    assert (row["modality"], row["body_region"]) == expected


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("shard_report = 5", "Did you mean 'shard_reports'"),
        ('shard_reports = "5"', "whole number"),
        ('time_zone = "Mars"', "no time zone"),
        ('sources.a.codes.status.X = "gone"', "means nothing"),
        ('recommendations.operating_point = "best"', "means nothing"),
        ('crosswalk = "missing.csv"', "no file"),
        ("= 1", "line 1"),
        ("shard_reports = 0", "shard_reports in the top level must be 1 or more"),
        ('sources.a.columns.txt = "T"', r"'txt' means nothing in \[sources.a\] columns. Did you mean 'text'"),
        ('sources.a.site_time_zone = "UTC"', r"means nothing in \[sources.a\]"),
        ('sources.a.encoding = "morse"', "unknown encoding"),
        ("sources.a = 1", r"a in \[sources\] must be a table"),
        ('tasks.pe.labels = ["yes"]', "two or more labels"),
        ('tasks.ali.labels = ["no", "yes"]', "a new name"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, settings, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, "", settings=settings)


@pytest.mark.parametrize(("written", "age"), [("21996", 65), ("18375", 75), ("9500.0", 100), ("1950", None)])
def test_a_birth_date_as_a_spreadsheets_day_number(tmp_path, written, age):
    [row] = read(tmp_path, f"report_id,report_time,birth_date,text\n1,2026-01-16,{written},Clear.\n")
    assert row["age_years"] == age
