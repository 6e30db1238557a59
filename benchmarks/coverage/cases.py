"""Every simulated case. A line here enrols a procedure in the benchmark and in the tests."""

from importlib.util import find_spec

from benchmarks.coverage import (
    complexity,
    compression,
    cross_fitting,
    gaussian,
    holdout,
    images,
    ladder,
    margins,
    measures,
    norms,
    online,
    periods,
    populations,
    progressive,
    readable,
    regression,
    signoff,
    stochastic,
    votes,
)

CASES = [
    *signoff.CASES,
    *periods.CASES,
    *holdout.CASES,
    *populations.CASES,
    *measures.CASES,
    *complexity.CASES,
    *ladder.CASES,
    *margins.CASES,
    *online.CASES,
    *norms.CASES,
    *cross_fitting.CASES,
    *votes.CASES,
    *gaussian.CASES,
    *readable.CASES,
    *regression.CASES,
    *compression.CASES,
    *progressive.CASES,
    *stochastic.CASES,
    *images.CASES,
]

if find_spec("torch"):
    from benchmarks.coverage import head, quantised

    CASES += quantised.CASES
    CASES += head.CASES
