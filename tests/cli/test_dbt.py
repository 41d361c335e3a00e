"""The dbt model of docs/predicting.md, under real dbt."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import relpipe
from helpers import ROOT, write


@pytest.mark.needs("dbt")
def test_the_documented_model_builds_and_a_drop_in_quality_keeps_the_old_table(demo, tmp_path):
    [model] = re.findall(r"(?s)```python\n([^`]*def model\(dbt.*?)```", (ROOT / "docs" / "predicting.md").read_text())
    write(tmp_path / "models", predicted_area_py=model, paper_sql="from 'paper.csv'", cites_sql="from 'cites.csv'")
    write(
        tmp_path,
        dbt_project_yml="{name: papers, profile: papers, flags: {send_anonymous_usage_stats: false}}",
        profiles_yml="papers: {target: only, outputs: {only: {type: duckdb, path: papers.duckdb}}}",
    )
    for name in ("paper.csv", "cites.csv"):
        shutil.copy(demo / name, tmp_path)

    def build():
        command = [Path(sys.executable).with_name("dbt"), "build", "--profiles-dir", "."]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"DO_NOT_TRACK": "1"}, capture_output=True, text=True
        )
        with duckdb.connect(str(tmp_path / "papers.duckdb"), read_only=True) as connection:
            assert connection.execute("from duckdb_tables()").fetchall(), done.stdout + done.stderr
            return done, connection.execute("from predicted_area order by paper_id").df()

    tables = {name: pd.read_csv(demo / f"{name}.csv") for name in ("paper", "cites")}
    done, first = build()
    assert done.returncode == 0
    pd.testing.assert_frame_equal(first, relpipe.classify(tables, "paper.area", explain=True))

    shuffled = np.random.default_rng(0).permutation(tables["paper"]["area"])
    tables["paper"].assign(area=shuffled).to_csv(tmp_path / "paper.csv", index=False)
    done, second = build()
    assert done.returncode == 1 and "`min_accuracy` 0.7" in done.stdout and second.equals(first)
