"""What the workbench keeps in memory is exact, and follows the home through runs, withdrawals and erasures."""

import asyncio
import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from types import SimpleNamespace

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from browsing import opened
from radevents.lake.home import Home
from radevents.lake.manifest import read_manifest
from radevents.web import reader
from radevents.web.app import prepare_tables
from radevents.web.exports import download
from radevents.web.text_index import TextIndex, words_of

TEXTS = st.text("aAbé.É \n\xa0", max_size=12)


@given(st.lists(TEXTS, max_size=7), st.data())
def test_the_text_index_finds_what_a_pattern_finds(texts, data):
    table = pa.table({"report_key": [str(n) for n in range(len(texts))], "text": texts}).cast(
        pa.schema({"report_key": pa.string(), "text": pa.string()})
    )
    stored = SimpleNamespace(
        batches=lambda *_: table[::-1].to_batches(3),
        table=lambda _: pa.table([pa.array([], pa.int32())] * 4, list("abcd")),
        index=SimpleNamespace(keys=lambda: table["report_key"], size=len(texts), whole=str),
    )
    index = TextIndex(stored)
    assert [index.text(number) for number in range(len(texts))] == texts
    for phrase in [data.draw(TEXTS), *(text[data.draw(st.integers(0, 3)) :][:6] for text in texts)]:
        if words := words_of(phrase):
            pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
            expected = [number for number, text in enumerate(texts) if number and pattern.search(text)]
            assert index.holding(words, np.arange(1, len(texts))).tolist() == expected


def test_both_exports_keep_every_kind_of_cell():
    row = {"id": "005590", "text": " =1<2 & \N{LUNGS}\n\x00", "size": 7.5, "late": -3, "is_so": True, "none": None}
    row |= {"day": date(2026, 3, 1), "time": datetime(2026, 3, 1, 14, 5)}
    part = pa.RecordBatch.from_pylist([row, {**row, "none": "x"}])

    async def content(name):
        return b"".join([chunk async for chunk in download(name, list(row), [part, part]).body_iterator])

    with ThreadPoolExecutor() as threads:  # the browser of other tests holds this thread's event loop
        workbook, text = threads.map(lambda name: asyncio.run(content(name)), ("a.xlsx", "a.csv"))
    sheet = openpyxl.load_workbook(io.BytesIO(workbook)).active
    header, first, *others = sheet.values
    assert dict(zip(header, first, strict=True)) == {**row, "text": row["text"][:-1] + " ", "day": datetime(2026, 3, 1)}
    assert (len(others), sheet["A2"].number_format, sheet["B2"].data_type) == (3, "@", "s")
    first, *others = csv.DictReader(io.StringIO(text.decode("utf-8-sig")))
    assert (first["text"], first["late"], first["is_so"], len(others)) == ("'" + row["text"], "-3", "true", 3)


@pytest.mark.slow
def test_a_large_home_is_read_as_it_was_until_the_next_version_is_ready(browser, site, monkeypatch):
    monkeypatch.setattr(reader, "QUICK_REPORTS", 0)
    rows = [
        {"report_id": name, "patient_id": name, "report_time": "2026-01-02", "text": f"8 mm lung nodule, says {name}."}
        for name in ("kept", "corrected", "withdrawn", "forgotten")
    ]
    assert site.run(site.write("first.csv", rows)) == 0
    versions = reader.Reader(Home(site.home))
    versions.prepare(prepare_tables)
    with opened(browser, site.home, versions) as page:

        def shown():
            lists = []
            for query in ("q=nodule,+says", "concept=nodule"):
                page.goto(f"/search?{query}")
                lists.append(sorted(text.split()[-1][:-1] for text in page.locator("tbody q").all_inner_texts()))
            assert lists[0] == lists[1]
            return lists[0]

        changes = [{**rows[1], "status": "corrected", "text": "Clear lungs."}, {**rows[2], "status": "withdrawn"}]
        assert site.run(site.write("second.csv", changes)) == 0
        assert len(shown()) == 4
        expect(page.locator(".waiting")).to_contain_text("A new run is being opened")
        versions.prepare(prepare_tables)
        assert shown() == ["forgotten", "kept"]
        expect(page.locator(".waiting")).to_have_count(0)
        index = versions.current().index
        assert sorted(index.shards) == sorted(read_manifest(Home(site.home)).paths(Home(site.home), "reports"))
        assert site.command("forget", "--institution", "default", "--patient", "forgotten") == 0
        assert shown() == ["kept"]
