"""`relpipe.synthetic`: the first paper's generator."""

import pandas as pd

from relpipe._core.checks import check_choice, check_whole
from relpipe._papers import generator


def synthetic(
    setting: str, *, rows: int = 3000, seed: int = 0, paired: bool = False, noise: int = 0
) -> dict[str, pd.DataFrame]:
    """Generate a fully labeled database as Dhurandhar and Dobra do. Its target is "paper.area".

    Args:
        setting: The table of the paper's appendix, "VI" to "XVII".
        rows: How many papers.
        seed: The seed of the draws.
        paired: Give only `paper`, with the author and the journal's association as one column, `pair`.
        noise: How many uninformative columns to add.

    Returns:
        The tables `paper`, `author` and `journal`, to use as a source. All papers with the same `clique` (the paper's
        L) cite each other: that column is a direct group, which the frames remember.

    Examples:
        >>> import relpipe
        >>> len(relpipe.synthetic("VII", rows=200)["paper"])
        200
    """
    check_choice("setting", setting, generator.SETTINGS)
    check_whole("rows", rows, 1, 100_000_000)
    check_whole("seed", seed, 0, 2**32 - 1)
    check_whole("noise", noise, 0, 10_000)
    return generator.generate(setting, rows, seed, paired=paired, noise=noise)
