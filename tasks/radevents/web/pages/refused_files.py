"""The files that runs have refused. The Overview lists each until it is loaded, or a person says that it is dealt with.

A file is known by its content. Another file of its name may be the mended one, or only the next night's, and nothing
but a person can tell which.
"""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from radevents.lake.journal import Journal, now
from radevents.web.accounts import COORDINATE
from radevents.web.request_context import RequestContext
from radevents.web.warehouse import Row

JOURNAL, LONGEST_REASON = "refused_files", 1000
# A run that loads a file takes it out of `rejects`.
REFUSED = """
    with accepted as (
        select subject as source_file, max(institution) as institution, run_date, started_at
        from quality_checks join runs using (run_id)
        where gate = 'input' and status != 'failed' group by subject, run_id, run_date, started_at
        having bool_and(is_passed)
    )
    select
        concat_ws(' ', run_id, file_key, institution) as refusal, source_file, institution, run_date,
        string_agg(reason, ' ' order by reason) as reason,
        (
            select min(accepted.run_date) from accepted
            where accepted.source_file = rejects.source_file and accepted.started_at > runs.started_at
                and coalesce(accepted.institution = rejects.institution, true)
        ) as name_loaded_on
    from rejects join runs using (run_id) where "row" is null
    group by run_id, file_key, source_file, institution, run_date, started_at
    order by started_at desc, source_file, institution
"""


def refused_files(context: RequestContext) -> list[Row]:
    """Newest first. One that is dealt with has the journal's record of that as `cleared`."""
    warehouse = context.warehouse
    records = [] if warehouse.is_read_only else Journal(warehouse.home, JOURNAL).read()
    cleared = {record["refusal"]: record for record in records}
    return [{**row, "cleared": cleared.get(row["refusal"])} for row in warehouse.kept(REFUSED)]


def clear(context: RequestContext) -> Response:
    """Take one file off the list, with who did so and why."""
    context.require(COORDINATE)
    if not context["reason"]:
        raise HTTPException(400, "Nothing was saved: say how this file was dealt with.")
    if not any(row["refusal"] == context["refusal"] and not row["cleared"] for row in refused_files(context)):
        raise HTTPException(409, "Nothing was saved: that file has left the list since this page was loaded.")
    record = {"refusal": context["refusal"], "reason": context["reason"][:LONGEST_REASON], "who": context.who}
    Journal(context.warehouse.home, JOURNAL).append([{**record, "at": now()}])
    return context.redirect(context.link())
