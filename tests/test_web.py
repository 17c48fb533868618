"""The workbench, in Chromium."""

import csv
import re
import shutil
import socket
import subprocess
import sys

import duckdb
import pytest
from playwright.sync_api import expect

import radevents
from browsing import TOKEN, opened, press
from conftest import Site
from radevents.labels.store import HELD_OUT_FOLD, LabelStore
from radevents.lake.home import Home
from radevents.training.registry import Registry
from radevents.web.finding_names import with_names

pytestmark = pytest.mark.slow

PAGES = {"/": "Overview", "/worklist": "Worklist", "/search": "Search", "/review": "Review", "/try": "Try it"}
PAGES |= {"/quality": "Quality", "/review/answers": "My answers"}
ADVICE = "IMPRESSION: 8 mm right lung nodule. Recommend chest CT in 3 months."
MARKUP = "<script>document.title = 'ran'</script><img src=x> &amp; {{ 7 * 7 }} \N{LUNGS}"
MARKED = f"""FINDINGS: {MARKUP} seen. No pneumothorax.
IMPRESSION: 9 mm lung nodule. Recommend chest CT <i>now</i> in 3 months."""
LONG_TREES = (
    "Notwithstanding considerable respiratory motion throughout the acquisition there is a small left pleural "
    "effusion, mild bilateral basilar atelectasis, an enlarged heart, a calcified right apical granuloma, and no "
    "pneumothorax"
)
LABELS_OVERLAP = """charts => charts.map(chart => {
    const boxes = [...chart.querySelectorAll("text")].map(text => text.getBBox());
    const overlap = (a, b) => a !== b && a.x <= b.x && b.x < a.x + a.width && Math.abs(a.y - b.y) < a.height * 0.9;
    return boxes.some(a => boxes.some(b => overlap(a, b)));
})"""


@pytest.fixture(scope="module")
def page(browser, demo):
    with opened(browser, demo.home) as page:
        yield page


def test_without_the_token_a_page_only_asks_for_it(browser, page):
    address = "/".join(page.url.split("/")[:3])
    with browser.new_context(base_url=address) as context:
        stranger = context.new_page()
        for path in (*PAGES, "/worklist.csv", "/reports/1", "/?token=wrong", "/?token=é"):
            answer = stranger.request.get(path)
            assert answer.status == 401
            assert "harbor_general" not in answer.text()
        assert stranger.request.post("/try", form={"text": "Clear."}).status == 401
        stranger.goto("/")
        stranger.get_by_label("Token").fill(TOKEN)
        press(stranger, "Enter")
        expect(stranger.locator("h1")).to_have_text("Overview")
        assert TOKEN not in stranger.url


def test_another_host_or_origin_is_refused(page):
    assert page.request.get("/", headers={"Host": "example.test"}).status == 400
    for origin in ("http://example.test", "http://127.0.0.1:1", "null"):
        assert page.request.post("/try", form={"text": ""}, headers={"Origin": origin}).status == 403
    assert page.request.post("/try", form={"text": ""}).status == 200


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/reports/none", 404),
        ("/patients/none", 404),
        ("/nowhere", 404),
        ("/review?task=pna&report=none", 404),
        ("/review?task=none&report=none", 400),
        ("/review?skip=999999&queue=pna&saved=x", 200),
        ("/search?q=it's%20100%25&skip=-1&concept='", 200),
        ("/search?from_mm=big", 400),
        ("/search?q=%00%C2%A0%F0%9F%AB%81&concept=nodule", 200),
        ("/search?q=" + "a+" * 51, 400),
        ("/search?q=%5E&to_mm=7,5&category='&organ='&radiologist='", 200),
        ("/quality?radiologist='&skip=99", 200),
        ("/worklist?view=none&skip=99999999999999999999&criticality='", 200),
        ("/?split=month&institution='&period=0", 200),
    ],
)
def test_an_odd_address_gets_a_plain_answer(page, path, code):
    assert page.request.get(path).status == code


def test_the_overview_agrees_with_the_warehouse(page, demo):
    page.goto("/?institution=st_brigid&split=modality")
    [(reports, advising)] = demo.sql(
        """select count(*), count_if(report_key in (select report_key from recommendations))
        from reports where institution = 'st_brigid'"""
    )
    [(rate,)] = demo.sql("select sum(completed) / sum(advised) from adherence where institution = 'st_brigid'")
    assert page.locator(".figures b").all_inner_texts()[:3] == [
        str(reports),
        f"{advising / reports:.0%}",
        f"{rate:.0%}",
    ]
    expect(page.locator("svg.chart")).to_have_count(4)
    [(file, row)] = demo.sql("select source_file, row from rejects")
    expect(page.locator("main .card").first).to_contain_text(f"{file}, row {row}Text is empty")
    for figure in page.locator(".figures > *, h2:has(+ svg), th.title").all_inner_texts():
        assert re.search(r"\w{3} 20\d\d", figure), figure


def test_the_quality_page_agrees_with_the_warehouse(page, demo):
    [(name, reports, advising)] = demo.sql(
        "select radiologist, reports, reports_with_recommendation from radiologist_stats order by reports desc limit 1"
    )
    [(met, cases)] = demo.sql("select sum(numerator), sum(denominator) from quality_measures where measure = '364'")
    page.goto("/quality")
    expect(page.locator(".measure").first).to_contain_text(f"{met} of {cases} reports")
    page.get_by_role("link", name=name).click()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text(f"{advising} of {reports} (")
    page.get_by_role("link", name=str(reports), exact=True).click()
    expect(page.locator(".head p")).to_contain_text(f"{reports} reports")


def test_the_worklist_is_in_order_of_urgency_and_exports_what_it_shows(page, demo):
    page.goto("/worklist")
    shown = [row.get_attribute("id") for row in page.locator("tbody tr").all()]
    assert sorted(shown) == [
        k for (k,) in demo.sql("select follow_up_key from follow_ups where status like '%due' order by 1")
    ]
    [(first,)] = demo.sql(
        "select arg_min(follow_up_key, window_end) from follow_ups"
        " where status = 'overdue' and criticality = 'important'"
    )
    assert shown[0] == first
    with page.expect_navigation():
        page.get_by_label("Institution").select_option("st_brigid")
    with page.expect_download() as download:
        page.get_by_text("Export CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["follow_up_key"] for row in rows] == [row.get_attribute("id") for row in page.locator("tbody tr").all()]
    assert {row["institution"] for row in rows} == {"st_brigid"}


@pytest.mark.parametrize(
    ("query", "condition"),
    [
        ("q=NODULE", "text ilike '%nodule%'"),
        ("concept=pneumothorax&certainty=certainly_negative", "concept = 'pneumothorax' and certainty like 'cer%neg%'"),
        ("concept=pneumonia", "concept = 'pneumonia' and is_present"),
        ("q=smoker.%20%20comparison:", r"regexp_matches(text, 'smoker\.\s+comparison:', 'i')"),
        ("q=nodule&skip=4000", "text ilike '%nodule%'"),
        ("q=lobe&change=increased", "text ilike '%lobe%' and change = 'increased'"),
        ("organ=lung&from_mm=6&to_mm=8.5", "organ = 'lung' and size_mm between 6 and 8.5 and is_present"),
        (
            "category=BI-RADS 3",
            "report_key in (select report_key from assessments where system || category = 'BI-RADS3')",
        ),
        (
            "q=ight%20lower%20LO&institution=st_brigid",
            "text ilike '%ight lower lo%' and reports.institution = 'st_brigid'",
        ),
        ("q=43826", "patient_id = '0043826'"),
        ("q=hg2600845", "report_id = 'HG2600845'"),
    ],
)
def test_search_finds_what_sql_finds(page, demo, query, condition):
    page.goto(f"/search?{query}")
    found = {link.get_attribute("href").partition("#")[0] for link in page.locator("td.exam a").all()}
    joined = "reports left join (from findings union all by name from report_findings) using (report_key)"
    assert found
    assert found == {f"/reports/{key}" for (key,) in demo.sql(f"select report_key from {joined} where {condition}")}


def test_search_shows_the_sentence_and_opens_the_report_at_it(page):
    page.goto("/search?q=hg2600845&organ=lung&to_mm=5")
    expect(page.locator("tbody .chip")).to_have_text(["Solid nodule · left upper lobe, lung, 4 mm"])
    page.locator("tbody q", has_text="Left upper lobe, solid, 4 mm").click()
    expect(page.locator(":target + *")).to_have_text("Left upper lobe")
    expect(page.locator(".head p")).to_contain_text(re.compile(r"20\d\d, \d\d:\d\d"))
    expect(page.locator("#findings")).to_contain_text("right lower lobe, lung")
    expect(page.locator("aside")).to_contain_text("Concordant")
    assert "Fleischner Society" in "".join(page.locator(".prose .boilerplate").all_text_contents())


def test_every_page_fits_a_phone(page, demo):
    [(report, patient)] = demo.sql("select report_key, patient_key from critical_findings order by all limit 1")
    with page.context.new_page() as phone:
        phone.set_viewport_size({"width": 360, "height": 740})
        for path in (*PAGES, f"/patients/{patient}", f"/reports/{report}"):
            phone.goto(path)
            assert phone.evaluate("document.documentElement.scrollWidth") == 360, path
            assert not any(phone.locator(".chart").evaluate_all(LABELS_OVERLAP)), path
        expect(phone.locator(".critical .badge").first).to_have_text(re.compile("Communicated|No documented call"))


def test_a_report_shows_its_evidence(page, demo):
    [(key, advice, rationale)] = demo.sql(
        "select report_key, text, rationale from recommendations join report_labels using (report_key)"
        " where rationale is not null order by all limit 1"
    )
    page.goto(f"/reports/{key}")
    assert "".join(page.locator(".prose .advice").all_text_contents()) == advice
    assert rationale.splitlines()[0] in "".join(page.locator(".prose .rationale").all_text_contents())
    [(arcs, sections)] = demo.sql(
        f"select count(head_no), (select count(*) from sections where report_key = '{key}')"
        f" from entities where report_key = '{key}'"
    )
    assert (page.locator("path.arc").count(), page.locator(".section").count()) == (arcs, sections)


def test_a_patient_has_a_timeline(page, demo):
    [(key, sizes, tracks)] = demo.sql(
        "select patient_key, count(*), count(distinct track_key) from findings where size_mm > 0 and is_present"
        " group by 1 order by 2 desc limit 1"
    )
    page.goto(f"/patients/{key}")
    assert (page.locator(".chart circle").count(), page.locator(".chart polyline").count()) == (sizes, tracks)
    expect(page.locator(".timeline > li")).to_have_count(len(demo.sql(f"from reports where patient_key = '{key}'")))
    [(key, sentence)] = demo.sql("select patient_key, text from asthma_evidence order by all limit 1")
    page.goto(f"/patients/{key}")
    expect(page.locator("aside")).to_contain_text(sentence)
    expect(page.locator("aside")).to_contain_text("Positive, from")


def test_a_pasted_report_is_extracted_and_not_stored(page, demo):
    before = {path: path.stat().st_mtime_ns for path in demo.home.rglob("*") if path.is_file()}
    page.goto("/try")
    page.get_by_label("Report text").fill(f"</textarea>{MARKED}")
    page.get_by_role("button", name="Extract").click(timeout=120_000)
    expect(page.locator("aside")).to_contain_text("3 months")
    expect(page.locator(".prose .cue.negation")).to_have_text("No")
    expect(page.get_by_label("Report text")).to_have_value(f"</textarea>{MARKED}")
    page.get_by_label("Report text").fill(LONG_TREES)
    with page.expect_navigation():
        page.get_by_role("button", name="Extract").click()
    assert set(" ".join(page.locator(".arcs g text:not(.type)").all_text_contents()).replace(",", "").split()) <= {
        "…",
        *re.findall(r"[\w-]+", LONG_TREES),
    }
    assert page.locator(".tree").evaluate_all("trees => trees.map(tree => tree.scrollWidth - tree.clientWidth)") == [0]
    assert before == {path: path.stat().st_mtime_ns for path in demo.home.rglob("*") if path.is_file()}


def test_findings_that_would_read_alike_are_numbered():
    nodule = {"concept": "nodule", "organ": "lung", "site": None, "laterality": "right", "composition": None}
    named = with_names([nodule, nodule, {**nodule, "site": "right_upper_lobe"}])
    assert [(row["name"], row["place"]) for row in named] == [
        ("Nodule (1 of 2)", "right lung"),
        ("Nodule (2 of 2)", "right lung"),
        ("Nodule", "right upper lobe, lung"),
    ]


def test_an_empty_home_has_every_page(browser, site):
    assert site.command("init") == 0
    with opened(browser, site.home) as page:
        for path, heading in PAGES.items():
            page.goto(path)
            expect(page.locator("h1")).to_have_text(heading)


def test_a_copy_with_no_private_half_and_fewer_tables_is_read_only(browser, demo, tmp_path):
    with radevents.connect(demo.home) as source, duckdb.connect(tmp_path / "warehouse.duckdb") as copy:
        for name in ("reports", "runs", "follow_ups", "modality_stats", "sentences"):
            rows = source.table(name).to_arrow_table()
            lacking = {"reports": ["patient_id"], "follow_ups": ["as_of", "decided_by"]}.get(name, [])
            copy.from_arrow(rows.drop_columns(lacking)).create(name)
        copy.execute("update follow_ups set status = 'closed' where status = 'pending'")
    [(item, report, patient)] = demo.sql("select follow_up_key, report_key, patient_key from follow_ups limit 1")
    with opened(browser, tmp_path) as page:
        for path in (*PAGES, f"/reports/{report}", f"/patients/{patient}"):
            assert page.goto(path).ok
            assert not page.locator(".decide, .answer, .correct").count()
        for view in ("overdue", "decided"):  # what it does not know, it does not show
            page.goto(f"/worklist?view={view}")
            assert page.locator("td.status").count() and not page.locator("td.status small").count()
        assert page.request.post("/worklist", form={"item": item, "action": "closed", "reason": "x"}).status == 403
    assert [path.name for path in tmp_path.iterdir()] == ["warehouse.duckdb"]


def test_decisions_corrections_and_new_reports_go_through_a_run(browser, demo, tmp_path):
    site = Site(tmp_path)
    shutil.copytree(demo.home, site.home)
    home = Home(site.home)
    refused = [site.write(name, [{"unknown": name}]) for name in ("mended.csv", "broken.csv")]
    refused += [site.write("unmapped.csv", [{"report_id": "unmapped", "wording": "Clear lungs."}])]
    rows = [
        {"report_id": name, "patient_id": name, "exam": "CT chest", "report_time": "2026-01-02", "text": ADVICE}
        for name in ("added_to", "moved", "changed", "withdrawn")
    ]
    assert site.run(*refused, site.write("first.csv", [*rows, {**rows[0], "report_id": "empty", "text": ""}])) == 1
    keys = dict(site.sql("select report_id, report_key from reports"))
    with opened(browser, site.home) as page:
        expect(page.locator("#rejects")).to_contain_text(re.compile("broken.csv.*mended.csv.*first.csv, row 6", re.S))
        expect(page.locator(".notice.bad")).to_have_count(0)
        page.goto("/worklist")
        item = page.locator("tbody tr").first.get_attribute("id")
        row = page.locator(f"[id='{item}']")
        row.locator("summary").click()
        row.get_by_label("Reason").fill("=Seen <b>elsewhere</b>")
        row.get_by_label("Your name").fill("Åda")
        row.locator("button", has_text="Dismiss").click()
        expect(row).to_have_count(0)
        assert "'=Seen <b>" in page.request.get("/worklist.csv?view=decided").text()

        page.goto("/review?queue=pna")
        press(page, "Enter")
        press(page, "j")
        corrected = []
        for _ in range(3):
            other = page.locator(".answer button[value]:not(.predicted)").first
            corrected.append((page.locator("article h2 a").get_attribute("href")[9:], other.get_attribute("value")))
            press(page, other.get_attribute("data-key"))
        accepted, *labels = LabelStore(home).history["pna"]
        [(*least_certain,)] = site.sql(
            "select report_key, label from report_labels where task = 'pna' order by probability, report_key limit 1"
        )
        assert [accepted.report["report_key"], accepted.value, accepted.annotator] == [*least_certain, "Åda"]
        assert [(label.report["report_key"], label.value) for label in labels] == corrected

        for row in rows:
            page.goto(f"/reports/{keys[row['report_id']]}")
            page.locator("#recommendations summary", has_text="Correct").click()
            page.get_by_role("button", name="Neither").click()
            expect(page.locator("#recommendations")).to_contain_text("Corrected by Åda: Neither")
        given = [label.id for label in LabelStore(home).history["recommendation"]]
        Registry(LabelStore(home)).record("recommendation", "trained", version=1, label_ids=given, tried="")

        revisions = [
            {"status": "addendum", "text": "The nodule is solid.", "updated_time": "2026-01-06 14:05"},
            {"status": "corrected", "text": f"FINDINGS: Emphysema.\n{ADVICE}"},
            {"status": "corrected", "text": ADVICE.replace("3 months", "6 months")},
            {"status": "withdrawn"},
        ]
        revised = site.write("mended.csv", [{**row, **change} for row, change in zip(rows, revisions, strict=True)])
        sent = {"report_id": "<u>1</u>", "patient_id": "<u>2</u>", "exam": "<u>CT chest</u>", "text": MARKED}
        site.configure('[sources.default]\ncolumns = { text = "wording" }')
        assert site.run(refused[-1]) == 0
        site.configure("")
        assert site.run(revised, site.write("new.csv", [{**sent, "report_time": "2026-01-05"}])) == 0
        decided = f"select status, decided_by, decision_reason from follow_ups where follow_up_key = '{item}'"
        assert site.sql(decided) == [("dismissed", "Åda", "=Seen <b>elsewhere</b>")]
        [challenger] = Registry(LabelStore(home)).versions("pna")
        assert challenger["is_trained"]
        assert set(challenger["label_ids"]) == {x.id for x in (accepted, *labels) if x.fold != HELD_OUT_FOLD}
        assert set(challenger["label_ids"]) & {label.id for label in labels}
        page.goto("/")
        expect(page.locator("main")).to_contain_text("version 1")

        # A file of the same name may be the next night's, so a person says whether the refused one is dealt with.
        listed = page.locator("#rejects li")
        expect(listed.filter(has_text="broken.csv")).not_to_contain_text("with other content")
        expect(listed.filter(has_text="mended.csv")).to_contain_text("with other content, was loaded")
        expect(listed.filter(has_text="unmapped.csv")).to_have_count(0)
        listed.filter(has_text="mended.csv").get_by_text("Mark as dealt with").click()
        page.locator("#rejects details[open] [name=reason]").fill("Sent again")
        press(page, "Enter")
        expect(page.locator("#rejects")).to_contain_text("broken.csv")
        expect(page.locator("#rejects")).not_to_contain_text("mended.csv")
        expect(page.locator("#cleared")).to_contain_text(re.compile("mended.csv.*Åda.*Sent again"))

        # Labels have followed their sentences or lapsed, and one that is given again is still one.
        store, texts = LabelStore(home), dict(site.sql("select report_id, text from reports"))
        assert {label.report["report_id"]: (label.text, label.words) for label in store.current("recommendation")} == {
            name: (texts[name], "Recommend chest CT in 3 months.") for name in ("added_to", "moved")
        }
        assert [label.id for label in Registry(store).labels("recommendation", 1)] == given[:3]
        assert set(Registry(store).versions("recommendation")[-1]["label_ids"]) <= set(given[:2])
        page.goto(f"/reports/{keys['added_to']}")
        expect(page.locator(".head")).to_contain_text("Addendum 6 Jan 2026, 14:05")
        page.goto(f"/reports/{keys['moved']}")
        page.locator("#recommendations summary", has_text="Correct").click()
        page.get_by_role("button", name="No follow-up is needed").click()
        expect(page.locator("#recommendations")).to_contain_text("Corrected by Åda: No follow-up is needed")
        assert sorted(label.value for label in LabelStore(home).current("recommendation")) == ["no_follow_up", "other"]
        page.goto("/review/answers")
        expect(page.locator("tbody tr", has_text="Recommend chest CT in 3 months")).to_have_count(2)

        # The same server shows the new warehouse, and the new report's markup as text.
        [(report, patient)] = site.sql("select report_key, patient_key from reports where report_id = '<u>1</u>'")
        for path in ("/search?q=<script>", "/worklist", f"/patients/{patient}", f"/reports/{report}"):
            page.goto(path)
            expect(page.locator("main")).to_contain_text("<u>CT chest</u>")
            assert not page.locator("main :is(script, img, u), q i, .prose i").count()
        assert "\n".join(page.locator(".prose").all_text_contents()) == MARKED
        expect(page.locator(".prose .cue.negation")).to_have_text("No")
        page.goto(f"/review?task=recommendation&report={report}&start={MARKED.index('Recommend')}")
        assert page.locator(".prose").text_content() == MARKED


def test_serve_prints_an_address_that_works_and_refuses_a_busy_port(page, demo, capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert demo.command("serve", "--port", port) == 2
        assert "choose another with --port" in capsys.readouterr().err
    start = "import sys; from radevents.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", start, "serve", "--home", demo.home, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            assert address.startswith(f"http://127.0.0.1:{port}/?token=")
            assert "harbor_general" in page.request.get(address).text()
        finally:
            server.terminate()
