"""Scoring past predictions of classes."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from relpipe._core.errors import DataError
from relpipe._core.names import listed, match_name, option, quoted
from relpipe._engines import sql
from relpipe._engines.sql import Sql
from relpipe._predictions.scores.measured import CLEARLY, Bin, Measured, Tally, is_selected
from relpipe._predictions.scores.past import Past
from relpipe._questions.outcomes import of_another_question
from relpipe._schema.respelling import same_meanings
from relpipe._targets.metrics import LEAST_PROBABILITY, METRICS

_FEWEST_EXPECTED = 10  # scored rows of some kind, from which their number can be judged
_FEW = 0.5  # of the rows that are due
_FAR_MORE = 0.25  # of the scored rows, by which a class must exceed what its probabilities allow


@dataclass(frozen=True)
class Classes:
    """The classes of some predictions and of their labels, however each file or database has spelled them."""

    names: Sequence[str]
    numbers: dict[str, int]  # of each spelling

    @classmethod
    def of(cls, known: Sequence[str], *spelled: Collection[str]) -> "Classes":
        """A spelling that means none of the classes so far is one more."""
        names = list(known)
        numbers = {name: number for number, name in enumerate(names)}
        for texts in spelled:
            plain = {_plain(name): number for number, name in enumerate(names)}
            meanings = same_meanings({_plain(text) for text in texts}, plain)
            for text in sorted(set(texts) - set(numbers)):
                numbers[text] = plain.get(meanings.get(_plain(text), _plain(text)), len(names))
                names += [text] * (numbers[text] == len(names))
        return cls(names, numbers)

    def find(self, name: str) -> int:
        """Return the number of the class that a user named."""
        spelling = match_name(name, list(self.numbers)) or same_meanings([name], self.names).get(name)
        if spelling is None:
            raise DataError(
                f"{option('positive')}: there is no class {quoted(name)}. Name one of {listed(self.names, 12)}."
            )
        return self.numbers[spelling]

    def is_class(self, value: Sql, number: int) -> Sql:
        """Return the SQL of whether a label or a prediction is one class."""
        spellings = sql.commas(sql.literal(text) for text, its in self.numbers.items() if its == number)
        return sql.text("cast({value} as varchar) in ({spellings})", value=value, spellings=spellings)


def _plain(text: str) -> str:
    return re.sub("[ T]00:00:00$", "", text.strip())


class ClassMeasures:
    """The counts of some runs by label and by prediction, from which most scores follow."""

    def __init__(self, past: Past, joined: Sql, saved: pd.DataFrame | None) -> None:
        """`joined` selects the predictions with their labels. `saved` are the classes of their model, if any."""
        self._past, self._joined, self._saved = past, joined, saved
        known = [] if saved is None else list(saved["label"])
        cells = past.engine.frame(sql.step("scores/classes", joined=joined))
        predicted, labels = set(cells["prediction"]), set(cells["label"].dropna())
        self.classes = Classes.of(known, past.spellings, predicted, labels)
        truth = cells["label"].map(self.classes.numbers).fillna(-1).astype(int)
        self._cells = cells.assign(truth=truth, predicted=cells["prediction"].map(self.classes.numbers))
        offered = {self.classes.numbers[text] for text in (*past.spellings, *predicted)}
        self._offered = sorted(offered | set(range(len(known))))
        if known and min(offered) >= len(known):
            raise of_another_question(f"their classes are {listed(sorted(predicted))}, and the model's {listed(known)}")
        is_apart = bool(labels) and offered.isdisjoint(truth)
        if is_apart and not known and (past.spellings or len(labels) > 1):
            raise of_another_question(
                f"their classes are {listed(sorted(predicted))}, and the labels {listed(sorted(labels))}"
            )

    @property
    def positive(self) -> int | None:
        """The class that the model ranks. Without one it is, of two classes, that which is predicted less often."""
        if self._saved is not None:
            return self._past.kind.positive_among(self._saved)
        sizes = np.bincount(self._cells["predicted"], self._cells["size"], len(self.classes.names))
        return int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None

    def can_give(self, metric: str) -> bool:
        """Return whether the predictions have the probabilities that a metric needs. Those of `--top` may not."""
        if not (METRICS[metric].ranks or metric == "log-loss"):
            return True
        classes = self.classes.names if self._saved is None else self._offered
        return bool(self._past.spellings) or len(classes) == 2

    def measure(self, metric: str, positive: int | None) -> dict[int, Measured]:
        """Score each run, by its number."""
        by_run = {int(str(run)): cells for run, cells in self._cells.groupby("run")}
        measures = {run: self._from_counts(cells, metric, positive) for run, cells in by_run.items()}
        if metric == "log-loss":
            for run, score, standard_error in self._log_losses():
                measures[run] = replace(measures[run], score=score, standard_error=standard_error, rows_worth=math.inf)
        elif METRICS[metric].ranks:
            for run, score, rows in self._rankings(metric, positive):
                measures[run] = replace(measures[run], score=score, rows_worth=rows)
        return measures

    def _from_counts(self, cells: pd.DataFrame, metric: str, positive: int | None) -> Measured:
        due = cells[cells["is_due"]]
        scored = due[due["truth"] >= 0]
        counts = Measured(_size(cells[cells["is_found"]]), _size(due), _size(scored))
        if not counts.scored:
            return counts
        count = len(self.classes.names)
        confusion = scored.groupby(["truth", "predicted"], as_index=False)["size"].sum()
        truth, sizes = confusion["truth"].to_numpy(), confusion["size"].to_numpy(float)
        members = np.asarray(np.bincount(truth, sizes, count), float)
        present = np.flatnonzero(members)
        constant = np.broadcast_to(members / members.sum(), (len(present), count))
        score = math.nan
        if not METRICS[metric].ranks:
            predictions = confusion["predicted"].to_numpy()[:, None] == np.arange(count)
            score = METRICS[metric].score(truth, predictions, sizes, positive)
        is_right = scored["truth"] == scored["predicted"]
        return replace(
            counts,
            score=score,
            baseline=METRICS[metric].score(present, constant, members[present], positive),
            rows_worth=counts.scored if metric == "accuracy" else len(present) ** 2 / np.sum(1 / members[present]),
            bias=self._selection(due, scored) or self._excess(due, scored),
            accepted=self._tally(scored, "accepted", is_right),
            flagged=None if positive is None else self._tally(scored, "flagged", scored["truth"] == positive),
            bins=[
                Bin(
                    rows["probability"].sum() / _size(rows),
                    _size(rows[is_right[rows.index]]) / _size(rows),
                    _size(rows),
                )
                for _, rows in scored.groupby("bin")
            ],
        )

    def _tally(self, scored: pd.DataFrame, decision: str, is_hit: "pd.Series[bool]") -> Tally | None:
        if decision not in self._past.decisions:
            return None
        picked = _size(scored[scored[decision]])
        return Tally(picked, _size(scored[scored[decision] & is_hit]), picked * _size(scored[is_hit]) / _size(scored))

    def _selection(self, due: pd.DataFrame, scored: pd.DataFrame) -> str | None:
        """Say what the rows that have a label were picked by, if their predictions show it."""
        rows, all_rows = _size(scored), _size(due)
        kinds = {decision: due[decision] for decision in reversed(self._past.decisions)}
        for number in due["predicted"].unique():
            kinds[f"predicted as {quoted(self.classes.names[number])}"] = due["predicted"] == number
        for words, is_kind in kinds.items():
            share, of_scored = _size(due[is_kind]) / all_rows, _size(scored[is_kind[scored.index]]) / rows
            can_be_judged = rows * max(min(share, 1 - share), abs(of_scored - share)) >= _FEWEST_EXPECTED
            if can_be_judged and is_selected(rows, all_rows, of_scored, share, share * (1 - share)):
                return f"{of_scored:.0%} of them are {words}, against {share:.0%} of all"
        mean, of_scored = due["probability"].sum() / all_rows, scored["probability"].sum() / rows
        if is_selected(rows, all_rows, of_scored, mean, due["squared_probability"].sum() / all_rows - mean**2):
            return f"their mean probability is {of_scored:.2f}, against {mean:.2f} in all"
        return None

    def _excess(self, due: pd.DataFrame, scored: pd.DataFrame) -> str | None:
        """Say so if few labels are in, and far more of those have one class than the probabilities allow."""
        rows = _size(scored)
        for number, members in scored.groupby("truth")["size"].sum().items() if rows < _FEW * _size(due) else ():
            is_predicted = scored["predicted"] == number
            most = np.where(is_predicted, scored["probability"], scored["size"] - scored["probability"]).sum()
            if members - most >= max(_FAR_MORE * rows, CLEARLY * math.sqrt(rows) / 2):
                name = quoted(self.classes.names[int(str(number))])
                return f"{members / rows:.0%} of them are {name}, where at most {most / rows:.0%} were expected"
        return None

    def _probability_of(self, number: int) -> Sql:
        columns = {self.classes.numbers[text]: sql.name(f"p{at}") for at, text in enumerate(self._past.spellings)}
        if columns:
            return columns.get(number, sql.literal(0.0))
        is_predicted = self.classes.is_class(sql.name("prediction"), number)
        return sql.text("case when {it} then probability else 1 - probability end", it=is_predicted)

    def _log_losses(self) -> Iterator[tuple[int, float, float]]:
        cases = (
            sql.text("when {it} then {p}", it=self.classes.is_class(sql.name("label"), it), p=self._probability_of(it))
            for it in (self._offered if self._past.spellings else range(len(self.classes.names)))
        )
        select = sql.step("scores/log_loss", joined=self._joined, cases=sql.joined(" ", cases), least=LEAST_PROBABILITY)
        yield from self._past.engine.rows(select)

    def _rankings(self, metric: str, positive: int | None) -> Iterator[tuple[int, float, float]]:
        """Yield each run's score for the positive class or, without one, the mean over its classes."""
        numbers = sorted(set(self._cells["truth"]) - {-1}) if positive is None else [positive]
        found = [
            self._past.engine.frame(
                sql.step(
                    "scores/ranking",
                    joined=self._joined,
                    probability=self._probability_of(number),
                    is_positive=self.classes.is_class(sql.name("label"), number),
                )
            )
            for number in numbers
        ]
        for run, scores in pd.concat(found).groupby("run") if found else ():
            yield int(str(run)), scores[metric.replace("-", "_")].mean(), len(scores) ** 2 / (1 / scores["fewer"]).sum()


def _size(cells: pd.DataFrame) -> int:
    return int(cells["size"].sum())
