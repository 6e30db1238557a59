"""Huang, Ash, Langford and Schapire, 2018: a residual network can be boosted block by block."""

from typing import Any

import pandas as pd

from genbound.core.progress import report_progress
from genbound.core.rounding import number_up
from genbound.experiments.experiment import ERRORS, Outcome, against, declared, lines
from genbound.experiments.networks.data import ImageSet

_BOOSTED, _WHOLE = "BoostResNet", "end to end"
_RATES = (0.001, 0.003, 0.01, 0.03)
_CLOSE = 0.02


@declared(
    "boostresnet",
    "training error falls with depth, beside end-to-end training at equal compute.",
    "From the first block to the last, the training error falls by a third or more",
    "The bound holds at every depth, and ends below 1",
    f"The test error ends no more than {100 * _CLOSE:.0f} points above end-to-end training's",
)
def experiment(
    images: ImageSet, rows: int = 8_000, width: int = 128, blocks: int = 10, epochs: int = 5
) -> Outcome:
    from genbound.experiments.networks.training import Contest

    train, test = images.sample(rows)
    contest = Contest(train, test, images.n_classes, width)
    depths = sorted({1, (blocks + 1) // 2, blocks})
    total, runs = len(_RATES) * (1 + len(depths)), []
    for done, rate in enumerate(_RATES):
        report_progress(f"Boosting at rate {rate}", done, total)
        runs.append(pd.DataFrame(contest.boosted(blocks, epochs, rate)).assign(rate=rate))
    ends = [tuple(one.iloc[-1][["training_error", "training_error_bound"]]) for one in runs]
    boosted = runs[ends.index(min(ends))].set_index("depth", drop=False)
    rivals: list[dict[str, Any]] = []
    for depth in depths:
        for rate in _RATES:
            report_progress(f"Training {depth} blocks end to end", len(runs) + len(rivals), total)
            budget = boosted.billion_operations[depth]
            rivals.append(contest.end_to_end(depth, budget, rate) | {"rate": rate})
    tried = pd.DataFrame(rivals)
    whole = tried.loc[tried.groupby("depth").training_error.idxmin()]
    summary = _both(boosted.loc[depths], whole).sort_values("depth", kind="stable")
    errors, bounds = boosted.training_error, boosted.training_error_bound
    first, last, title = errors.iloc[0], errors.iloc[-1], f"{images.name}: error at equal compute"
    tests = boosted.test_error.iloc[-1], whole.test_error.iloc[-1]
    trained = f", with training errors of {last:.1%} and {whole.training_error.iloc[-1]:.1%}"
    holds = (errors <= bounds).all() and bounds.iloc[-1] < 1
    return Outcome(
        f"A residual network of width {width} trains on {len(train.y):,} images. BoostResNet adds "
        f"{blocks} blocks, with {epochs} epochs each. Networks of the same depths, from the same "
        "initial weights, train end to end on cross-entropy until they have used as many "
        "multiply-adds as boosting used to reach that depth. Both use Adam, and each keeps the "
        f"rate with the least training error among {', '.join(map(str, _RATES))}. The bound is on "
        "the training error alone, and is vacuous from 1 up.",
        _both(pd.concat(runs), tried),
        summary.assign(rate=summary.rate.map(str)),
        [
            (last <= 2 / 3 * first, f"from {first:.1%} to {last:.1%}"),
            (holds, f"it ends at {number_up(bounds.iloc[-1])}"),
            (tests[0] <= tests[1] + _CLOSE, against(*tests, ".1%") + trained),
        ],
        [
            lines(_both(boosted, whole), "depth", *ERRORS, by="method", title=title),
            lines(boosted, "depth", "training_error_bound", "edge", title=_BOOSTED),
        ],
    )


def _both(boosted: pd.DataFrame, whole: pd.DataFrame) -> pd.DataFrame:
    both = pd.concat({_BOOSTED: boosted, _WHOLE: whole}, names=["method", None])
    return both.reset_index("method").reset_index(drop=True)
