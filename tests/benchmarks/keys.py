"""Key discovery on databases whose declarations were removed. Run from the project's root:

python tests/benchmarks/keys.py [--errors] [--speed] [NAME...]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from measuring import command, protocol, report


def speed():
    """The time of the largest schema, and of four copies of it side by side."""
    source = protocol.KEYS / "netbox"
    once = min(command("schema", source, "-q")[0] for _ in range(3))
    with tempfile.TemporaryDirectory() as scratch:
        for copy in "abcd":
            for file in source.glob("*.parquet"):
                shutil.copyfile(file, Path(scratch, copy + file.name))
        four_times = command("schema", scratch, "-q")[0]
    report("schema on netbox", once, unit="s")
    report("on four times the columns", four_times / once, 5, "times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=sorted(it.stem for it in protocol.KEYS.glob("*.json")))
    parser.add_argument("--errors", action="store_true", help="list the false and the missed keys")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if arguments.speed:
        speed()
        return
    counts = []
    for name in arguments.names:
        found = protocol.found_keys(name)
        counts.append([len(it) for it in found])
        print(f"{name}: {len(found.right)} right, {len(found.false)} false, {len(found.missed)} missed")
        for what, keys in (("false", found.false), ("missed", found.missed)) if arguments.errors else ():
            print(
                "".join(f"    {what}: {key}{' (a candidate)' * (key in found.listed)}\n" for key in sorted(keys)),
                end="",
            )
    right, false, missed, listed = np.sum(counts, axis=0)
    report(f"precision ({false} false)", right / (right + false), least=0.97)
    report(f"recall ({missed} missed)", right / (right + missed), least=0.95)
    report("the share of the misses that are candidates", listed / missed if missed else 1, least=0.9)
    report(f"wholly right, of {len(counts)}", sum(not it[1] + it[2] for it in counts))


if __name__ == "__main__":
    main()
