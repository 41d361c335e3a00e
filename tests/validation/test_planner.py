"""Every command gets its folds from the one planner."""

import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import dataset_of, network
from relpipe._core.options import EvaluationOptions
from relpipe._validation.planning.planner import Planner


@pytest.fixture(scope="module")
def evidence():
    return dataset_of(network(600)[0], "node.label").evidence


def planner_of(split, values=None):
    return Planner(EvaluationOptions(split, None if values is None else "site"), split_values=values)


def test_a_fit_an_evaluation_and_an_audit_hold_out_the_same_groups(evidence):
    sites = np.random.default_rng(0).integers(40, size=600).astype(float)
    planner = planner_of("group", sites)
    of_fit = planner.with_holdout(evidence, evidence.hidden).holdout.folds
    for folds in (planner.evaluation_folds(evidence).folds, planner.audit_folds(evidence)):
        assert [fold.tested.tolist() for fold in folds] == [fold.tested.tolist() for fold in of_fit]
    assert len(of_fit) == 5
    for fold in of_fit:
        assert not set(sites[fold.tested]) & set(sites[np.setdiff1d(evidence.known, fold.hidden)])


def test_a_fit_tests_every_known_row_of_a_dozen_groups_and_those_without_a_group(evidence):
    sites = np.where(np.arange(600) < 50, np.nan, np.arange(600) % 12)
    folds = planner_of("group", sites).with_holdout(evidence, evidence.hidden).holdout.folds
    assert len(folds) == 5
    assert sorted(np.concatenate([fold.tested for fold in folds])) == evidence.known.tolist()


@pytest.mark.parametrize("split", ["auto", "kfold", "snowball", "temporal", "group"])
def test_an_audit_tests_each_known_row_once_while_its_label_is_hidden(evidence, split):
    values = np.where(np.arange(600) < 50, np.nan, np.arange(600) % 6) if split in ("temporal", "group") else None
    folds = planner_of(split, values).audit_folds(evidence)
    assert sorted(np.concatenate([fold.tested for fold in folds])) == evidence.known.tolist()
    assert all(set(fold.tested) <= set(fold.hidden) for fold in folds)


def test_an_audit_by_period_sees_only_the_labels_of_the_period_before(evidence):
    years = (np.arange(600) % 4).astype(float)
    folds = planner_of("temporal", years).audit_folds(evidence)
    for year, fold in enumerate(folds[:3]):
        assert set(years[np.setdiff1d(evidence.known, fold.hidden)]) == {year}
        assert set(years[fold.tested]) == {year + 1}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"split": "group", "split_by": "site"}, {"split": "snowball"}])
def test_both_backends_evaluate_on_the_same_folds(options):
    tables, _ = network(300)
    tables["node"]["site"] = np.arange(300) % 3
    in_memory, in_the_engine = (
        pd.DataFrame(relpipe.evaluate(tables, "node.label", methods="drn", folds=3, **options, **limit).results)
        for limit in ({}, {"max_collect": "1kB"})
    )
    for column in ("accuracy", "standard_error"):
        assert in_the_engine[column].tolist() == pytest.approx(in_memory[column].tolist())
