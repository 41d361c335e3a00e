"""What the HTML pages share: their templates, in which everything from the data is escaped, and the axes of charts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from relpipe._core.names import in_figures
from relpipe._reporting.terminal import plain


def template(name: str, **filters: Callable[..., Any]) -> jinja2.Template:
    """Return a page's template, with its own filters besides those that all pages have."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count="{:,}".format, percent="{:.1%}".format, plain=plain, figures=in_figures, **filters)
    return environment.get_template(name)


@dataclass(frozen=True)
class Axis:
    """The range and the ticks of a chart's axis."""

    low: float
    high: float
    ticks: list[float]

    @classmethod
    def around(cls, shares: Sequence[float], *, shares_only: bool = True) -> "Axis":
        step = 0.2 if np.ptp(shares) > 0.5 else 0.1 if np.ptp(shares) > 0.15 else 0.05
        if not shares_only:  # a round step that gives about five ticks
            rough = (np.ptp(shares) or abs(shares[0]) or 1) / 4
            step = float(
                min(it for it in 10.0 ** math.floor(math.log10(rough)) * np.array([1, 2, 5, 10]) if it >= rough)
            )
        first, last = math.floor(min(shares) / step + 1e-9), math.ceil(max(shares) / step - 1e-9)
        first, last = (first, last) if last > first else (first - 1, last) if first else (0, 1)
        return cls(first * step, last * step, [at * step for at in range(first, last + 1)])

    def at(self, share: float) -> float:
        return (share - self.low) / (self.high - self.low)
