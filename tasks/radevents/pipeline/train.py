"""Step: try a challenger for each task whose labels have changed, and have the champions' models in the home."""

from typing import Any

from radevents.extractors.store import ModelStore, cache_folder
from radevents.labels.challenge import challenge_all
from radevents.labels.registry import Registry
from radevents.labels.shelf import Shelf
from radevents.lake.home import Home
from radevents.pipeline.run import Run
from radevents.settings import read_settings


def execute(run: Run) -> None:
    shelf = Shelf(run.home, run.draft("corpus"))
    challenge_all(shelf)
    run.save("models", ModelStore(run.home.models).site_models(run.settings.extractors, Registry(shelf).taught()))


def models_of(home: Home) -> dict[str, Any]:
    """The models that the home's next run would use. A home that does not exist has the starter models."""
    store = ModelStore(home.models if home.private.exists() else cache_folder())
    return store.load_all(store.site_models(read_settings(home.settings).extractors, Registry(Shelf(home)).taught()))
