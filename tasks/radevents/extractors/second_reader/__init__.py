"""The second reader: a small transformer that is asked about the few sentences on which a linear model is in doubt.

It is all-MiniLM-L6-v2, which the user fetches (base_model.py), with our LoRA adapter merged in (encoder.py). A head for
each task turns the encoder's vector of a span into log odds, and those are added to the linear model's (opinion.py).
The adapter learns from the starter labels alone (rebuild.py), and a site's labels train the heads again.

It makes no table of its own. An extractor that declares `second_reader_tasks` gets the encoder and the starter heads
in its model's folder when the base model is at hand. Without them the linear models decide alone.
"""

from pathlib import Path

SECOND_READER = "second_reader"  # its name in the settings and on a model's card
ADAPTER = Path(__file__).with_name("adapter.npz")  # with the classes of its heads in adapter.json
