"""The example models and their arguments."""

import json
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "examples" / "models"
NAMES = sorted(path.stem for path in FOLDER.glob("*.mlir"))


def model_path(name: str) -> Path:
    return FOLDER / f"{name}.mlir"


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, as a framework's weights do."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    copy = raw[-raw.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def draw_arguments(name: str) -> list[np.ndarray]:
    """From the ranges in the model's .json file."""
    rng, arrays = np.random.default_rng(0), []
    for each in json.loads((FOLDER / f"{name}.json").read_text())["args"]:
        draw = rng.integers if each["dtype"].startswith("int") else rng.uniform
        arrays.append(aligned(draw(each["low"], each["high"], each["shape"]).astype(each["dtype"])))
    return arrays
