"""radevents init"""

from argparse import Namespace

from radevents.lake.home import Home
from radevents.lake.warehouse import create_home


def main(options: Namespace) -> int:
    """Make an empty home, and say what to do next."""
    home = Home.at(options.home)
    create_home(home)
    print(f"The home is {home.root}, and its settings are in {home.settings.name}.")
    print(f"Put extracts in {home.inbox}/INSTITUTION/, then use `radevents run`.")
    return 0
