"""Large, wide and hostile files. Run from the project's root: python tests/benchmarks/reading.py"""

import gzip
import resource
import sys
import tempfile
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import xlsxwriter
from measuring import RELPIPE, command, process, report

# Ten columns of the usual types, of which five hardly repeat.
LARGE = """
select
    i as id, hash(i) % 200000 as customer_id, hash(i + 1) % 1000000 / 100 as amount,
    hash(i + 2) % 1000000007 / 1000000007 as score, date '2020-01-01' + (hash(i + 3) % 1500)::int as placed,
    timestamp '2020-01-01' + to_seconds(hash(i + 7) % 100000000) as seen,
    ['red', 'green', 'blue'][1 + (hash(i + 4) % 3)::int] as color,
    'order ' || hash(i + 5) % 100000 || ' of some goods' as note,
    md5(i::varchar)[:12] as code, case when hash(i + 6) % 5 > 0 then ['a', 'b'][1 + (hash(i + 6) % 2)::int] end as label
from range(3870000) as it (i)
"""
REFUSED = """
import subprocess, sys
said = subprocess.run(sys.argv[2:], capture_output=True, text=True).stderr
sys.exit(said.count("\\n") != 1 or sys.argv[1] not in said)
"""


def cpu_seconds(*words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process(*words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def wide(folder):
    random, seconds = np.random.default_rng(0), []
    for rows, columns in ((50_000, 20), (200, 5000)):
        table = pd.DataFrame(random.normal(size=(rows, columns)).round(3)).add_prefix("x")
        label = pd.Series(np.where(table.x0 + random.normal(size=rows) > 0, "a", "b")).mask(random.random(rows) < 0.2)
        pd.concat([table, label.rename("label")], axis=1).to_csv(folder / "t.csv", index_label="id")
        seconds.append(command("classify", folder / "t.csv", "label", "-q")[0])
        report(f"`classify` on {rows:,} rows of {columns:,} columns", seconds[-1], unit="s")
    report("their ratio", seconds[1] / seconds[0], 10)


def large(folder):
    duckdb.execute(f"set enable_progress_bar = false; copy ({LARGE}) to '{(path := folder / 't.csv')}'")
    read = f"import duckdb; duckdb.execute(\"create table t as from read_csv('{path}', all_varchar = true)\")"
    theirs, ours = cpu_seconds(sys.executable, "-c", read), cpu_seconds(RELPIPE, "schema", path)
    report(f"DuckDB's `read_csv` of {path.stat().st_size / 1e6:.0f} MB as text", theirs, unit="CPU s")
    report("`schema` over that", ours / theirs, 4)


def hostile(folder):
    for name, stray in (("stray.xlsx", "Z1048576"), ("corner.xlsx", "XFD1048576"), ("repeated.xlsx", None)):
        with xlsxwriter.Workbook(folder / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["id", 1, 2] if stray else ["x" * 30_000] * 100_000)
            sheet.write(stray or "B1", "x")
    (folder / "rows.csv.gz").write_bytes(gzip.compress(b"1,2,a\n" * 10**7) * 84)
    (folder / "cell.csv").write_text(f"id,note\n1,{'x' * 50 * 10**6}\n2,b\n")
    with (
        zipfile.ZipFile(folder / "spaces.relpipe", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("model.json", "w", force_zip64=True) as file,
    ):
        file.writelines([b" " * 10**7] * 200)
    for path in sorted(folder.iterdir()):
        words = ("predict", folder / "cell.csv", path) if path.suffix == ".relpipe" else ("schema", path)
        seconds, megabytes = process(sys.executable, "-c", REFUSED, path.name, RELPIPE, *words)
        report(f"refusing {path.name}, of {path.stat().st_size / 1e6:.1f} MB", seconds, 10, "s")
        report("its peak memory", megabytes, 2000, "MB")


if __name__ == "__main__":
    for each in (hostile, wide, large):
        with tempfile.TemporaryDirectory() as scratch:
            each(Path(scratch))
