"""What the check for dependent rows finds, what it raises in vain, and what it costs.

    python -m benchmarks.dependence DATA_FOLDER [--parts dependent independent scale]

DATA_FOLDER holds the tables of `benchmarks.datasets`, and those named here in its folder real/.
Times are CPU seconds, so set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1.
"""

import argparse
import contextlib
import io
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import genbound
from benchmarks.datasets import TARGETS, table_path
from genbound.checks import after_scoring, before_training
from genbound.cli.app import main as command_line
from genbound.tables import read_labelled

# The target, and the column that names the person.
PANELS = {
    "liver-visits": ("status", "id"),
    "union-panel": ("union", "id"),
    "young-men": ("union", "nr"),
    "crackers": ("choice", "id"),
}
CLASSES = TARGETS | {
    "real/caravan": "Purchase",
    "real/churn": "churn",
    "real/default": "default",
    "real/food-reviews": "score",
}
NUMBERS = {
    "real/ames": "Sale_Price",
    "real/concrete": "compressive_strength",
    "real/deliveries": "time_to_delivery",
    "real/diamonds": "price",
}


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def fit(table, target, seed, flags):
    """The model of `genbound fit`, the seconds of the command, and those of its check alone."""
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "table.csv"), Path(folder, "result")
        table.to_csv(path, index=False)
        line = ["fit", path, "--target", target, "--effort", "low", "--seed", seed, "--out", out]
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
            command_line([*map(str, line), *flags])
        seconds = time.process_time() - start
        read = read_labelled(path, target, drop=flags[1:] if "--drop" in flags else ())
        check = timed(before_training.find_dependence, read.features, read.labels, read.dropped)[1]
        return genbound.load(out), seconds, check


def dependent_cases(folder, seed):
    """The name, target, seen rows, new rows, groups of the new rows, right flag and variants."""
    rng = np.random.default_rng(seed)
    for name, (target, key) in PANELS.items():
        table = pd.read_csv(table_path(folder, f"real/{name}"))
        people = table[key].unique()
        is_new = table[key].isin(rng.choice(people, len(people) // 3, replace=False))
        seen, new = table[~is_new], table[is_new]
        variants = {
            "": (seen, []),
            f", `--drop {key}`": (seen, ["--drop", key]),
            f", without `{key}`": (seen.drop(columns=key), []),
        }
        yield name, target, seen, new, new[key], ["--group", key], variants

    table = pd.read_csv(table_path(folder, "real/hotel"))
    dates = np.unique(table.arrival_date)
    is_new = table.arrival_date >= dates[len(dates) * 3 // 4]
    seen, new = table[~is_new], table[is_new]
    yield "hotel", "dear", seen, new, new.arrival_date, ["--time", "arrival_date"], {"": (seen, [])}

    # Few default, so nine in ten of the others are left out: otherwise little could leak.
    table = pd.read_csv(table_path(folder, "real/default"))
    table = table[(table.default == "Yes") | (rng.random(len(table)) < 0.1)]
    is_new = rng.random(len(table)) < 1 / 3
    seen = pd.concat([table[~is_new]] * 2).sample(frac=1, random_state=seed)
    new = table[is_new]
    yield "default, each row twice", "default", seen, new, new.index, None, {"": (seen, [])}


def dependent_runs(folder, seed):
    for name, target, seen, new, groups, flag, variants in dependent_cases(folder, seed):
        flagged = fit(seen, target, seed, flag)[0].certificate_.risk_bound if flag else np.nan
        for variant, (table, flags) in variants.items():
            model, seconds, check = fit(table, target, seed, flags)
            certificate = model.certificate_
            wrong = new[target] != model.predict(new.drop(columns=target))
            yield {
                "table": name + variant,
                "reading": certificate.plan.sampling.in_words,
                "bound": certificate.risk_bound,
                "by_group": wrong.groupby(groups).mean().mean(),
                "by_row": wrong.mean(),
                "ratio": certificate.risk_bound / flagged,
                "check": check,
                "share": check / seconds,
            }


def dependent(options):
    """The whole `fit` with no flag, on two thirds of the people or three quarters of the dates."""
    runs = pd.DataFrame(
        run for seed in options.seeds for run in dependent_runs(options.folder, seed)
    )
    print(
        "| table | read as | certificate | error by new group | by new row | holds"
        " | ÷ with the flag | check (s) | share of the fit |\n|---|---|" + "--:|" * 7
    )
    for table, rows in runs.groupby("table", sort=False):
        median = rows.median(numeric_only=True)
        holds = np.sum(rows.by_group <= rows.bound)
        ratio = "" if np.isnan(median.ratio) else f"{median.ratio:.2f}"
        print(
            f"| {table} | {'; '.join(rows.reading.unique())} | {median.bound:.1%}"
            f" | {median.by_group:.1%} | {median.by_row:.1%} | {holds} of {len(rows)} | {ratio}"
            f" | {median.check:.2f} | {median.share:.0%} |"
        )


def scored(features, y, is_numeric):
    """A forest's losses on a random half that it did not see, and its strongest feature."""
    X = features.rank(method="dense").fillna(0).to_numpy()
    is_test = np.random.default_rng(0).random(len(y)) < 0.5
    learner = RandomForestRegressor if is_numeric else RandomForestClassifier
    forest = learner(30, max_features=0.3, random_state=0).fit(X[~is_test], y[~is_test])
    said = forest.predict(X)
    losses = np.minimum(np.abs(said - y) / y.std(), 1) if is_numeric else said != y
    return losses.astype(float), is_test, X[:, forest.feature_importances_.argmax()]


def independent(options):
    """Ordinary tables in three orders. Each finding costs one the row-wise certificate."""
    alarms, slowest = {"fit": 0, "certify": 0}, 0.0
    for name, target in (tables := CLASSES | NUMBERS).items():
        features = pd.read_csv(table_path(options.folder, name))
        y, is_numeric = features.pop(target).to_numpy(), name in NUMBERS
        losses, is_test, strongest = scored(features, y, is_numeric)
        keys = {"as published": np.arange(len(y)), "by label": y, "by feature": strongest}
        for order, key in keys.items():
            rows = np.argsort(key, kind="stable")
            before, seconds = timed(
                before_training.find_dependence, features.iloc[rows], y[rows], numeric=is_numeric
            )
            rows, slowest = rows[is_test[rows]], max(slowest, seconds)
            after = after_scoring.dependence_in_losses(
                features.iloc[rows], losses[rows], list(features), truth=y[rows]
            )
            for command, found in zip(alarms, (before, after), strict=True):
                if found:
                    alarms[command] += 1
                    print(f"{command}: {name}, {order}: {found.kind}, since {found.evidence}")
    for command, count in alarms.items():
        print(f"{command}: {count} of {3 * len(tables)} lose the row-wise certificate")
    print(f"The slowest check before training took {slowest:.2f} s")


def synthetic(n_rows, kind):
    """Twenty numbers, a category and a date. A panel has five rows for each `who`, shuffled."""
    rng = np.random.default_rng(0)
    who = rng.permutation(n_rows) // (5 if kind == "panel" else 1)
    X = rng.normal(size=(n_rows, 20))[who] + 0.3 * rng.normal(size=(n_rows, 20))
    y = X[:, 0] + rng.normal(size=n_rows)[who] > 0
    days = pd.to_datetime(rng.integers(0, 1000, n_rows), unit="D")
    shop = rng.choice(list("abcdefghijkl"), n_rows)
    return pd.DataFrame(X).add_prefix("x").assign(who=who, shop=shop, date=days), y


def scale(options):
    print("| rows | table | found | check of `fit` (s) |\n|--:|---|---|--:|")
    for n_rows, kind in itertools.product((10**4, 10**5, 10**6), ("independent", "panel")):
        found, seconds = timed(before_training.find_dependence, *synthetic(n_rows, kind))
        print(f"| {n_rows:,} | {kind} | {found.kind if found else 'nothing'} | {seconds:.2f} |")


def main():
    parts = {part.__name__: part for part in (dependent, independent, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds NAME.csv or real/NAME.csv for each table")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
        print(flush=True)


if __name__ == "__main__":
    main()
