"""One titled table of a result, apart from how it is shown."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Section:
    frame: pd.DataFrame  # without columns, the section is only its texts
    title: str = ""
    remark: str = ""
    decimals: int | None = 3  # None shows numbers in full
