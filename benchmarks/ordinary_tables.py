"""`fit` on numbers, text and rare events, beside what one would do by hand.

    python -m benchmarks.ordinary_tables DATA_FOLDER intervals | text | rare

Each method sees a random 80% of a table. By hand, a fifth of that is held out for the same bound.
The other 20% show an interval's mean width, and the share of rows that it holds.
"""

import argparse
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import BUSINESS, NUMBERS, REVIEWS, load_table
from genbound import CertifiedClassifier, CertifiedRegressor, certify


def _timed(model, X, y):
    start = time.perf_counter()
    return model.fit(X, y), time.perf_counter() - start


def intervals(X, y, coded, rows, seed, _):
    from mapie.regression import SplitConformalRegressor

    seen, fit, held, test = rows
    model, seconds = _timed(CertifiedRegressor(random_state=seed), X.iloc[seen], y[seen])
    ends = {"genbound": model.predict_interval(X.iloc[test])}
    learners = {
        "forest": RandomForestRegressor(100, random_state=seed, n_jobs=-1),
        "LightGBM": LGBMRegressor(random_state=seed, verbose=-1),
    }
    for name, learner in learners.items():
        said = learner.fit(coded[fit], y[fit]).predict(coded[held])
        reach = certify(
            said, y=y[held].astype(float), coverage=0.9, independent=True
        ).covering.reach
        ends[name] = learner.predict(coded[test])[:, None] + [-reach, reach]
    mapie = SplitConformalRegressor(learners["LightGBM"], confidence_level=0.9, prefit=True)
    ends["MAPIE"] = mapie.conformalize(coded[held], y[held]).predict_interval(coded[test])[1][
        ..., 0
    ]
    found = {"seconds": seconds}
    for name, (lower, upper) in ((name, both.T) for name, both in ends.items()):
        inside = int(np.sum((lower <= y[test]) & (y[test] <= upper)))
        found[name] = np.mean(upper - lower)
        if name in ("genbound", "MAPIE"):
            found[f"{name} holds"], found[f"{name} short"] = (
                inside / len(test),
                inside < 0.9 * len(test),
            )
    return found


def text(X, y, _, rows, seed, backbone):
    seen, fit, held, _ = rows
    model = CertifiedClassifier(random_state=seed, backbone=backbone)
    model, seconds = _timed(model, X.iloc[seen], y[seen])
    texts, by_hand = X.iloc[:, 0], make_pipeline(TfidfVectorizer(), LogisticRegression())
    said = by_hand.fit(texts.iloc[fit], y[fit]).predict(texts.iloc[held])
    hand = certify(said, y=y[held], independent=True).risk_bound
    return {"seconds": seconds, "genbound": model.certificate_.risk_bound, "TF-IDF": hand}


def rare(X, y, coded, rows, seed, _):
    """One minus the certified AUC."""
    seen, fit, held, _ = rows
    model, seconds = _timed(
        CertifiedClassifier(metric="auc", random_state=seed), X.iloc[seen], y[seen]
    )
    scores = (
        LGBMClassifier(random_state=seed, verbose=-1)
        .fit(coded[fit], y[fit])
        .predict_proba(coded[held])
    )
    hand = certify(score=scores[:, 1], y=y[held], independent=True).risk_bound
    return {"seconds": seconds, "genbound": model.certificate_.risk_bound, "LightGBM": hand}


PARTS = {"intervals": (intervals, NUMBERS), "text": (text, REVIEWS), "rare": (rare, BUSINESS)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds real/NAME.csv for each table")
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10))
    parser.add_argument("--backbone")
    options = parser.parse_args()
    measure, tables = PARTS[options.part]
    summary = {}
    for table in tables:
        X, y = load_table(options.folder, table)
        coded, runs = None if measure is text else pd.get_dummies(X).to_numpy(float), []
        for seed in options.seeds:
            seen, test = train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed)
            rows = seen, *train_test_split(seen, test_size=0.2, random_state=seed), test
            runs.append(measure(X, y, coded, rows, seed, options.backbone))
        means = pd.DataFrame(runs).mean()
        means["seconds"] = np.median([run["seconds"] for run in runs])
        means["ratio"] = means["genbound"] / means.filter(["forest", "LightGBM", "TF-IDF"]).min()
        summary[table] = means
    print((found := pd.DataFrame(summary).T).round(4).to_string())
    print(f"geometric mean of the ratios: {np.exp(np.log(found['ratio']).mean()):.3f}")


if __name__ == "__main__":
    main()
