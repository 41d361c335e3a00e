"""LightGBM on a machine that lacks the OpenMP library."""

import ast
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from helpers import FIXTURES, ROOT, started

SHOP = FIXTURES / "models-1" / "shop"
HOMES = FIXTURES / "models-3" / "homes"
OPENMP_NAMES = {b"libgomp.so": b"libnone.so", b"libomp.dylib": b"libnon.dylib"}


@pytest.fixture(scope="module")
def run_without_openmp(tmp_path_factory):
    """Run relpipe with a copy of LightGBM that asks for OpenMP by a name that no machine has."""
    folder = tmp_path_factory.mktemp("without_openmp")
    shutil.copytree(Path(find_spec("lightgbm").origin).parent, folder / "lightgbm")
    [library] = folder.rglob("lib_lightgbm.*")
    for name, absent in OPENMP_NAMES.items():
        library.write_bytes(library.read_bytes().replace(name, absent))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}

    def run(*arguments):
        with started("-m", "relpipe", *arguments, env=environment) as process:
            _, said = process.communicate()
        return process.returncode, said

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", SHOP, FIXTURES / "models-1" / "ica-boosted.relpipe"),
        pytest.param(
            ("classify", SHOP, "customer.segment", "--method", "ic", "--learner", "boosted"), marks=pytest.mark.slow
        ),
        pytest.param(("regress", HOMES, "house.price"), marks=pytest.mark.slow),
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_error_says_what_to_install(arguments, run_without_openmp):
    status, said = run_without_openmp(*arguments)
    assert status == 1 and "Traceback" not in said and "damaged" not in said, said
    assert "brew install libomp" in said and "apt-get install libgomp1" in said


@pytest.mark.slow
def test_a_method_without_boosted_trees_needs_no_openmp(run_without_openmp):
    status, said = run_without_openmp("classify", SHOP, "customer.segment", "--method", "ica", "--explain")
    assert status == 0, said


def imports_lightgbm(node):
    """Imports for the type checker alone never run."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return False
    if isinstance(node, ast.Import | ast.ImportFrom):
        return ast.unparse(node).split()[1].split(".")[0] == "lightgbm"
    return any(map(imports_lightgbm, ast.iter_child_nodes(node)))


def test_one_module_imports_lightgbm():
    modules = (ROOT / "relpipe").rglob("*.py")
    assert [path.name for path in modules if imports_lightgbm(ast.parse(path.read_text()))] == ["lightgbm_wrapper.py"]
