"""The shape of the package, as docs/architecture.md gives it. import-linter checks the order of the layers."""

import re
from collections import Counter

from helpers import ROOT

MODULES = sorted((ROOT / "relpipe").rglob("*.py"))


def test_no_folder_is_crowded():
    sizes = Counter(path.parent for path in MODULES)
    assert sizes[ROOT / "relpipe"] == 2 and max(sizes.values()) <= 20


def test_no_class_name_is_used_twice():
    names = Counter(name for path in MODULES for name in re.findall(r"(?m)^class ([A-Z]\w*)", path.read_text()))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_sql_file_is_used_and_says_what_it_is():
    code = "".join(path.read_text() for path in MODULES)
    for path in (ROOT / "sql").rglob("*.sql"):
        assert f'"{path.parent.name}/{path.stem}"' in code, path
        assert all(line.startswith("-- ") for line in path.read_text().splitlines()[:2]), path
