import json
import re

import pyarrow as pa
import pytest

import radevents
from radevents.api import extract_reports
from radevents.errors import UsageError
from radevents.extractors import EXTRACTORS, TASKS
from radevents.extractors.temporal.closure import close_links
from radevents.extractors.temporal.markup import parse_notes, read_notes
from radevents.labels.brat import write_brat
from radevents.labels.link_scores import awareness, links_of, time_scores
from radevents.labels.store import LabelStore
from radevents.lake.home import Home

NOTES = read_notes(EXTRACTORS["temporal"].starter_files())
MARK = re.compile(r"\[(.+?)\|(\w+) ?(.*?)\]")
# The note is of Wednesday 12 March 2025.
TIMES = [
    "Admitted on [2 March|date 2025-03-02]. Fever on [day 3|date 2025-03-04], gone [two days later|date 2025-03-06].",
    "Surgery on [2024-12-30|date 2024-12-30]; drain out on [postoperative day 2|date 2025-01-01].",
    "Seen [March 3rd, 2021|date 2021-03-03] at [2:30 pm|time 2021-03-03T14:30] and [the next day|date 2021-03-04].",
    "CT of [3/4/24|date 2024-04-03] and [25/12/2023|date 2023-12-25], but not [31 February 2024|date].",
    "CT of [3/4/24|date 2024-03-04] and [12/25/2023|date 2023-12-25].",
    "Seen [5/5/24|date 2024-05-05]. Admitted [3/6/24|date], with fever on [day 3|date].",
    "Diagnosed in [2009|date 2009], relapsed in [June 2020|date 2020-06] and in [November|date 2020-11].",
    "Ill [the night before last|date 2025-03-10] and [the day before yesterday|date 2025-03-10].",
    "Seen [the week before last|date 2025-W09], and due [two weeks from today|date 2025-03-26].",
    "Fell [yesterday|date 2025-03-11], as on [Monday|date 2025-03-10] and [last week|date 2025-W10].",
    "She will return on [Monday|date 2025-03-17] and in [June|date 2025-06].",
    "Stroke [3 years ago|date 2022] and a fall [two weeks ago|date 2025-02-26], in [December|date 2024-12].",
    "Cough for [twenty-one days|duration P21D], with a [4-hour|duration PT4H] bout for [several days|duration].",
    "Take it [twice daily|frequency PT12H], [q6h|frequency PT6H] or [every other day|frequency P2D].",
    "Oxygen for [16 hours a day|frequency P1D], and dialysis [three days a week|frequency PT56H].",
    "He worsened [two days later|duration P2D], on [day 5|date].",
    "A 58-year-old, aged 58 years, took 2000 mg. BP 120/80, titre 1:16, 30 pack years. It may be a 3D scan.",
]


def extract(texts, **columns):
    rows = [{"report_id": str(n), "text": t, "report_type": "note", **columns} for n, t in enumerate(texts)]
    return {name: table.to_pylist() for name, table in radevents.extract(pa.Table.from_pylist(rows)).items()}


@pytest.mark.parametrize("case", TIMES)
def test_times_are_found_and_normalised(case):
    found = extract([MARK.sub(r"\1", case)], report_time="2025-03-12 09:00")["time_expressions"]
    assert [(row["text"], row["type"], row["value"] or "") for row in found] == MARK.findall(case)


def test_the_settings_give_the_order_of_a_date_that_the_text_leaves_open():
    note = pa.table({"report_id": ["1"], "text": ["Admitted on 3/4/2024."], "report_type": ["note"]})
    found = extract_reports(note, {"temporal": {"date_order": "dmy"}})["time_expressions"]
    assert found["value"].to_pylist() == ["2024-04-03"]


def test_a_report_with_no_time_leaves_relative_dates_open_and_borrows_none():
    found = extract(["Seen on 2 March 2020, and yesterday.", "Worse the next day."])["time_expressions"]
    assert [row["value"] for row in found] == ["2020-03-02", None, None]


def test_only_english_notes_and_histories_are_read():
    report = "HISTORY: Cough since 2019.\nFINDINGS: Nodule unchanged since 2021."
    tables = extract([report, "HISTORY: Cough.\nFINDINGS: Clear."], report_type="radiology")
    assert [row["text"] for row in tables["temporal_events"] + tables["time_expressions"]] == ["Cough", "2019"]
    assert [(row["relation"], row["rule"]) for row in tables["temporal_links"]] == [("begun_by", "since")]
    assert not extract([report], language="sv")["time_expressions"]


def test_stated_and_inferred_links_are_told_apart():
    text = "He had a biopsy before surgery, followed by chemotherapy. "
    text += "He then underwent stenting. He was discharged two days later."
    links = {(k["from_text"], k["to_text"]): k for k in extract([text])["temporal_links"]}
    stated, inferred = links["biopsy", "surgery"], links["biopsy", "discharged"]
    assert (stated["relation"], stated["is_inferred"]) == ("before", False)
    assert (inferred["coarse_relation"], inferred["is_inferred"], inferred["probability"]) == ("before", True, None)


def test_a_note_gets_the_same_links_in_any_batch():
    def links(texts):
        rows = extract(texts)["temporal_links"]
        return sorted((k["from_no"], k["to_no"], k["relation"], k["probability"] or 0) for k in rows)

    texts = [note.text.rstrip(".") for note in NOTES[:3]] + ["Fever and cough after surgery", "The CT showed a mass"]
    assert links(texts) == sorted(link for text in texts for link in links([text]))


@pytest.mark.parametrize("joint", [". ", ", then "])
def test_a_note_with_500_events_is_linked(joint):
    tables = extract([joint.join(["A biopsy before surgery, followed by chemotherapy"] * 170)])
    assert len(tables["temporal_events"]) >= 500
    assert any(row["is_inferred"] for row in tables["temporal_links"])


def test_the_starter_notes_use_every_label_and_hold_no_contradiction():
    assert {mark.type for note in NOTES for mark in note.marks} == set(TASKS["temporal"].classes)
    assert {link.type for note in NOTES for link in note.links} == set(TASKS["temporal"].relations)
    assert [note.report["report_key"] for note in NOTES if close_links(note.links)[1]] == []


@pytest.mark.parametrize("body", ["[CT|scan 1]\n@", "[CT|test 1]\n@ 1 before 2", "[CT|test 1] [MR|test 1]\n@"])
def test_broken_markup_is_refused_with_its_line(body):
    with pytest.raises(UsageError, match="markup:1"):
        parse_notes(f"=== 2025-01-01\n{body}")


def test_scores_tell_original_from_closed_links():
    note = "=== 2025-01-01\n[a|test 1] [b|test 2] [c|date 3]\n@ "
    [gold], [found] = parse_notes(note + "1 before 2; 3 begun_by 2"), parse_notes(note + "3 after 1; 2 during 3")
    assert sorted(links_of(gold, is_closed=False).values()) == ["before", "begins"]
    assert sorted(links_of(gold, is_coarse=True).values()) == ["before", "before", "overlap"]
    assert awareness([gold], [found], is_coarse=False)[:2] == (0.5, 0.5)
    assert awareness([gold], [found], is_coarse=True)[:2] == (1, 1)
    assert time_scores([gold], [found.answered()])["overlapping"]["recall"] == 0


XMI = """<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:c="urn:custom" xmlns:cas="urn:cas">
<c:EVENT xmi:id="1" begin="3" end="8"/><c:CLINENTITY xmi:id="2" begin="3" end="8"/>
<c:TIMEX3 xmi:id="3" begin="9" end="18" timex3Class="DATE" value="2020-02-29" timexLink="4"/>
<c:TIMEX3TimexLinkLink xmi:id="4" role="CONTAINS" target="1"/><c:METADATA xmi:id="5" docTime="2020-03-01"/>
<cas:Sofa xmi:id="6" sofaString="&#128578; Fever yesterday."/></xmi:XMI>"""


def imported(site):
    [label] = LabelStore(Home.at(site.home)).current("temporal")
    words = [f"{label.text[mark.start : mark.end]} {mark.type}" for mark in label.marks]
    return [f"{words[link.head]} {link.type} {words[link.child]}" for link in label.links]


def evaluated(site, capsys, *options):
    capsys.readouterr()
    assert site.command("evaluate", "temporal", "--format", "json", *options) == 0
    return json.loads(capsys.readouterr().out)


def test_xmi_is_imported_and_its_date_reaches_the_model(site, capsys):
    (site.folder / "note.xmi").write_text(XMI)
    assert site.command("labels", "import", site.folder, "--task", "temporal") == 0
    assert imported(site) == ["yesterday date during_inv Fever problem"]
    assert evaluated(site, capsys, "--as-is")["times"]["values_matched"] == 1
    assert site.command("evaluate", "temporal", "--as-is") == 0
    assert "Values matched: 1 of 1" in capsys.readouterr().out


@pytest.mark.parametrize("damage", [("</xmi:XMI>", ""), ('end="18"', 'end="99"'), ("CONTAINS", "CAUSES")])
def test_bad_xmi_is_refused_without_its_text(site, capsys, damage):
    (site.folder / "note.xmi").write_text(XMI.replace(*damage))
    assert site.command("labels", "import", site.folder / "note.xmi", "--task", "temporal") == 2
    assert "Fever" not in capsys.readouterr().err


def test_brat_events_and_groups_become_links_and_survive_an_export(site):
    lines = [
        *(
            "T1\tSign_symptom 4 9\tcough",
            "T2\tMedication 11 18\tcodeine",
            "T3\tDate 19 24\ttoday",
            "T4\tSeverity 0 3\tBad",
        ),
        *("E1\tSign_symptom:T1 ", "E2\tMedication:T2", "E3\tDate:T3", "*\tOVERLAP E2 E3"),
        *("R1\tBEFORE Arg1:E1 Arg2:E2\t", "R2\tMODIFY Arg1:T4 Arg2:E1"),
    ]
    (site.folder / "a.txt").write_text("Bad cough; codeine today.")
    (site.folder / "a.ann").write_text("\n".join(lines))
    links = ["codeine treatment overlap today date", "cough problem before codeine treatment"]
    assert site.command("labels", "import", site.folder / "a.ann", "--task", "temporal") == 0
    assert imported(site) == links
    assert site.command("labels", "export", "--task", "temporal", "--out", site.folder / "out") == 0
    assert site.command("labels", "import", site.folder / "out", "--task", "temporal") == 0
    assert imported(site) == links


@pytest.mark.slow
def test_cross_validation_learns_links_that_beat_both_baselines(site, capsys):
    for number, note in enumerate(NOTES[:15]):
        write_brat(site.folder, str(number), note)
    assert site.command("labels", "import", site.folder, "--task", "temporal") == 0
    scores = evaluated(site, capsys, "--no-starter")["links"]["closed, 12 classes"]
    assert scores["model"]["f1"] > max(scores["always overlap"]["f1"], scores["text order"]["f1"])
