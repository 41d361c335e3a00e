"""The synthetic databases of Dhurandhar and Dobra: the schema of their Figure 6, and Tables VI to XVII."""

import numpy as np
import pandas as pd

from relpipe._core.evidence import Floats
from relpipe._io.readers.frames import KINDS_ENTRY
from relpipe._papers.published import PUBLISHED

_CELLS = PUBLISHED["cells"]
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
