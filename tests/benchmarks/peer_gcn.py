"""A two-layer GCN (Kipf and Welling) in PyTorch Geometric, from a set's files to predictions: FOLDER OUTPUT.csv"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_undirected

UNITS, EPOCHS = 64, 200


def read(folder):
    """Keys, attributes, labels and links, from LINQS files or from node.csv and link.csv."""
    for content in folder.glob("*.content"):
        node = pd.read_csv(content, sep="\t", header=None, dtype={0: str}, low_memory=False)
        words = node.iloc[:, 1:-1].to_numpy(np.float32)
        link = pd.read_csv(next(folder.glob("*.cites")), sep="\t", header=None, dtype=str)
        return node[0], words / np.maximum(words.sum(axis=1, keepdims=True), 1), node.iloc[:, -1], link
    node = pd.read_csv(folder / "node.csv", dtype={"label": str})
    numbers = node.drop(columns=["id", "label"]).to_numpy(np.float32)
    return (
        node["id"],
        (numbers - numbers.mean(0)) / (numbers.std(0) + 1e-9),
        node["label"],
        pd.read_csv(folder / "link.csv"),
    )


def main(folder, output):
    keys, attributes, labels, link = read(Path(folder))
    ends = np.array([pd.Index(keys).get_indexer(link.iloc[:, at]) for at in (0, 1)])
    edges = to_undirected(torch.tensor(ends[:, (ends >= 0).all(axis=0)]))
    codes, classes = pd.factorize(labels, sort=True)
    x, y = torch.tensor(attributes), torch.tensor(codes)
    torch.manual_seed(0)
    first, second = GCNConv(x.shape[1], UNITS, cached=True), GCNConv(UNITS, len(classes), cached=True)

    def scores(training):
        return second(functional.dropout(first(x, edges).relu(), 0.5, training), edges)

    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.01, weight_decay=5e-4)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        functional.cross_entropy(scores(True)[y >= 0], y[y >= 0]).backward()
        optimizer.step()
    with torch.no_grad():
        beliefs = scores(False).softmax(dim=1).numpy()
    found = pd.DataFrame(beliefs, columns=[f"p_{name}" for name in classes])
    found.insert(0, "prediction", classes[beliefs.argmax(axis=1)])
    found.set_index(keys)[codes < 0].to_csv(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
