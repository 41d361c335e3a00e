"""The synthetic databases of Dhurandhar and Dobra: the schema of their Figure 6, and Tables VI to XVII."""

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats
from relpipe._io.readers.frames import KINDS_ENTRY

_A, _B, _C, _D = 0.04, 0.0017, 0.0313, 0.0104

# The 24 cells of each class, by X (4), then Y (2), then L (3); a shorter list repeats.
# The paper's Table VII lacks its last row, which is a guess that gives back the published AID and IC error.
_CELLS = {
    "VI": ([_A], [_B]),
    "VII": (
        [0.1, 0, 0, 0, 0, 0, 0.14, 0, 0, 0.005, 0, 0] + [0.1, 0, 0, 0.005, 0, 0] * 2,
        [0, 0.005, 0, 0, 0.1, 0.085, 0, 0.005, 0.04, 0, 0.1, 0] + [0, 0.005, 0, 0, 0.1, 0] * 2,
    ),
    "VIII": ([_A] * 3 + [_B] * 6 + [_A] * 15, [_B] * 3 + [_A] * 6 + [_B] * 15),
    "IX": ([_B] * 12 + [_A] * 12, [_A] * 12 + [_B] * 12),
    "X": ([_B, _B, _A], [_A, _A, _B]),
    "XI": ([0.056, 0.0417, 0.0006], [0.0016, 0.005, 0.02]),
    "XII": ([_C], [_D]),
    "XIII": ([_D] * 9 + [_C] * 15, [_C] * 9 + [_D] * 15),
    "XIV": ([0.05, _B, _B], [0.0037, 0.058, 0.01]),
    "XV": ([0.05, _B, _B], [0.0317, 0.03, 0.01]),
    "XVI": ([_D, _C, _C], [_C, _D, _D]),
    "XVII": ([0.0222], [0.0196]),
}
SETTINGS = tuple(_CELLS)
TARGET = "paper.area"


def probabilities(setting: str) -> Floats:
    """Return the joint distribution of (X, Y, L, class). The published cells add up to about 1, and are rescaled."""
    cells = np.column_stack([np.resize(each, 24) for each in _CELLS[setting]])
    return np.reshape(cells / cells.sum(), (4, 2, 3, 2))


def generate(setting: str, rows: int, seed: int, *, paired: bool = False, noise: int = 0) -> dict[str, pd.DataFrame]:
    """Draw a database from one setting. `relpipe.synthetic` describes the arguments."""
    random, cells = np.random.default_rng(seed), probabilities(setting)
    x, y, clique, area = np.unravel_index(random.choice(cells.size, rows, p=cells.ravel()), cells.shape)
    key = {"paper_id": np.arange(1, rows + 1)}
    name, association = np.array([f"author{at}" for at in range(1, 5)])[x], np.array(["IEEE", "ACM"])[y]
    own = {"clique": np.array(["l1", "l2", "l3"])[clique], "area": np.array(["AI", "Graphics"])[area]}
    own |= {f"noise{at}": random.choice(["u", "v"], rows) for at in range(1, noise + 1)}
    if paired:
        tables = {"paper": pd.DataFrame(key | own | {"pair": np.char.add(np.char.add(name, " "), association)})}
    else:
        tables = {
            "paper": pd.DataFrame(key | own),
            "author": pd.DataFrame(key | {"name": name}),
            "journal": pd.DataFrame(key | {"association": association}),
        }
    for frame in tables.values():
        frame.attrs[KINDS_ENTRY] = {"clique": "group", "pair": "category", "name": "category"}
    return tables
