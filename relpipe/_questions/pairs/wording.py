"""How sentences speak of one question's rows, items and pairs. Names only choose the words."""

from dataclasses import dataclass

from relpipe._core.names import plural, singular, words
from relpipe._questions.pairs.task import PairTask

_OF_BUYING = {"invoice", "order", "purchase", "sale", "transaction", "basket", "receipt", "customer", "buyer"}


@dataclass(frozen=True)
class PairWords:
    """The words of one question."""

    row: str  # as in "customer"
    is_bought: bool
    links: dict[str, str]  # what the linked rows are called, by the name of their links

    @classmethod
    def of(cls, task: PairTask) -> "PairWords":
        route, rows = task.routes.pairs, task.terms.rows
        tables = [rows.table, *(hop.far[0] for hop in route.path.hops[:-1])]
        is_bought = bool(task.at) and any(word in _OF_BUYING for table in tables[1:] or tables for word in words(table))
        links = {it.name: plural(it.name) if it.name.isalpha() else "linked rows" for it in task.routes.links[0]}
        return cls(singular(rows.table), is_bought, links)

    @property
    def had(self) -> str:
        return "bought" if self.is_bought else "had"

    @property
    def rules(self) -> dict[str, str]:
        """What each rule of thumb is called, by its method."""
        popular = "the best sellers" if self.is_bought else "the most popular"
        return {"majority": popular, "favorites": "each one's own favorites", "neighbors": "the neighbors' items"}
