"""Load a home's models outside a run."""

from typing import Any

from radevents.cache import cache_folder
from radevents.extractors.store import ModelStore
from radevents.labels.store import LabelStore
from radevents.lake.home import Home
from radevents.settings import read_settings
from radevents.training.registry import Registry


def models_of(home: Home) -> dict[str, Any]:
    """The models that the home's next run would use. A home that does not exist has the starter models."""
    store = ModelStore(home.models if home.private.exists() else cache_folder())
    return store.load_all(
        store.site_models(read_settings(home.settings).extractors, Registry(LabelStore(home)).champion_labels())
    )
