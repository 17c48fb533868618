"""Which reports a snapshot holds, and what the home knows of their patients."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import duckdb

from radevents.errors import UsageError
from radevents.lake.home import Home
from radevents.lake.manifest import Manifest
from radevents.lake.schemas import PATIENT_IDS
from radevents.lake.views import stored_rows, warehouse_views
from radevents.snapshots.pseudonyms import Key
from radevents.snapshots.staff import STAFF_COLUMNS
from radevents.tables import TEXT

IDENTITIES = dict.fromkeys(("report_key", "patient_key", "patient_name", "birth_date"), (TEXT, ""))
LATEST_IDS = 200  # of a patient's other reports, which a text may cite
NARROW_DAYS = 90


@dataclass(frozen=True)
class Cohort:
    """The conditions that a report must all meet. One that is empty lets every report pass."""

    institutions: Sequence[str] = ()
    modalities: Sequence[str] = ()
    since: date | None = None
    until: date | None = None
    where: str | None = None

    @property
    def is_whole(self) -> bool:
        """Whether it has no condition, and so holds every report."""
        return not any(vars(self).values())

    def describe(self, key: Key | None, ordinary: Collection[str]) -> dict[str, Any]:
        """For the manifest. With a key, it names no one."""
        # Shifted dates beside a narrow range of true ones would give the shifts away.
        is_narrow = key and self.since and ((self.until or date.today()) - self.since).days < NARROW_DAYS
        return {
            "institutions": [key.pseudonym("institution", name) if key else name for name in self.institutions],
            "modalities": [code.upper() for code in self.modalities],
            "since": self.since and self.since.isoformat()[: 4 if is_narrow else 10],
            "until": self.until and self.until.isoformat()[: 4 if is_narrow else 10],
            "where": _masked(self.where, ordinary) if key and self.where else self.where,
        }


def _masked(sql: str, ordinary: Collection[str]) -> str:
    """Without comments, numbers and any string that is not plain lower-case words."""

    def mask(match: re.Match[str]) -> str:
        is_plain = match[0][0] == "'" and all(word in ordinary for word in re.findall(r"[^\W_]+", match[0]))
        return (
            match[0]
            if is_plain and not re.search(r"name|text|institution|department|diagnosis|_id", sql, re.I)
            else "?"
        )

    return re.sub(r"'(?:[^']|'')*'|\$(\w*)\$.*?\$\1\$|--[^\n]*|/\*.*?\*/|\b\d[\d._]*", mask, sql, flags=re.S)


def written_date_orders(connection: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """The institutions that put the day first, by the dates in their texts that can be read only one way."""
    past_twelve, up_to_twelve = "(?:1[3-9]|2[0-9]|3[01])", "(?:0?[1-9]|1[0-2])"
    day_first, month_first = (
        rf"count_if(regexp_matches(text, '(?:^|[\s(:]){one}[-/.]{other}[-/.](?:19|20)?\d\d\b'))"
        for one, other in ((past_twelve, up_to_twelve), (up_to_twelve, past_twelve))
    )
    query = f"select institution from reports where language != 'sv' group by 1 having {day_first} > {month_first}"
    return {name: "dmy" for (name,) in connection.execute(query).fetchall()}


def staff_names(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """Everyone who read or ordered any of the home's exams, or decided on a follow-up."""
    queries = [f"select {column} as name from reports" for column in STAFF_COLUMNS]
    names = " union ".join([*queries, "select decided_by from follow_ups"])
    return [name for (name,) in connection.execute(names).fetchall() if name]


def radiologists(connection: duckdb.DuckDBPyConnection) -> dict[tuple[str, str], str]:
    """The person for each institution and name as written. A warehouse of an earlier release has no such table."""
    if not connection.execute("from duckdb_views() where view_name = 'radiologist_names'").fetchall():
        return {}
    rows = connection.execute("select institution, written_name, radiologist from radiologist_names").fetchall()
    return {(institution, written): person for institution, written, person in rows}


def define_cohort(connection: duckdb.DuckDBPyConnection, home: Home, manifest: Manifest, cohort: Cohort) -> int:
    """Makes the warehouse's views, and the tables `cohort` and `known`. Returns how many reports are chosen."""
    for name, (_, query) in warehouse_views(home, manifest).items():
        connection.execute(f"create view {name} as {query}")
    present = {name for (name,) in connection.execute("select distinct institution from reports").fetchall()}
    if missing := set(cohort.institutions) - present:
        raise UsageError(f"the warehouse has no institution {min(missing)}")
    chosen = """
        (len($institutions) = 0 or list_contains($institutions, institution))
        and (len($modalities) = 0 or list_contains($modalities, modality))
        and ($since is null or report_time::date >= $since) and ($until is null or report_time::date <= $until)
    """
    values = {
        "institutions": list(cohort.institutions),
        "modalities": [code.upper() for code in cohort.modalities],
        "since": cohort.since,
        "until": cohort.until,
    }
    try:
        connection.table("reports").filter("true" if cohort.where is None else cohort.where).create_view("meeting")
        connection.execute(f"create table cohort as select report_key, patient_key from meeting where {chosen}", values)
    except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
        raise UsageError(f"--where takes a condition on `reports`: {error}") from None
    except (duckdb.ConversionException, duckdb.InvalidInputException):
        raise UsageError("--where cannot be applied to `reports`: try it with `radevents sql`") from None
    connection.execute(
        f"""
        create table known as
        with identities as ({stored_rows(IDENTITIES, manifest.paths(home, "identities"))}),
        subjects as (select *, coalesce(patient_key, report_key) as subject from reports),
        named as (
            select subject, list(distinct patient_name) filter (patient_name is not null) as names,
                list(distinct birth_date) filter (birth_date is not null) as births
            from (
                select subject, patient_name, birth_date from identities join subjects using (report_key)
                union select patient_key, patient_name, birth_date from identities
            )
            group by subject
        ),
        -- Also the ids that were merged away, and those that a feed gave beside the patient's own.
        used as (
            select distinct subject, versions.institution, versions.patient_id
            from (select report_key, institution, patient_id from reports union all
                select report_key, institution, patient_id from report_versions) as versions
            join subjects using (report_key)
        ),
        patient_ids as (
            select subject, list(distinct split_part(id, '^^^', 1)) filter (id != '') as patient_ids
            from (
                select subject, unnest(split(concat_ws('~', patient_id, other_patient_ids), '~')) as id
                from used left join ({stored_rows(PATIENT_IDS, manifest.paths(home, "patient_ids"))})
                using (institution, patient_id)
            )
            group by subject
        )
        select subject, coalesce(patient_ids, []) || report_ids as ids, names, births
        from (
            select subject, max_by(report_id, (report_time, report_key), {LATEST_IDS}) as report_ids
            from subjects group by subject
        ) left join patient_ids using (subject) left join named using (subject)
        """
    )
    [(count,)] = connection.execute("select count(*) from cohort").fetchall()
    return count
