"""radevents train"""

from argparse import Namespace

from radevents.cli.display import percent
from radevents.cli.labels import open_label_store
from radevents.lake.home import Home
from radevents.training.challenge import challenge_all


def main(options: Namespace) -> int:
    """Train the challengers that are due, and say which were promoted."""
    label_store = open_label_store(Home.at(options.home))
    records = challenge_all(label_store, options.task and label_store.task(options.task).name)
    for record in records:
        scores = ", ".join(f"{role} {percent(score)}" for role, score in record.get("scores", {}).items())
        verdict = "is promoted" if record["is_promoted"] else "is not promoted"
        print(
            f"{record['task']} version {record['version']} {verdict}: {record['reason']}."
            + f" F1: {scores}." * bool(scores)
        )
    if not records:
        print("No task's labels have changed.")
    elif any(record["is_promoted"] for record in records):
        print("The next `radevents run` extracts history again with it.")
    return int(not all(record["is_trained"] for record in records))
