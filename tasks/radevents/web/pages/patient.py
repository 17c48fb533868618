"""One patient over time."""

from collections import defaultdict

from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.web.charts import Point, chart
from radevents.web.finding_names import with_names
from radevents.web.pages.report import addendum_times
from radevents.web.pages.worklist import follow_ups
from radevents.web.request_context import RequestContext

# What is present, and what is denied of a thing that was there before.
FINDINGS = """
    select findings.* replace (coalesce(keys.track_key, findings.track_key) as track_key) from {findings} as findings
    left join (select finding_key, track_key from {track_keys} where patient_key = $key) as keys using (finding_key)
    where is_present or findings.track_key is not null
    order by report_time, is_present desc, size_mm desc nulls last, sentence_no, finding_key
"""
TRACKS = "from finding_tracks where patient_key = $key order by last_size_mm desc nulls last, first_seen, track_key"
EVIDENCE = """
    select report_key, report_time, sentence_no, text, list(distinct criterion order by criterion) as criteria
    from {evidence} group by all order by report_time desc, report_key, sentence_no
"""


def show(context: RequestContext) -> Response:
    """A patient's exams, the things that were followed through them, and what was advised."""
    rows, index, key = context.warehouse.rows, context.warehouse.index, context["key"]
    if not (exams := index.find("patient_key = $key", key=key)):
        raise HTTPException(404, "There is no such patient. Their reports may have been withdrawn or erased.")
    context.audit("opened a patient", (key, None))
    sql, by_report, by_track = index.tables_of(exams), defaultdict(list), defaultdict(list)
    for finding in rows(FINDINGS.format(findings=sql["findings"], track_keys=index.track_keys()), key=key):
        by_report[finding["report_key"]].append(finding)
        by_track[finding["track_key"]].append(finding)
    followed = [row for row in rows(TRACKS, key=key) if row["last_size_mm"] or len(by_track[row["track_key"]]) > 1]
    tracks = [{**track, "sightings": by_track[track["track_key"]]} for track in with_names(followed)]
    for track in tracks:  # a thing that shrank under treatment and grows again is smaller than at first
        measured = [row["size_mm"] for row in track["sightings"] if row["size_mm"]]
        track["last_growth_mm"] = measured[-1] - measured[-2] if len(measured) > 2 else None
    sizes = (
        Point(", ".join(filter(None, (track["name"], track["place"]))), row["report_time"], row["size_mm"])
        for track in tracks
        for row in track["sightings"]
    )
    return context.show(
        "patient",
        exams=exams,
        addenda=addendum_times(context, exams),
        findings={report_key: with_names(findings) for report_key, findings in by_report.items()},
        tracks=tracks,
        sizes=chart(sizes, lambda size: f"{size:g} mm", by_day=True),
        follow_ups=follow_ups(context, "patient_key = $key", {"key": key}),
        asthma=rows("from asthma_status where patient_key = $key order by status_date desc", key=key),
        evidence=rows(EVIDENCE.format(evidence=sql["asthma_evidence"])),
    )
