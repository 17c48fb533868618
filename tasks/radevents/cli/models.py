"""radevents models"""

import json
from argparse import Namespace

from radevents.cli.display import percent, show_rows
from radevents.cli.labels import open_label_store
from radevents.cli.second_reader import download_second_reader, next_second_reader
from radevents.extractors import TASKS
from radevents.lake.home import Home
from radevents.training.registry import Registry

TOP_FEATURES = 8


def main(options: Namespace) -> int:
    """List, show or download models, or change which is the champion."""
    if options.action == "download":
        download_second_reader()
        return 0
    registry = Registry(open_label_store(Home.at(options.home)))
    if options.action == "show":
        _show(registry, options.task)
    elif options.action == "promote":
        registry.promote(options.task, options.version)
        print(f"{options.task} version {options.version} is the champion. The next run extracts history again with it.")
    elif options.action == "rollback":
        print(f"{options.task} version {registry.roll_back(options.task)} is the champion again, from the next run.")
    else:
        _list(registry)
        print(next_second_reader(registry.label_store.home))
    return 0


def _list(registry: Registry) -> None:
    rows = []
    for name in registry.label_store.tasks:
        champion = registry.champions(name)[-1]
        if name in TASKS:
            rows.append([name, 0, "champion" * (champion == 0), 0, "", "the starter model"])
        for version in registry.versions(name):
            score = percent(version["scores"]["challenger"]) if version.get("scores") else ""
            number = version["version"]
            rows.append(
                [name, number, "champion" * (champion == number), len(version["label_ids"]), score, version["reason"]]
            )
    show_rows(["task", "version", "", "site labels", "held-out F1", "note"], rows)


def _show(registry: Registry, name: str) -> None:
    from radevents.learn.inspection import top_features
    from radevents.training.trials import Trials

    trials = Trials(registry.label_store, task := registry.label_store.task(name))
    model, version = (task.extractor, trials.fingerprints[task.extractor]), registry.champions(name)[-1]
    record = (
        {key: value for key, value in registry.versions(name)[version - 1].items() if key != "label_ids"}
        if version
        else {}
    )
    print(json.dumps({"task": name, "version": version, **record, "model": trials.store.card(*model)}, indent=1))
    for path in sorted(trials.store.path(*model).glob(f"{task.part}*.npz")):
        others = [other for other in TASKS if other != task.part and other.startswith(task.part)]
        if path.stem not in others and (features := top_features(path.with_suffix(""), TOP_FEATURES)):
            show_rows(
                ["label", "top features"], [[label, "; ".join(names)] for label, names in features.items()], path.stem
            )
