"""Step: try a challenger for each task whose labels have changed, and have the champions' models in the home."""

from radevents.extractors.store import ModelStore
from radevents.labels.store import LabelStore
from radevents.pipeline.run import Run
from radevents.pipeline.state import Corpus, WantedModels
from radevents.training.challenge import challenge_all
from radevents.training.registry import Registry


def prepare(run: Run) -> None:
    """Give a new home its first models while its extracts are still being read."""
    if not run.parent.models:
        ModelStore(run.home.models).site_models(run.settings.extractors)


def execute(run: Run) -> None:
    """Settle which models the run wants, and train any that the home lacks."""
    label_store = LabelStore(run.home, run.load(Corpus).draft)
    challenge_all(label_store)
    champions = Registry(label_store).champion_labels()
    run.save(WantedModels(ModelStore(run.home.models).site_models(run.settings.extractors, champions)))
