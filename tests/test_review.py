"""Several reviewers at once, in Chromium, and how a label follows its sentence."""

import shutil
from contextlib import ExitStack
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import radevents
from browsing import opened, press
from conftest import Site
from radevents.labels.finding_details import finding_spans
from radevents.labels.following import follow_span, follow_whole
from radevents.labels.store import LabelStore
from radevents.lake.home import Home
from radevents.lake.journal import Journal
from radevents.text.labels import Label
from radevents.training.challenge import challenge_all
from radevents.training.registry import Registry
from radevents.web import accounts

pytestmark = pytest.mark.slow

PASSWORD = "correct horse battery"
TWO_KEYS = "for (const key of '12') document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
ROLES = {"Ada": "review", "Bo": "review", "Judge": "adjudicate"}


@pytest.fixture
def home(demo, tmp_path):
    return Home(shutil.copytree(demo.home, tmp_path / "home"))


@pytest.fixture
def sign_in(browser, home, monkeypatch):
    """Starts the workbench, and gives each named person a browser that shows Review."""
    monkeypatch.setitem(accounts.SCRYPT, "n", 2**4)
    with ExitStack() as stack:

        def pages(*names):
            address = stack.enter_context(opened(browser, home.root)).url
            for name in names:
                accounts.Accounts(home).put(name, [ROLES[name]], PASSWORD)
                page = stack.enter_context(browser.new_context(base_url=address)).new_page()
                page.goto("/review")
                page.get_by_label("Name").fill(name)
                page.get_by_label("Password").fill(PASSWORD)
                press(page, "Enter")
                yield page

        yield pages


def asked(page):
    return page.locator(".answer").get_attribute("action")


def open_report(page):
    page.goto("/search?q=HG2600845")
    page.locator("td.exam a").click()


def correct(page, place):
    """Open the form of the finding at that place."""
    finding = page.locator("#findings .entry", has=page.locator(".finding", has_text=place))
    finding.locator("summary").click()
    return finding


def counting(home, task="recommendation"):
    return [(label.annotator, label.value) for label in LabelStore(home).current(task)]


def test_reviewers_share_a_queue_and_only_an_adjudicator_has_the_last_word(home, sign_in):
    ada, bo, judge = sign_in("Ada", "Bo", "Judge")
    item = asked(ada)
    assert len({item, asked(bo), asked(judge)}) == 3

    press(ada, "1")
    bo.goto(item)
    press(bo, "3")
    expect(bo.get_by_role("status")).to_contain_text("It replaces the answer of Ada: Recommendation.")
    ada.go_back()
    assert asked(ada) == item
    press(ada, "1")
    expect(ada.get_by_role("status")).to_contain_text("Saved: Recommendation.")
    assert counting(home) == [("Ada", "recommendation")]
    press(ada, "k")
    assert asked(ada) == item

    disputed = {**asdict(LabelStore(home).current("recommendation")[0]), "predicted": "other", "probability": 0.9}
    Journal(home, "disagreements").append([disputed])
    judge.goto("/review?queue=disagreements")
    press(judge, "Enter")
    expect(judge.locator("main")).to_contain_text("Nothing to review")
    press(ada, "2")  # on a page from before the adjudication
    expect(ada.locator("main")).to_contain_text("Nothing was saved")
    ada.goto(item)
    expect(ada.locator(".answer button[value]:enabled")).to_have_count(0)
    form = {name: ada.locator(f"[name={name}]").input_value() for name in ("version", "seen")}
    assert ada.request.post(item, form={**form, "value": "recommendation"}).status == 403
    assert counting(home) == [("Judge", "other")]
    ada.goto("/review/answers")
    expect(ada.locator("tbody")).to_contain_text("Overruled by Judge")
    assert {"opened a review item", "listed their answers"} <= {r["action"] for r in Journal(home, "audit").read()}


def test_double_reading_is_blind_and_ends_in_adjudication(home, sign_in):
    home.settings.write_text("[workbench]\ndouble_reading = true")
    ada, bo = sign_in("Ada", "Bo")
    item = asked(ada)
    press(ada, "1")
    bo.goto("/review")
    assert asked(bo) == item
    expect(bo.locator("main")).not_to_contain_text("Ada")
    press(bo, "3")
    assert asked(bo) == asked(ada) != item
    expect(bo.locator(".tabs b")).to_have_text("1")

    # On a report too, each sees the other's answer only after giving their own.
    for page in (ada, bo):
        open_report(page)
    correct(ada, "left upper lobe").get_by_role("button", name="Bilateral").click()
    expect(ada.locator("#findings")).to_contain_text("Corrected by Ada: Side bilateral")
    bo.reload()
    expect(bo.locator("main")).not_to_contain_text("Ada")
    expect(bo.locator("[aria-pressed=true]", has_text="Bilateral")).to_have_count(0)
    finding = correct(bo, "left upper lobe")
    item = finding.get_by_role("button", name="Left").get_attribute("formaction")
    for queue in ("", "&queue=disagreements"):
        assert "Ada" not in bo.request.get(item + queue).text()
    finding.get_by_role("button", name="Left").click()
    expect(finding.locator(".corrected")).to_have_text(
        ["Corrected by Ada: Side bilateral", "Confirmed by Bo: Side left"]
    )


def test_with_the_token_only_its_author_changes_an_adjudication(browser, home):
    with opened(browser, home.root) as page:
        page.goto("/review")
        item = asked(page)

        def answer(name, button):
            page.get_by_label("Your name").fill(name)
            page.get_by_role("button", name=button).click()

        answer("Ada", "Neither")
        [label] = LabelStore(home).current("recommendation")
        Journal(home, "disagreements").append([{**asdict(label), "predicted": "recommendation", "probability": 0.9}])
        page.goto("/review?queue=disagreements")
        answer("Judge", "No follow-up")
        page.goto(item)
        answer("Bo", "Neither")
        expect(page.locator("main")).to_contain_text("only Judge can change their adjudication")
        assert counting(home) == [("Judge", "no_follow_up")]
        page.goto(item)
        answer("judge", "Neither")
        assert counting(home) == [("judge", "other")]
        answer("Bo", "Neither")  # the queue's next item
        page.goto(item)
        expect(page.locator(".answer button[value]:enabled")).to_have_count(0)


def test_a_findings_size_side_and_organ_are_corrected_and_used_as_labels(browser, home, tmp_path, capsys):
    site = Site(tmp_path)
    with opened(browser, home.root) as page:
        open_report(page)
        finding = correct(page, "left upper lobe")
        finding.get_by_label("Your name").fill("Ada")
        finding.get_by_role("spinbutton", name="Size").fill("7.50")
        press(page, "Enter")
        expect(finding.locator(".corrected")).to_have_text("Corrected by Ada: Size 7.5 mm")
        correct(page, "left upper lobe").get_by_role("combobox", name="Organ").select_option("lymph_node")
        finding.get_by_role("button", name="Save organ").click()
        expect(finding).to_contain_text("Corrected by Ada: Organ lymph node")
        finding = correct(page, "right lower lobe")
        expect(finding.locator("form")).to_contain_text("Right lower lobe, solid, 7 mm")
        finding.get_by_role("button", name="Save size").click()
        expect(page.locator("#findings .corrected", has_text="Confirmed by Ada: Size")).to_have_count(1)

        page.goto("/review/answers")
        page.locator("tr", has_text="7.5 mm").get_by_text("Change").click()
        page.get_by_label("Your answer").fill("")
        press(page, "Enter")
        expect(page.get_by_role("status")).to_contain_text("Saved: Not stated")

    table = tmp_path / "sizes.csv"
    assert site.command("labels", "export", "--task", "finding_size", "--out", table) == 0
    table.write_text(table.read_text().replace("not_stated", "0.4 cm"))
    for annotator, agreeing in ((None, 1), ("Bo", 2)):
        assert not annotator or site.command("labels", "import", table, "--annotator", annotator) == 0
        assert site.command("evaluate", "finding_size") == 0
        assert f"agrees with {agreeing} of 2 labels" in capsys.readouterr().out
    assert site.command("labels", "agreement", "--task", "finding_size") == 0
    assert site.command("experiment", "finding_organ", "--out", tmp_path / "experiment") == 2
    assert "read by rules" in capsys.readouterr().err
    assert not challenge_all(LabelStore(home)) and not Registry(LabelStore(home)).champion_labels()


def test_findings_that_share_a_mention_are_labelled_apart():
    text = "Solid nodules in the right lower lobe, 14 mm, and left upper lobe, 9 mm. No left or right effusion."
    tables = {name: table.to_pylist() for name, table in radevents.extract([text]).items()}
    starts = [start for start, _ in finding_spans(tables).values()]
    assert len(set(starts)) == len(tables["findings"]) >= 3


def test_a_reviewer_corrects_a_report_and_changes_their_answers(browser, home):
    with opened(browser, home.root) as page:
        open_report(page)
        report = page.url
        page.get_by_text("Mark a missed recommendation").click()
        page.locator("details[open] [name=who]").first.fill("Ada")
        page.locator(".correct li", has_text="Two solid pulmonary nodules.").get_by_role("button").click()
        expect(page.locator("#recommendations .entry", has_text="Corrected by Ada")).to_contain_text("Two solid")
        for finding in page.locator("#findings .entry").all():
            expect(finding.locator("summary")).to_be_visible()
        finding = page.locator("#findings .entry", has_text="left upper lobe")
        finding.locator("summary").click()
        finding.get_by_role("button", name="Possibly positive").click()
        expect(finding.locator(".corrected")).to_be_in_viewport()
        assert page.url.startswith(report)
        assert counting(home, "certainty") == [("Ada", "possibly_positive")]

        page.goto("/review/answers")
        page.set_viewport_size({"width": 1280, "height": 400})
        page.locator("tr", has_text="Two solid").get_by_text("Change").click()
        expect(page.locator(".asked")).to_be_in_viewport()
        press(page, "3")
        expect(page.locator("tr", has_text="Two solid")).to_contain_text("Neither")

        # A second key is dropped by the page, and a second request by the server.
        page.goto("/review?queue=pna")
        item, form = asked(page), {"version": page.locator("[name=version]").input_value(), "seen": "0"}
        with page.expect_navigation():
            page.evaluate(TWO_KEYS)
        assert "Your first answer stands: None" in page.request.post(item, form={**form, "value": "probable"}).text()
        assert [label.value for label in LabelStore(home).history["pna"]] == ["none"]

        # Another browser, with no name yet, gets another item.
        with browser.new_context(storage_state={"cookies": page.context.cookies()}) as other:
            other.clear_cookies(name="radevents_browser")
            second = other.new_page()
            second.goto(page.url.partition("?")[0] + "?queue=pna")
            assert asked(second) != asked(page)


def marked(text):
    """A label of the words in brackets."""
    return Label("task", {"text": text.replace("[", "").replace("]", "")}, text.index("["), text.index("]") - 1)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("IMPRESSION: [Recommend CT.]", "IMPRESSION: 9 mm nodule. [Recommend CT.]"),
        ("[Recommend CT.]", "[Recommend CT.]\n\nADDENDUM:\nRecommend CT."),
        ("Clear. [Recommend a CT.]", "Cyst. [Recommend\na  CT.]"),
        ("1. [Advise CT]\n2. Cyst", "1. Cyst\n2. [Advise CT]"),
        ("No cyst. A mass. No [cyst].", "No cyst. A large mass. No [cyst]."),
        ("Left: mass. Right: no [cyst].", "Left: no cyst. Right: no [cyst]."),
        ("[Recommend CT]", "Recommend CT only in a smoker"),
        ("[Recommend CT]", "Recommend CT\nonly in a smoker"),
        ("We [recommend CT.]", "We do not recommend CT."),
        ("Small [effusion].", "No effusion."),
        ("[Pneumothorax]: No", "Pneumothorax: Yes"),
        ("[CT in 3 months.]", "CT in 6 months."),
    ],
)
def test_a_label_follows_its_sentence_or_lapses(before, after):
    followed = follow_span(marked(before), after.replace("[", "").replace("]", ""))
    assert followed == (marked(after) if "[" in after else None)


@given(st.text("aB.: \n", min_size=1, max_size=30), st.data())
def test_any_span_outlasts_an_addendum(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    label = Label("task", {"text": text}, start, data.draw(st.integers(start + 1, len(text))))
    added_to = f"{text}\n\nADDENDUM:\n{text}"
    if label.words.strip():
        followed = follow_span(label, added_to)
        assert (followed.words, followed.end) == (label.words.strip(), start + len(label.words.rstrip()))
    assert follow_whole(label, added_to) is label
    assert follow_whole(label, f"No {text}") is None or not text.strip()
