"""A team at the worklist, in Chromium: accounts, actions, stale pages, exports and the audit log."""

import io
import time
from datetime import date, datetime, timedelta

import openpyxl
import pytest
from playwright.sync_api import expect

from browsing import opened
from conftest import Site
from radevents.lake.home import Home
from radevents.web import accounts, sessions
from radevents.web.accounts import Accounts

PASSWORD = "correct horse battery"
ADVICE = "IMPRESSION: 8 mm right lung nodule. Recommend chest CT in 3 months."


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("worklist"))
    shared = {
        "report_time": "2025-01-05",
        "exam": "CT chest",
        "ordering_provider": "Dr Vale",
        "department": "Chest clinic",
    }
    rows = [
        {**shared, "report_id": n, "patient_id": f"0055{n:02}", "patient_name": f"Zoë Quill{'e' * n}y", "text": ADVICE}
        | {"institution": "north" if n else "south"}
        for n in range(20)
    ]
    later = {"report_time": "2025-04-05", "text": "FINDINGS: Stable right lung nodule."}
    rows += [{**rows[1], **later, "report_id": "done"}, {**rows[2], **later, "report_id": "near", "exam": "MRI chest"}]
    rows += [
        {**rows[3], "report_id": "call", "exam": "XR chest", "text": "IMPRESSION: New large left pneumothorax."},
        {
            **rows[4],
            "report_id": "silent",
            "exam": "CT abdomen",
            "text": "IMPRESSION: 4.5 cm abdominal aortic aneurysm.",
        },
    ]
    assert site.run(site.write("a.csv", rows), "--date", "2026-01-01") == 0
    return site


@pytest.fixture
def home(published, monkeypatch):
    monkeypatch.setitem(accounts.SCRYPT, "n", 2**4)
    site = published
    site.configure("")
    for name, role in (("Ada", "coordinate"), ("Bo", "coordinate"), ("Cy", "read")):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\n"))
        assert site.command("users", "add", name, "--role", role) == 0
    return site


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def act(page, patient, button, reason="Checked", **fields):
    row = page.locator("tbody tr", has_text=patient)
    row.locator(".decide summary").click()
    for name, value in {"reason": reason, **fields}.items():
        row.locator(f"[name={name}]").fill(value)
    row.locator("button", has_text=button).click()


def test_accounts_roles_and_the_audit_log(browser, home, monkeypatch, capsys):
    assert PASSWORD not in Accounts(Home(home.home)).path.read_text()
    with opened(browser, home.home) as page:
        page.goto("/worklist?patient=5503")  # the token no longer opens anything
        sign_in(page, "cy")
        expect(page.locator("tbody tr")).to_have_count(1)
        expect(page.locator("tbody tr")).to_contain_text("Dr Vale")
        assert "Quill" not in page.content() + page.request.get("/worklist.csv").text()
        assert not page.locator(".decide").count()
        for path in ("/worklist", "/review"):
            assert page.request.post(path, form={"action": "closed", "reason": "x"}).status == 403
        page.get_by_text("005503").click()

        monkeypatch.setattr(sessions, "LONGEST_SESSION_SECONDS", 0)
        page.reload()
        monkeypatch.setattr(sessions, "LONGEST_SESSION_SECONDS", 100)
        for _ in range(sessions.MOST_GUESSES):
            sign_in(page, "Ada", "a wrong guess")
        sign_in(page, "Ada")
        expect(page.get_by_role("alert")).to_contain_text("too many")
        sign_in(page, "Bo")
        assert "/patients/" in page.url
        assert home.command("users", "remove", "Bo") == 0
        assert page.reload().status == 401
        answer = page.request.post(
            "/sign-in", form={"name": "Cy", "password": PASSWORD, "next": "//example.test"}, max_redirects=0
        )
        assert answer.headers["location"] == "/"
    [(key,)] = home.sql("select distinct patient_key from reports where patient_id = '005503'")
    capsys.readouterr()
    assert home.command("users", "audit") == 0
    log = capsys.readouterr().out
    assert f"Cy,opened a patient,{key}" in log
    assert f'Cy,"exported steps, open, as csv",{key}' in log
    assert "005503" not in log


def test_a_session_ends_when_it_is_idle(home, monkeypatch):
    signed_in = sessions.Sessions(Accounts(Home(home.home)), idle_minutes=1)
    key, start = signed_in.sign_in("Ada", PASSWORD), time.time()
    for seconds, is_alive in ((50, True), (100, True), (161, False)):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: start + seconds)
        assert bool(signed_in.account_of(key)) == is_alive


def test_a_sign_in_proxy_names_the_person(browser, home, monkeypatch):
    home.configure('[workbench]\nproxy_header = "X-User"\nproxy_secret_env = "SECRET"')
    monkeypatch.setenv("SECRET", "shared")
    with opened(browser, home.home) as page:
        for name, secret, status in (("Ada", "shared", 200), ("Ada", "", 403), ("Nobody", "shared", 403)):
            assert (
                page.request.get("/worklist", headers={"X-User": name, "X-Radevents-Secret": secret}).status == status
            )


@pytest.mark.slow
def test_a_day_at_the_worklist(browser, home):
    with opened(browser, home.home) as page, browser.new_context(base_url=page.url.split("/?")[0].rstrip("/")) as other:
        page.goto("/worklist")
        sign_in(page, "Ada")
        stale = other.new_page()
        stale.goto("/worklist")
        sign_in(stale, "Bo")
        rows, status = page.locator("tbody tr"), page.get_by_role("status")
        expect(rows).to_have_count(19)

        expect(rows.first.locator(".wide b")).to_have_text("Chest CT")
        act(page, "005510", "Close", reason=" ")
        expect(page.locator(".decide[open] [name=reason]:invalid")).to_have_count(1)
        page.locator(".decide[open] button", has_text="Snooze").click()
        expect(page.locator(".decide[open] [name=until]:invalid")).to_be_focused()
        page.reload()
        page.get_by_text("Act on ticked").click()
        page.locator("#ticked button", has_text="Assign").click()
        expect(page.get_by_label("Tick all")).to_be_focused()
        page.reload()
        last = rows.nth(14).locator("td a").first.inner_text()
        rows.nth(14).scroll_into_view_if_needed()
        act(page, last, "Close")
        expect(rows).to_have_count(18)
        assert page.evaluate("scrollY") > 500
        act(stale, last, "Dismiss")
        expect(stale.locator("main")).to_contain_text("It is now closed. Its last change by a person: closed by Ada")
        status.get_by_role("button", name="Undo").click()
        expect(page.locator("tbody tr", has_text=last).locator(".status")).to_contain_text("Overdue")

        act(page, "005505", "Assign", assignee="Bo")
        act(page, "005505", "Add note", reason="=Left a message")
        act(page, "005505", "Snooze", until=str(date.today() + timedelta(9)))
        expect(page.locator("tbody tr", has_text="005505")).to_have_count(0)
        page.goto("/worklist?view=snoozed&assigned_to=Bo&patient=zoe")
        page.get_by_text("History (3)").click()
        expect(rows.locator(".history li").first).to_contain_text("UTC Ada: assigned to Bo")
        with page.expect_download() as download:
            page.get_by_text("Export Excel").click()
        header, cells = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes())).active.rows
        exported = {name.value: (cell.value, cell.data_type) for name, cell in zip(header, cells, strict=True)}
        assert [exported[name] for name in ("patient_id", "note", "patient_name", "department")] == [
            (value, "s") for value in ("005505", "=Left a message", "Zoë Quilleeeeey", "Chest clinic")
        ]

        assert exported["history"][0].splitlines() == rows.locator(".history li").all_inner_texts()
        assert exported["snoozed_until"][0].date() == date.today() + timedelta(9)
        assert (exported["report_time"][0], exported["size_mm"][0]) == (datetime(2025, 1, 5), 8)

        page.goto("/worklist?view=near_fit")
        act(page, "005502", "Confirm")
        page.goto("/worklist?view=completed")
        act(page, "005501", "Reopen")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("005502")

        for name, words in (("advice", "aneurysm"), ("calls", "left pneumothorax")):
            page.goto(f"/worklist?list={name}")
            act(page, words, "Close")
            expect(status).to_contain_text("Closed: 1 item")

        page.goto("/worklist")
        with page.expect_navigation():
            page.get_by_label("Institution").select_option("south")
        page.go_back()
        expect(page.get_by_label("Institution")).to_have_value("")
        assert "institution" not in page.get_by_text("Export CSV").get_attribute("href")
        page.get_by_label("Tick all").check()
        page.get_by_text("Act on ticked").click()
        page.locator("#ticked [name=reason]").fill("Moved away")
        page.locator("#ticked button", has_text="Dismiss").click()
        expect(status).to_contain_text("Dismissed: 18 items")
        status.get_by_role("button", name="Undo").click()
        expect(rows).to_have_count(18)

        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert home.run("--date", "2026-01-01") == 0
    statuses = (
        "select patient_id, f.status from follow_ups f join reports using (report_key) where f.status != 'overdue'"
    )
    assert home.sql(statuses) == [("005502", "completed")]
