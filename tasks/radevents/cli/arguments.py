"""The commands and their options."""

import argparse
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

HOME_HELP = "the home folder (default: $RADEVENTS_HOME, else ./radevents-home)"


def build_parser() -> argparse.ArgumentParser:
    """The parser of all commands. Each is carried out by `main` in the module of its name."""
    parser = argparse.ArgumentParser(
        prog="radevents",
        description="Turn radiology reports into event tables. To see it work: radevents demo",
        epilog="Exit 0 is success, 1 a failed run or check, 2 a wrong call.",
    )
    parser.add_argument("--home", metavar="DIR", help=HOME_HELP)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    command = partial(_command, commands)
    command("demo", "fetch the second reader, and run the nightly job on fictional reports in a home of its own")
    command("init", "write an empty home with a commented radevents.toml")
    run = command("run", "the nightly job, on the files named or else on the inbox and the sources")
    run.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="tables, JSON, HL7, FHIR, archives, or folders"
    )
    run.add_argument("--date", type=_day, metavar="DAY", help="the day that the run is for (default: today)")
    run.add_argument("--workers", type=_positive, metavar="N", help="processes that extract (default: one per core)")
    run.add_argument(
        "--dry-run", action="store_true", help="show how files and sources would be read, and store nothing"
    )
    run.add_argument("--replay", action="store_true", help="also read what was rejected again, by today's settings")
    forget = command("forget", "erase a patient from the home, and keep them out")
    forget.add_argument("--institution", required=True, metavar="NAME")
    forget.add_argument("--patient", required=True, metavar="ID")
    extract = command("extract", "write the extracted tables as Parquet, with no home")
    extract.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="tables, JSON, HL7, FHIR, archives, or folders"
    )
    extract.add_argument("--out", required=True, type=Path, metavar="DIR", help="where to write TABLE.parquet")
    for reader in (run, extract):
        reader.add_argument("--institution", metavar="NAME", help="the sender of rows that name none")
    sql = command("sql", "query the warehouse")
    sql.add_argument("query", metavar="QUERY", help="DuckDB SQL")
    sql.add_argument("--format", choices=("table", "csv", "json"), default="table")
    dbt = command("dbt", "run dbt on the home's models, and leave what is published alone")
    dbt.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGS", help="such as build, test or docs generate")
    status = command("status", "show the last runs, rejects, checks and models")
    status.add_argument("--format", choices=("table", "json"), default="table", help="json exits 1 on any problem")
    status.add_argument("--rejected-ids", action="store_true", help="list each rejected row's report and patient id")
    status.add_argument("--file", metavar="LABEL", help="show the name of a file that a message calls file-3fa2c19b07")
    status.add_argument(
        "--max-age-hours", type=_positive, default=26, metavar="N", help="an older last run is a problem (default: 26)"
    )
    copy = command("copy", "bring Postgres up to date now, as each run does")
    copy.add_argument("--afresh", action="store_true", help="send every row again")
    copy.add_argument("--take-over", action="store_true", help="replace the tables that another home has copied there")
    digest = command("digest", "send the morning digest if it has not gone yet, as each run does")
    digest.add_argument("--dry-run", action="store_true", help="show it, and send nothing")
    digest.add_argument("--again", action="store_true", help="send one even if that day's has gone")
    airflow = command("airflow", "start Airflow with the nightly DAG, on loopback")
    airflow.add_argument("--port", type=_positive, default=8080, metavar="N", help="default: 8080")
    _add_labels(_actions(command("labels", "import, export, compare and refine labels")))
    _add_training(command)
    _add_snapshots(_actions(command("snapshot", "make, list, verify, compare and export research snapshots")))
    _add_users(_actions(command("users", "manage the workbench's accounts, and read its audit log")))
    serve = command("serve", "open the web workbench, on loopback")
    serve.add_argument("--port", type=_positive, default=8700, metavar="N", help="default: 8700")
    return parser


def _add_users(action: Any) -> None:
    add = action("add", "add an account, or set its roles and password anew; asks for the password")
    add.add_argument("name", metavar="NAME")
    roles = ("read", "coordinate", "review", "adjudicate")
    add.add_argument("--role", action="extend", nargs="+", default=[], choices=roles, help="default: read")
    add.add_argument("--no-password", action="store_true", help="for someone whom the sign-in proxy names")
    action("remove", "remove an account").add_argument("name", metavar="NAME")
    action("list", "list the accounts")
    action("audit", "write who opened which patient and who exported what, as CSV")


def _command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    added = commands.add_parser(name, help=summary, description=summary)
    own_help = HOME_HELP.replace("-home", "-demo") if name == "demo" else HOME_HELP
    added.add_argument("--home", metavar="DIR", default=argparse.SUPPRESS, help=own_help)
    return added


def _actions(parser: argparse.ArgumentParser, is_required: bool = True) -> Any:
    return partial(_command, parser.add_subparsers(dest="action", required=is_required, metavar="ACTION"))


def _add_snapshots(action: Any) -> None:
    create = action("create", "freeze the corpus, labels and tables as a de-identified folder of Parquet")
    create.add_argument("name", metavar="NAME")
    create.add_argument("--institution", action="extend", nargs="+", default=[], metavar="NAME", help="only theirs")
    create.add_argument("--modality", action="extend", nargs="+", default=[], metavar="CODE", help="only these")
    create.add_argument("--since", type=_day, metavar="DAY", help="only exams on or after that day")
    create.add_argument("--until", type=_day, metavar="DAY", help="only exams on or before that day")
    create.add_argument("--where", metavar="SQL", help="only rows of `reports` that meet this condition")
    create.add_argument("--workers", type=_positive, default=2, metavar="N", help="processes that extract (default: 2)")
    either = create.add_mutually_exclusive_group()
    either.add_argument("--identified", action="store_true", help="keep names, ids and true dates")
    either.add_argument(
        "--remove", action="extend", nargs="+", default=[], choices=("ethnicity", "relation"), help="remove these too"
    )
    create.add_argument(
        "--keep-columns",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="copy these of your own columns as they are, with no de-identification",
    )
    action("list", "show the home's snapshots")
    either_help = "a snapshot's name, or the path of its folder"
    action("verify", "check a snapshot's files against its manifest").add_argument("name", help=either_help)
    diff = action("diff", "show what differs between two snapshots")
    diff.add_argument("old", help=either_help)
    diff.add_argument("new", help=either_help)
    export = action("export", "write a snapshot as OMOP CDM 5.4, BRAT or CSV")
    export.add_argument("name", help=either_help)
    export.add_argument("--format", required=True, choices=("omop", "brat", "csv"))
    export.add_argument("--out", required=True, type=Path, metavar="DIR")
    export.add_argument(
        "--vocabulary", type=Path, metavar="DIR", help="your OMOP vocabulary folder, to fill concept ids"
    )


def _add_labels(action: Any) -> None:
    action("list", "show each task's labels")
    importing = action("import", "add labels from BRAT folders, or CoNLL 2007, XMI or CSV files")
    importing.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    importing.add_argument("--task", help="what they label; a CSV file may name it in a column")
    importing.add_argument("--institution", metavar="NAME", help="whose reports they are, when ids do not tell")
    importing.add_argument("--adjudication", action="store_true", help="they overrule other labels")
    importing.add_argument("--own-schema", action="store_true", help="trees with types of their own, as a new task")
    exporting = action("export", "write labels, a pre-marked collection, or a sample of output")
    exporting.add_argument("--out", required=True, type=Path, metavar="PATH")
    exporting.add_argument(
        "--format", choices=("brat", "conll", "csv"), help="default: by the ending of --out, else brat"
    )
    instead = exporting.add_mutually_exclusive_group()
    instead.add_argument("--collection", type=_positive, metavar="N", help="that collection, pre-marked, to annotate")
    instead.add_argument("--sample", type=_positive, metavar="N", help="that many random rows of output, to audit")
    exporting.add_argument("--seed", type=int, default=0, help="for another sample")
    agreement = action("agreement", "compare annotators")
    refine = action("refine", "find where labels and model disagree, and log the step")
    refine.add_argument("--out", type=Path, metavar="FILE.csv", help="where to write the disagreements")
    refine.add_argument("--adjudications", type=Path, metavar="PATH", help="decisions to take in first")
    for parser in (exporting, agreement, refine):
        parser.add_argument("--task", required=True)
    for parser in (importing, exporting, refine):
        parser.add_argument("--annotator", metavar="NAME", help="whose labels they are")


def _add_training(command: Any) -> None:
    command("train", "train a challenger for each task whose labels have changed").add_argument("task", nargs="?")
    evaluate = command("evaluate", "cross-validate a task on its labels")
    evaluate.add_argument("--as-is", action="store_true", help="train nothing: score the model in use")
    evaluate.add_argument("--keep-repeats", action="store_true", help="also score texts that training has seen")
    evaluate.add_argument("--format", choices=("table", "json"), default="table")
    experiment = command("experiment", "run the published grid for a task, to a table and a plot")
    experiment.add_argument("--out", type=Path, default=Path("experiments"), metavar="DIR")
    experiment.add_argument("--thresholds", nargs="+", type=_positive, metavar="N", help="numbers of features to keep")
    for parser in (evaluate, experiment):
        parser.add_argument("task")
        parser.add_argument("--no-starter", action="store_true", help="train on the site's labels alone")
    action = _actions(command("models", "list, show, download, promote and roll back models"), is_required=False)
    action("list", "list every version")
    action("download", "fetch the second reader's base model from the Hugging Face hub")
    action("show", "show a task's card and top features").add_argument("task")
    action("rollback", "go back to the champion before").add_argument("task")
    promote = action("promote", "make a version the champion")
    promote.add_argument("task")
    promote.add_argument("version", type=int)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"radevents {version('radevents')}")
        parser.exit()


def _day(value: str) -> date:
    try:
        return date.fromisoformat(value)
    except ValueError:
        raise argparse.ArgumentTypeError("write the day as YYYY-MM-DD") from None


def _positive(value: str) -> int:
    if not value.isdecimal() or not 0 < int(value) < 65536:
        raise argparse.ArgumentTypeError("give a whole number from 1 to 65535")
    return int(value)
