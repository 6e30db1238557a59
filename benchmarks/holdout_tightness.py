"""The default certificate against one made by hand, on fifteen tables.

    python -m benchmarks.holdout_tightness DATA_FOLDER RESULTS.jsonl --picture holdout.png

Each method sees 80% of a table, and the other 20% gives its test error. By hand means a random
forest or LightGBM with default settings, a fifth held out and the exact binomial bound; of the
two, the one with the lower mean certificate on that table counts. Each table and seed is appended
to RESULTS, and skipped when the command is run again.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from benchmarks.datasets import BUSINESS, TARGETS, load_table
from genbound import CertifiedClassifier, bounds

DELTA = 0.05
TABLES = [*TARGETS, *BUSINESS]


def by_hand(X, y, X_test, y_test, seed):
    """Certificate and test error for each of the two usual learners."""
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=seed)
    learners = {
        "forest": RandomForestClassifier(100, random_state=seed, n_jobs=cpu_count()),
        "lightgbm": LGBMClassifier(random_state=seed, n_jobs=cpu_count(), verbose=-1),
    }
    figures = {}
    for name, learner in learners.items():
        errors = int(np.sum(learner.fit(X_fit, y_fit).predict(X_held) != y_held))
        figures[f"{name}_bound"] = float(bounds.holdout(errors, len(y_held), DELTA))
        figures[f"{name}_error"] = float(np.mean(learner.predict(X_test) != y_test))
    return figures


def measure(folder, table, seed, effort, keep_rows):
    X, y = load_table(folder, table)
    coded = pd.get_dummies(X).to_numpy(float)
    seen, test = train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)
    start = time.perf_counter()
    model = CertifiedClassifier(delta=DELTA, random_state=seed, effort=effort, keep_rows=keep_rows)
    model.fit(X.iloc[seen], y[seen])
    return {
        "table": table,
        "seed": seed,
        "effort": effort,
        "keep_rows": keep_rows,
        "rows": len(seen),
        "seconds": time.perf_counter() - start,
        "bound": model.certificate_.risk_bound,
        "error": float(np.mean(model.predict(X.iloc[test]) != y[test])),
        **by_hand(coded[seen], y[seen], coded[test], y[test], seed),
    }


def read_results(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def summarise(results):
    """One row for each table: means over the seeds."""
    groups = pd.DataFrame(results).groupby("table")
    means = groups.mean(numeric_only=True).assign(seeds=groups.size()).sort_values("rows")
    forest_wins = means.forest_bound <= means.lightgbm_bound
    for figure in ("bound", "error"):
        hand = means[f"forest_{figure}"].where(forest_wins, means[f"lightgbm_{figure}"])
        means[f"hand_{figure}"], means[f"{figure}_ratio"] = hand, means[figure] / hand
    return means


def print_table(means):
    print("| table | rows seen | seeds | by hand | `auto` | ratio | seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for row in means.itertuples():
        print(
            f"| {row.Index} | {row.rows:,.0f} | {row.seeds}"
            f" | {100 * row.hand_bound:.3g} / {100 * row.hand_error:.3g}"
            f" | {100 * row.bound:.3g} / {100 * row.error:.3g}"
            f" | {row.bound_ratio:.2f} / {row.error_ratio:.2f} | {row.seconds:.1f} |"
        )
    for is_new, some in means.groupby(means.index.isin(BUSINESS)):
        bound, error = np.exp(np.log(some[["bound_ratio", "error_ratio"]]).mean())
        name = "business tables" if is_new else "tables of the design"
        print(f"| geometric mean, {name} | | | | | {bound:.3f} / {error:.3f} | |")


def draw(means, path):
    from matplotlib.figure import Figure

    means = means.sort_values("bound_ratio", ascending=False)
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.barh(means.index, means.bound_ratio, height=0.65, color="#2b6cb0")
    for place, row in enumerate(means.itertuples()):
        change = f"{100 * row.hand_bound:.3g}% → {100 * row.bound:.3g}%"
        axes.text(0.015, place, change, va="center", color="white", fontsize=9)
    axes.axvline(1, color="#444444", linewidth=1)
    axes.set_xlabel("genbound's certificate ÷ the one made by hand (lower is tighter)")
    axes.set_title("Proved error at 95% confidence: by hand → genbound", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds NAME.csv for each table")
    parser.add_argument("results", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10))
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--keep-rows", action="store_true")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()

    settings = options.effort, options.keep_rows
    wanted = [(table, seed, *settings) for seed in options.seeds for table in options.tables]
    done = {
        (one["table"], one["seed"], one["effort"], one["keep_rows"]): one
        for one in read_results(options.results)
    }
    for case in wanted:
        if case not in done:
            done[case] = measure(options.folder, *case)
            with options.results.open("a") as file:
                print(json.dumps(done[case]), file=file)
    means = summarise([done[case] for case in wanted])
    print_table(means)
    if options.picture:
        draw(means, options.picture)


if __name__ == "__main__":
    main()
