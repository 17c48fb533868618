"""radevents run --dry-run"""

from argparse import Namespace

from radevents.cli.display import show, show_rows
from radevents.lake.home import Home
from radevents.pipeline.arrivals import describe_unread
from radevents.pipeline.dry_run import rehearse
from radevents.pipeline.state import FileRead

ROWS = 'lake.tonight join row_outcomes using (file_no, "row") where file_no = $file'
READ_AS = f"""
    select institution, report_type, modality, status, count(*) as rows, count(patient_id) as "with patient",
        min(report_time) as "first exam", max(report_time) as "last exam", median(length(text))::int as "usual length"
    from {ROWS} and outcome != 'rejected' group by all order by all limit 40
"""
OUTCOMES = f"""
    select outcome, count(*) as rows, min(line) as "first row",
        coalesce(row_outcomes.reason, if(outcome = 'rejected', 'set aside', '')) as reason
    from {ROWS} group by all order by all
"""


def main(options: Namespace) -> int:
    """Show how each file would be read, what would be left unread, and what would become of its rows."""
    with rehearse(Home.at(options.home), options.files, options.institution, options.replay) as (run, connection):
        failed = run.failed_input_checks
        for delivery in run.deliveries:
            read = run.load(FileRead, delivery.number)
            label = delivery.label(read.key)
            name = label if label == delivery.name else f"{delivery.name} ({label})"
            print(f"\n{name}, by the settings of the source {delivery.institution}")
            if read.rows:
                show_rows(["column", "read from"], list(read.mapping.items()), "Columns")
                show(connection.sql(READ_AS, params={"file": delivery.number}), "Read as")
                show(connection.sql(OUTCOMES, params={"file": delivery.number}), "Would be")
            for sentence in filter(None, describe_unread(read.unread)):
                print(sentence)
            for check in failed:
                if check.file_no == delivery.number:
                    print(f"It would be set aside by {check.check_name}: {check.description}")
        print("\nNothing was stored." if run.deliveries else "There is nothing new to read.")
    return int(bool(failed))
