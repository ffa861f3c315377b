#!/usr/bin/env python3
"""Fit the weights that choose an origin's steps, on the traces that origins.py has kept. It prints them."""

import argparse
import json

import numpy as np
from origins import load
from origins_faults import FAULTS

from faultlens.inspection.origin_steps import features_of

ROUNDS, RATE, PULL_TO_ZERO = 300, 0.3, 0.01


def examples(sets: list[str]) -> tuple[list[str], list[tuple]]:
    """For each fault that its walk reached: the features of each node, its statement, and whether that is at fault."""
    names, found = [], []
    for file in (file for name in sets for file in sorted((FAULTS / name).glob("*.json"))):
        fault, traced = load(file, again=False)
        at_fault = np.array([node.place in fault["at_fault"] for node in traced.nodes])
        if at_fault.any():
            rows = [features_of(node, fault["chances"]) for node in traced.nodes]
            numbers = {place: number for number, place in enumerate(dict.fromkeys(n.place for n in traced.nodes))}
            statements = np.array([numbers[node.place] for node in traced.nodes])
            names = list(rows[0])
            found.append((np.array([list(row.values()) for row in rows], float), statements, at_fault))
    return names, found


def fit(found: list[tuple]) -> np.ndarray:
    """A softmax over statements, each of which counts with its best visit."""
    weights = np.zeros(found[0][0].shape[1])
    for _ in range(ROUNDS):
        gradient = np.zeros_like(weights)
        for features, statements, at_fault in found:
            scores = features @ weights
            order = np.argsort(-scores, kind="stable")
            best = order[np.unique(statements[order], return_index=True)[1]]
            shares = np.exp(scores[best] - scores.max())
            wanted = shares * at_fault[best]
            gradient += (wanted / wanted.sum() - shares / shares.sum()) @ features[best]
        weights += RATE * (gradient / len(found) - PULL_TO_ZERO * weights)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", help="as given to origins_faults.py")
    names, found = examples(parser.parse_args().sets)
    print("WEIGHTS =", json.dumps({name: round(float(one), 2) for name, one in zip(names, fit(found), strict=True)}))


if __name__ == "__main__":
    main()
