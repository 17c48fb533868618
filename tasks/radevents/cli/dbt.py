"""radevents dbt"""

from argparse import ArgumentParser, Namespace

from radevents.errors import UsageError
from radevents.lake.home import Home
from radevents.pipeline.dbt_command import dbt_folder, run_dbt


def main(options: Namespace) -> int:
    """Hand the arguments to dbt, all but --home, wherever it stands."""
    parser = ArgumentParser(prog="radevents dbt", add_help=False, allow_abbrev=False)
    parser.add_argument("--home", default=options.home)
    ours, arguments = parser.parse_known_args(options.arguments)
    if not arguments:
        raise UsageError("name a dbt command, such as `radevents dbt build`")
    home = Home.at(ours.home)
    is_successful = run_dbt(home, arguments)
    if is_successful and arguments[:2] == ["docs", "generate"]:
        print(f"The documentation is in {dbt_folder(home) / 'target'}. To read it: radevents dbt docs serve")
    return int(not is_successful)
