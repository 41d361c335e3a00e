"""A synthetic database of papers, authors, journals and citations."""

from collections.abc import Sequence

import numpy as np

from relpipe._demo.files import Rows

TARGET = "paper.area"

_PAPERS, _AUTHORS, _LABELED_SHARE = 900, 500, 0.7
_TOPICS = {
    "Databases": "query index transaction join schema storage recovery warehouse",
    "Graphics": "rendering mesh shading texture animation lighting surface ray",
    "Learning": "classifier kernel bayesian gradient ensemble regression neural boosting",
    "Systems": "scheduler cache protocol cluster compiler latency memory network",
}
_AREA_SHARES = (0.25, 0.15, 0.35, 0.25)
_COMMON = (
    "efficient scalable robust adaptive parallel approximate incremental practical optimal fast "
    "analysis model method framework algorithm evaluation design survey approach theory"
)
_ASSOCIATIONS = ("ACM", "IEEE")


def tables(seed: int) -> dict[str, Rows]:
    """Generate the tables. Titles, journals and authors each hint at a paper's area, and most citations stay in it."""
    random = np.random.default_rng(seed)
    areas = list(_TOPICS)
    area = random.choice(len(areas), _PAPERS, p=_AREA_SHARES)
    year = np.sort(random.integers(2005, 2025, _PAPERS))
    author_area = random.choice(len(areas), _AUTHORS, p=_AREA_SHARES)
    productivity = random.pareto(3, _AUTHORS) + 1
    journals = [f"{kind} {name}" for name in [*areas, "Computing"] for kind in ("Journal of", "Transactions on")]

    def mostly(own: int, chance: float) -> int:
        return own if random.random() < chance else int(random.integers(len(areas)))

    def weighted(weights: np.ndarray, count: int) -> list[int]:
        return sorted(random.choice(len(weights), min(count, len(weights)), replace=False, p=weights / weights.sum()))

    papers: list[Sequence[object]] = [("paper_id", "title", "year", "journal_id", "area")]
    wrote: list[Sequence[object]] = [("paper_id", "author_id")]
    cites: list[Sequence[object]] = [("citing", "cited")]
    fame = np.ones(_PAPERS)
    for paper, own in enumerate(area):
        words = [*random.choice(_COMMON.split(), 3, replace=False)]
        words[1:1] = (random.choice(_TOPICS[areas[mostly(own, 0.4)]].split()) for _ in range(2))
        journal = 2 * (mostly(own, 0.4) if random.random() < 0.6 else len(areas)) + random.integers(2)
        label = areas[own] if random.random() < _LABELED_SHARE else ""
        papers.append((f"P{paper + 1:03}", " ".join(words).capitalize(), year[paper], journal + 1, label))
        authors = weighted(productivity * np.where(author_area == own, 3, 1), 1 + random.poisson(1.0))
        wrote += [(f"P{paper + 1:03}", author + 1) for author in authors]
        if paper:
            cited = weighted(fame[:paper] * np.where(area[:paper] == own, 10, 1), 1 + random.poisson(1.8))
            fame[cited] += 0.5
            cites += [(f"P{paper + 1:03}", f"P{earlier + 1:03}") for earlier in cited]
    return {
        "paper": papers,
        "journal": [
            ("journal_id", "name", "association"),
            *((at + 1, name, _ASSOCIATIONS[at % 2]) for at, name in enumerate(journals)),
        ],
        "author": [
            ("author_id", "sector", "first_year"),
            *(
                (at + 1, random.choice(["university", "industry"], p=[0.7, 0.3]), random.integers(1985, 2006))
                for at in range(_AUTHORS)
            ),
        ],
        "wrote": wrote,
        "cites": cites,
    }
