"""Certified measures beside the bootstrap, DeLong's interval and scikit-learn.

python benchmarks/measures.py validity | tightness | speed
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtri
from scipy.stats import binom, rankdata

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.coverage.committee import certificate_for
from benchmarks.coverage.populations import (
    COMMON,
    GROUPED,
    OF_ANSWERS,
    OF_SCORES,
    RARE,
    losses,
)
from genbound import InputError, certify

DELTA = 0.05
_Z = ndtri(1 - DELTA)
_RESAMPLES = 200
_SLICED = ["error[site]<=0.1", "gap(recall,site)<=0.1"]
DESIGNS = {
    "rows": (COMMON, 600),
    "rare": (RARE, 3000),
    "groups": (GROUPED, 200),
    "strata": (COMMON, 600),
    "baseline": (COMMON, 1500),
    "auto": (COMMON, 600),
}


def delong(y, scores):
    """The observed AUC and its standard error."""
    y, ranks = y == 1, rankdata(scores)
    own, others = (
        (ranks[side] - rankdata(scores[side])) / np.count_nonzero(~side) for side in (y, ~y)
    )
    return own.mean(), np.sqrt(own.var(ddof=1) / len(own) + others.var(ddof=1) / len(others))


def _resampled(rows, design, rng):
    """Weights that redraw the draws, within any strata."""
    n, parts = rows["draw"].max() + 1, 3 if design == "strata" else 1
    counts = rng.multinomial(n // parts, np.full(n // parts, parts / n), (_RESAMPLES, parts))
    return counts.reshape(_RESAMPLES, n)[:, rows["draw"]] * rows["w"].to_numpy()


def _bootstrap(goals, rows, weights, cutoff):
    """The percentile bound of each goal."""
    whole = losses(rows, weights, cutoff)
    old = losses(rows, weights, cutoff, "old") if goals[0].is_difference else None
    sites = [
        losses(rows, weights * (rows["site"] == site).to_numpy(), cutoff)
        for site in "ab" * any(goal.column for goal in goals)
    ]
    for goal in goals:
        found = whole[goal.metric] - (old[goal.metric] if old else 0)
        if goal.column:
            each = [site[goal.metric] for site in sites]
            found = np.max(each, axis=0) - (goal.scope == "gap") * np.min(each, axis=0)
        yield np.nanquantile(found, 1 - DELTA)


def _trial(design, seed):
    """For each goal, whether each method's bound is false. Each goal gets a δ of 0.05."""
    (population, n), rng = DESIGNS[design], np.random.default_rng(seed)
    rows = population.sample(rng, n, stratified=design == "strata")
    choices = {"metric": [*OF_SCORES, *OF_ANSWERS], "require": _SLICED, "cutoff": population.cutoff}
    if design == "baseline":
        choices = {"metric": list(OF_SCORES)}
    elif design == "auto":
        choices = {"metric": ["f1"], "require": ["recall>=0.5", "precision>=0.5"], "cutoff": "auto"}
    delta = DELTA * (len(choices["metric"]) + len(choices.get("require", ())))
    try:
        found = certificate_for(population, rows, design, delta=delta, **choices)
    except InputError:  # such as no row called positive; that issues no claim
        return []
    goals, cutoff = found.plan.goals, found.cutoff or population.cutoff
    peers = _bootstrap(goals, rows, _resampled(rows, design, rng), cutoff)
    results = []
    for goal, peer in zip(goals, peers, strict=True):
        truth = population.truth(goal, found.cutoff)
        bounds = {"genbound": found.bounds_on(goal)[0].bound, "bootstrap": peer}
        if goal.name == "auc":
            auc, error = delong(rows["y"].to_numpy(), rows["score"].to_numpy())
            bounds |= {"DeLong": 1 - auc + _Z * error} if design != "strata" else {}
        name = goal.name.removesuffix(" - baseline")
        results += [(name, design, method, bound < truth) for method, bound in bounds.items()]
    return results


def validity(options):
    runs = (delayed(_trial)(d, seed) for d in options.designs for seed in range(options.trials))
    found = [row for rows in Parallel(options.jobs, batch_size=20)(runs) for row in rows]
    table = pd.DataFrame(found, columns=["measure", "design", "method", "false"])
    rates = table.groupby(["measure", "design", "method"], sort=False)["false"].mean()
    print(f"False in % of {options.trials:,} trials: genbound / bootstrap / DeLong")
    cells = rates.map(lambda rate: f"{100 * rate:.1f}").groupby(level=[0, 1], sort=False)
    print(cells.agg(" / ".join).unstack(sort=False).fillna("").to_string())
    worst = rates.xs("genbound", level=2).max()
    return int(worst * options.trials > binom.isf(1e-4, options.trials, DELTA))


def _ratios(rng, m, n, auc):
    y = (np.arange(m + n) < m).astype(int)
    distance = 2**0.5 * ndtri(auc)
    scores = rng.normal(size=m + n) + distance * (y - 0.5)
    said, options = (scores > 0).astype(int), {"y": y, "independent": True}

    def slack(claim):
        return (claim.bound - claim.observed) / _Z

    union = np.count_nonzero(y | said)
    overlap = np.count_nonzero(y & said) / union
    f1_error = 2 / (1 + overlap) ** 2 * np.sqrt(overlap * (1 - overlap) / union)
    # For the gap, the two classes serve as the slices, with the error rates of two cut-offs.
    shifted = (scores > 0.15).astype(int)
    rates = [np.mean((shifted != y)[y == side]) for side in (1, 0)]
    gap_error = np.sqrt(sum(rate * (1 - rate) / k for rate, k in zip(rates, (m, n), strict=True)))
    # The gap is the second of two goals, so it gets half of δ.
    slices = pd.DataFrame({"side": y})
    gap = certify(shifted, slices, require="gap(error,side)<=0.99", delta=2 * DELTA, **options)
    return (
        slack(certify(said, metric="f1", **options).headline) / f1_error,
        slack(gap.bounds_on(gap.plan.goals[-1])[0]) / gap_error,
        slack(certify(score=scores, **options).headline) / delong(y, scores)[1],
    )


def tightness(_):
    print("The distance to the bound ÷ the normal interval's; the median of 11 samples")
    print(
        "| positives | negatives | AUC of the scores | F1 | gap | AUC |\n|--:|--:|--:|--:|--:|--:|"
    )
    for m, n in ((1000, 1000), (1000, 2000), (1000, 20_000), (10_000, 10_000)):
        for auc in (0.75, 0.9, 0.98):
            each = [_ratios(np.random.default_rng(seed), m, n, auc) for seed in range(11)]
            figures = " | ".join(f"{ratio:.2f}" for ratio in np.median(each, axis=0))
            print(f"| {m:,} | {n:,} | {auc} | {figures} |")


_TIMED = """
import resource, time, numpy as np
{imports}
rng = np.random.default_rng(0)
y = (rng.random(10_000_000) < {prevalence}).astype(np.int8)
scores = rng.normal(size=len(y)) + y
start = time.perf_counter()
{call}
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
"""
_PEERS = {
    "genbound": ("from genbound import certify", "certify(score=scores, y=y)"),
    "scikit-learn": ("from sklearn.metrics import roc_auc_score", "roc_auc_score(y, scores)"),
}


def speed(_):
    print("AUC on ten million rows; the median of 3 fresh processes, whose peak includes the rows")
    for prevalence in (0.5, 0.01):
        for name, (imports, call) in _PEERS.items():
            code = _TIMED.format(imports=imports, call=call, prevalence=prevalence)
            runs = [subprocess.check_output([sys.executable, "-c", code]).split() for _ in range(3)]
            seconds, peak = np.median(np.array(runs, float), axis=0)
            print(f"{prevalence:.0%} positive, {name}: {seconds:.2f} s, {peak:,.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {part.__name__: part for part in (validity, tightness, speed)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    sys.exit(parts[options.part](options))
