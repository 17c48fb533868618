"""Models on disk: JSON for names and NumPy arrays for weights, never pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np


def save_weights(stem: Path, names: dict[str, Any], arrays: dict[str, Any]) -> None:
    """As STEM.json and STEM.npz."""
    stem.with_suffix(".json").write_text(json.dumps(names), encoding="utf-8")
    np.savez_compressed(stem.with_suffix(".npz"), **arrays)


def load_weights(stem: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The names and the arrays that save_weights wrote."""
    with np.load(stem.with_suffix(".npz"), allow_pickle=False) as arrays:
        return json.loads(stem.with_suffix(".json").read_text(encoding="utf-8")), dict(arrays)
