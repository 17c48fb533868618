"""Find reports by their findings, without reading the findings' files again.

Millions of findings have few distinct descriptions. The temporary table `descriptions` has each once, and `described`
says which reports have it, so a filter is tested once for each description and the rest is a join of numbers.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from radevents.web.warehouse import Row, Warehouse

COMPARED = "concept, organ, size_mm, certainty, change, is_present"
# A diagnosis that is offered for a finding has a row only in report_findings, and a category may be the whole exam's.
GROUPED = """
    create temp table grouped as
    with searchable as (
        select
            'finding' as source, report_key, finding_key, sentence_no, {compared}, site, laterality, composition,
            if(concept is null, attr, null) as attr, concat_ws(' ', category_system, category) as category
        from {findings}
        union all by name
        select 'diagnosis' as source, report_key, finding_key, {compared} from {report_findings}
        where hash(finding_key, {compared}) not in (select hash(finding_key, {compared}) from {findings})
        union all by name
        select
            'assessment' as source, report_key, sentence_no, concat_ws(' ', system, category) as category,
            true as is_present
        from {assessments}
    )
    select
        searchable.* exclude (report_key, finding_key, sentence_no),
        list(struct_pack(number, sentence_no, finding := if(finding_key is null, null, hash(finding_key)))) as places
    from searchable join report_index using (report_key) group by all;

    create temp table descriptions as select rowid::int as description, * exclude (places) from grouped;
    create temp table described as
    from (select rowid::int as description, unnest(places, recursive := true) from grouped) order by number;
    drop table grouped
"""


class FindingIndex:
    """The findings of one published version. Reports go by their `number` in report_index."""

    def __init__(self, warehouse: "Warehouse") -> None:
        self.warehouse = warehouse
        tables = {name: warehouse.index.whole(name) for name in ("findings", "report_findings", "assessments")}
        warehouse.execute(GROUPED.format(compared=COMPARED, **tables))

    def having(self, numbers: np.ndarray, condition: str, **given: object) -> np.ndarray:
        """Those of the reports in which one description meets the whole condition."""
        query = f"select number from described semi join (from descriptions where {condition}) using (description)"
        has_one = np.zeros(self.warehouse.index.size, bool)
        has_one[self.warehouse.table(query, **given)[0].to_numpy()] = True
        return numbers[has_one[numbers]]

    def of_reports(self, numbers: Sequence[int], condition: str, **given: object) -> list["Row"]:
        """Those reports' rows, the largest first. `is_wanted` says which meet the condition."""
        query = f"""
            select *, coalesce({condition}, false) as is_wanted
            from described join descriptions using (description) where number in ({", ".join(map(str, numbers))})
            order by size_mm desc nulls last, sentence_no, concept, laterality, site, finding
        """
        return self.warehouse.rows(query, **given) if numbers else []
