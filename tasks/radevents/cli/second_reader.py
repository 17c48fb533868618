"""Fetch the second reader's base model for `demo` and `models download`, and say whether a home will use it."""

from radevents.cache import cache_folder
from radevents.extractors.second_reader.base_model import MEGABYTES, NAME, REPOSITORY, BaseModelFiles
from radevents.lake.home import Home
from radevents.settings import read_settings


def download_second_reader() -> None:
    """Fetch the base model into the user's cache unless it is there, and say what happens."""
    base = BaseModelFiles(cache_folder())
    if base.is_at_hand:
        print(f"The second reader's base model is in {base.folder} already.")
        return
    print(
        f"Fetching the second reader's base model, {REPOSITORY} ({MEGABYTES} MB), from the Hugging Face hub.",
        flush=True,
    )
    base.download()
    print(f"It is kept in {base.folder}. Each of your homes takes it up on its next run, and extracts history again.")


def next_second_reader(home: Home) -> str:
    """A sentence on whether the home's next run will use the second reader."""
    chosen = read_settings(home.settings).second_reader
    if not chosen.enabled:
        return "The linear models run alone, since the settings turn the second reader off."
    if chosen.folder or any(BaseModelFiles(folder).is_at_hand for folder in (home.models, cache_folder())):
        return f"The second reader ({NAME} with our adapter) is asked about doubtful sentences."
    return "The linear models run alone. For a second reader of doubtful sentences, use `radevents models download`."
