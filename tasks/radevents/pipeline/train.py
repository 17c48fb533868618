"""Step: have the models that the settings call for in the home."""

from radevents.extractors.store import ModelStore, cached_models
from radevents.pipeline.run import Run


def execute(run: Run) -> None:
    store, fingerprints = cached_models(run.settings.extractors, fallback=run.home.models)
    ModelStore(run.home.models).copy_from(store, fingerprints)
    run.save("models", fingerprints)
