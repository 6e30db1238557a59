"""Bounds on the training rows, beside the method of MajorityVoteBounds in the same run.

Usage: python -m benchmarks.no_holdout_tightness DATA_FOLDER [--keep-rows] [--picture FILE]
"""

import argparse
import time
from collections import Counter

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from benchmarks.datasets import TARGETS, load_table
from genbound import CertifiedClassifier, bounds

DELTA = 0.05


def peer_bound(X: pd.DataFrame, y: np.ndarray, seed: int) -> float:
    """The better of the first-order and tandem out-of-bag bounds on 100 bagged trees.

    The first has optimised weights. Taking the better one without paying flatters the peer.
    """
    matrix = pd.get_dummies(X).to_numpy(float)
    forest = RandomForestClassifier(100, max_features=None, random_state=seed, n_jobs=-1).fit(
        matrix, y
    )
    unseen = np.ones((100, len(y)))
    for tree, bag in enumerate(forest.estimators_samples_):
        unseen[tree, bag] = 0
    votes = [forest.classes_[tree.predict(matrix).astype(int)] for tree in forest.estimators_]
    wrong = (np.array(votes) != y) * unseen
    risks, n = wrong.sum(axis=1) / unseen.sum(axis=1), unseen.sum(axis=1).min()
    posteriors = [bounds.gibbs_posterior(risks, scale * n) for scale in np.geomspace(1e-3, 2, 60)]
    first_order = min(
        bounds.vote_first_order(weights @ risks, bounds.kl_discrete(weights), n, DELTA)
        for weights in posteriors
    )
    shared = unseen @ unseen.T
    tandem = bounds.vote_tandem(np.mean(wrong @ wrong.T / shared), 0, shared.min(), DELTA)
    return min(first_order, tandem)


def measure(folder: str, name: str, seeds: int, keep_rows: bool) -> dict:
    runs, winners = [], Counter()
    for seed in range(seeds):
        X, test_X, y, test_y = train_test_split(
            *load_table(folder, name), test_size=0.2, random_state=seed
        )
        start = time.process_time()
        model = CertifiedClassifier(
            delta=DELTA, random_state=seed, holdout=False, keep_rows=keep_rows
        )
        model.fit(X, y)
        seconds = time.process_time() - start
        winners[model.certificate_.share.partition(":")[0]] += 1
        test_error = np.mean(model.predict(test_X) != test_y)
        runs.append((model.certificate_.risk_bound, test_error, peer_bound(X, y, seed), seconds))
    ours, test_error, peer, _ = np.mean(runs, axis=0)
    return {
        "table": name,
        "ours": ours,
        "test_error": test_error,
        "peer": peer,
        "seconds": max(run[-1] for run in runs),
        "winners": ", ".join(winner for winner, _ in winners.most_common()),
    }


def draw(results: pd.DataFrame, path: str) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    rows = results.iloc[::-1]
    axes.hlines(rows.table, 100 * rows.ours, 100 * rows.peer, color="0.8", zorder=0)
    axes.scatter(100 * rows.peer, rows.table, color="0.45", label="bagged trees' best bound")
    axes.scatter(100 * rows.ours, rows.table, color="C0", label="genbound's certificate")
    axes.scatter(100 * rows.test_error, rows.table, color="C0", marker="|", label="its test error")
    axes.set(xlabel="error, %", title="Bounds on the training rows, 95% confidence", xlim=(-1, 100))
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tables", nargs="+", default=list(TARGETS), choices=list(TARGETS))
    parser.add_argument("--keep-rows", action="store_true")
    parser.add_argument("--picture")
    options = parser.parse_args()
    print("| table | certificate | test error | peer's bound | ratio | winner | most CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    rows = []
    for name in options.tables:
        rows.append(row := measure(options.folder, name, options.seeds, options.keep_rows))
        rates = " | ".join(f"{100 * row[key]:.3g}%" for key in ("ours", "test_error", "peer"))
        ratio = row["ours"] / row["peer"]
        print(
            f"| {name} | {rates} | {ratio:.2f} | {row['winners']} | {row['seconds']:.0f} |",
            flush=True,
        )
    results = pd.DataFrame(rows)
    print(f"\nGeometric mean of the ratios: {gmean(results.ours / results.peer):.3f}")
    if options.picture:
        draw(results, options.picture)


if __name__ == "__main__":
    main()
