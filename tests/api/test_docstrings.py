"""The public functions and classes describe their parameters and results, and their examples run."""

import doctest
import inspect

import pytest

import relpipe

PUBLIC = {name: getattr(relpipe, name) for name in relpipe.__all__}
FUNCTIONS = [name for name, public in PUBLIC.items() if inspect.isfunction(public)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_and_the_result_are_described(name):
    text, parameters = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name]).parameters
    assert [each for each in parameters if each != "options" and f"\n    {each}: " not in text] == []
    assert "\nReturns:\n" in text


@pytest.mark.parametrize("name", [*FUNCTIONS, "MRMR", "Model", "RelationalClassifier"])
@pytest.mark.slow
def test_the_examples_give_the_output_that_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    for test in doctest.DocTestFinder().find(PUBLIC[name], name):
        runner.run(test)
    assert runner.tries > 0 and runner.failures == 0
