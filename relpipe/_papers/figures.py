"""The papers' figures, drawn from a reproduction."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from relpipe._analysis.diagnosis.rule import HIGH, MEDIUM
from relpipe._core.files import atomic_file
from relpipe._papers.results import MapPoint, Reproduction, Weights

_PLAIN, _MARKED = "#5b6b7b", "#c8501e"


def draw(reproduction: Reproduction, path: Path) -> None:
    """Draw an experiment's figure in a file, whose ending picks the format."""
    figure = _map(reproduction.map) if reproduction.map else _weights(reproduction.weights)
    with atomic_file(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=100)


def _map(places: Sequence[MapPoint]) -> Figure:
    figure = Figure((6.4, 5.6), layout="constrained")
    axes = figure.subplots()
    axes.fill_between([HIGH, 1.15], -0.05, HIGH, color=_MARKED, alpha=0.08, label="the paper expects a gain")
    for cut in (MEDIUM, HIGH):
        axes.axvline(cut, color="0.8", linewidth=0.8)
        axes.axhline(cut, color="0.8", linewidth=0.8)
    for significant, color, label in ((True, _MARKED, "significant gain"), (False, _PLAIN, "none")):
        some = [each for each in places if each.significant == significant]
        axes.scatter([it.direct for it in some], [it.indirect for it in some], color=color, label=label, zorder=2)
    for each in places:
        text = f"{each.setting} {100 * each.gain:+.0f}".replace("-0", "0").replace("+0", "0")
        axes.annotate(
            text, (each.direct, each.indirect), xytext=(0, 6), textcoords="offset points", ha="center", size=9
        )
    axes.set(xlim=(-0.15, 1.15), ylim=(-0.05, 1.1), xlabel="AD, corrected", ylabel="AID, corrected")
    axes.set_title("Points of accuracy that mln and rdn gain over ic")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _weights(panels: Sequence[Weights]) -> Figure:
    columns = [[it for it in panels if it.setting == name] for name in dict.fromkeys(it.setting for it in panels)]
    figure = Figure((11, 9), layout="constrained")
    for part, column in zip(np.ravel(figure.subfigures(1, len(columns))), columns, strict=True):  # type: ignore[arg-type]
        part.suptitle(column[0].setting)
        grid = part.subplots(len(column), 2, sharey=True, sharex="col", width_ratios=[4, 1])
        for number, ((words, neighbors), each) in enumerate(zip(grid, column, strict=True), start=1):
            words.vlines(range(len(each.words)), 0, list(each.words.values()), color=_PLAIN, linewidth=0.5)
            words.set_title(f"{number}  {each.label}", loc="left", size=9)
            neighbors.bar(range(1, len(each.neighbors) + 1), list(each.neighbors.values()), color=_MARKED)
        words.set_xlabel("words")
        neighbors.set(xlabel="neighbors\nby class", xticks=range(1, len(column) + 1))
    return figure
