"""Step: try a challenger for each task whose labels have changed, and have the champions' models in the home."""

from typing import Any

from radevents.extractors.store import ModelStore, cache_folder
from radevents.labels.store import LabelStore
from radevents.lake.home import Home
from radevents.pipeline.run import Run
from radevents.settings import read_settings
from radevents.training.challenge import challenge_all
from radevents.training.registry import Registry


def execute(run: Run) -> None:
    label_store = LabelStore(run.home, run.draft("corpus"))
    challenge_all(label_store)
    run.save(
        "models",
        ModelStore(run.home.models).site_models(run.settings.extractors, Registry(label_store).champion_labels()),
    )


def models_of(home: Home) -> dict[str, Any]:
    """The models that the home's next run would use. A home that does not exist has the starter models."""
    store = ModelStore(home.models if home.private.exists() else cache_folder())
    return store.load_all(
        store.site_models(read_settings(home.settings).extractors, Registry(LabelStore(home)).champion_labels())
    )
