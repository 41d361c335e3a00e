"""What --precision accepts, and what audit finds. Run from the project's root: python tests/benchmarks/decisions.py"""

import tempfile

import numpy as np
from measuring import protocol, report

ASKED = [  # the set, its split, the precision, and the share to accept where there is a target
    ("cora", "dense", 0.95, 0.72),
    ("cora", "sparse", 0.9, 0.45),
    ("citeseer", "dense", 0.9, 0.55),
    ("citeseer", "sparse", 0.8, None),
    ("webkb-cornell", "dense", 0.9, None),
    ("mutagenesis", "dense", 0.9, None),
    ("imdb-netkit", "dense", 0.9, None),
    ("twitch", "dense", 0.7, None),
]


def main():
    for name, split, precision, least in ASKED:
        with tempfile.TemporaryDirectory() as scratch:
            share, right = protocol.accepted(name, split, precision, scratch)
        report(f"{name}, {split}, --precision {precision}: accepted", share, least=least)
        report("right among them", right, least=precision - 0.01)
    for name, least in (("cora", 0.83), ("citeseer", 0.62)):
        found = [protocol.audit_precision(name, seed) for seed in range(3)]
        report(f"{name}: audit's average precision, of {np.round(found, 3)}", np.mean(found), least=least)


if __name__ == "__main__":
    main()
