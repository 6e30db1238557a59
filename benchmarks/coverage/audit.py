"""Samples that genbound draws from a table whose every label is known, and the monitor's alarms."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.coverage import faults
from benchmarks.coverage.simulation import Case, Checked, Twin, checked
from genbound.certificate.claim import Claim
from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, Roles
from genbound.evaluate.alarms import Watched
from genbound.evaluate.roles import STRATUM, WEIGHT, answer_role, slice_role
from genbound.procedures.audit.allocation import proportional
from genbound.procedures.audit.labels import Labelling
from genbound.procedures.audit.lock import Design
from genbound.procedures.audit.population import Population
from genbound.procedures.outside import watching
from genbound.procedures.outside.files import FileJob
from genbound.procedures.outside.watching import limits_of
from genbound.sampling.choosing import named
from genbound.tables.batch import GROUP, TRUTH, Batch, Coded
from genbound.tables.joining import ID

_ROWS = 3000


def labelled(lock, truth):
    """The certificate for a lock whose ids are positions in `truth`. An empty label is none."""
    ids = pd.unique(np.array(lock.texts[ID], object))
    columns = {ID: Coded.from_values(ids), TRUTH: Coded.from_values(truth[ids.astype(int)])}
    given = Batch(columns, range(len(ids)))
    return Labelling(lock, "").certificate(given, DataRecord(), lock.origin.columns)


@cache
def _population(metric, delta, by_group=False):
    """So small that many rows are drawn twice. Its scores understate the chance of a positive."""
    rng, folder = np.random.default_rng(0), TemporaryDirectory()
    team = np.arange(_ROWS) // 10
    score = expit(2 * rng.normal(size=_ROWS)[team] - 3)
    y = rng.random(_ROWS)[team if by_group else slice(None)] < 0.03 + 0.9 * score
    frame = pd.DataFrame({"id": range(_ROWS), "team": team, "score": score})
    frame.to_csv(path := Path(folder.name, "population.csv"), index=False)
    sampling = named("team" if by_group else None)
    plan = Plan(metric=metric, cutoff=0.25, positive="1", delta=delta, sampling=sampling)
    columns = Roles(id="id", target="label", scores=("score",))
    population = Population(FileJob(plan=plan, table=path, columns=columns, is_labelled=False))
    wrong, said = y != (score >= 0.25), score >= 0.25
    truths = {"error": wrong.mean(), "recall": wrong[y].mean(), "precision": wrong[said].mean()}
    return population, y, wrong, truths[metric], folder


def _drawn(metric, design, rng, delta, *, by_group=False, hidden=0.0):
    """So large a share of the model's mistakes comes back with no label."""
    population, y, wrong, truth, _ = _population(metric, delta, by_group)
    design = design if isinstance(design, Design) else proportional(population, design)
    lock = population.draw(design, int(rng.integers(2**32)))[0]
    labels = np.where(wrong & (rng.random(_ROWS) < hidden), "", y.astype(int).astype(str))
    found = labelled(lock, labels.astype(object))
    return checked(
        replace(found, further=tuple(c for c in found.further if c.kind != "curve")), truth
    )


@cache
def _costed(delta):
    """The model always says "0". The class "2" is rare and dear."""
    y, folder = np.random.default_rng(0).choice(3, _ROWS, p=[0.8, 0.17, 0.03]), TemporaryDirectory()
    pd.DataFrame({"id": range(_ROWS), "said": 0}).to_csv(path := Path(folder.name, "all.csv"))
    plan = Plan(costs={"0": {"0": 0}, "1": {"0": 1}, "2": {"0": 20}}, delta=delta)
    columns = Roles(id="id", target="label", predictions=("said",))
    return Population(FileJob(plan=plan, table=path, columns=columns, is_labelled=False)), y, folder


def _class_deleted(rng, delta):
    population, y, _ = _costed(delta)
    lock = population.draw(Design((2000,)), int(rng.integers(2**32)))[0]
    found = labelled(lock, np.array(["0", "1", ""], object)[y])
    return checked(found, np.array([0, 1, 20])[y].mean())


def _as_right(worst, self, labels, is_blank):
    return [str(1 - int(label)) for label in worst(self, labels, is_blank)]


def _redrawn(change):
    def draw(sound, *arguments):
        lock, sheet = sound(*arguments)
        return replace(lock, **change(lock)), sheet

    return faults.around("procedures.audit.population.Population.draw", draw)


def _unweighted(lock):
    return {"numbers": lock.numbers | {WEIGHT: ["2"] * len(lock.texts[STRATUM])}}


def _ungrouped(lock):
    return {"texts": lock.texts | {GROUP: list(map(str, range(len(lock.texts[GROUP]))))}}


def _watched(n_rows, n_slices, rng, delta, *, is_graded=False):
    """The risk lies just at its limit throughout, so any alarm is false."""
    choices = {"metric": "loss", "clip": 1.0} if is_graded else {}
    plan = Plan(max_error=0.05, delta=delta, by=("site",) * bool(n_slices), **choices)
    columns = {answer_role(0): rng.beta(0.1, 1.9, n_rows)}
    if not is_graded:
        said = Coded((rng.random(n_rows) < 0.05).astype(int), "01")
        columns = {TRUTH: Coded(np.zeros(n_rows, int), "01"), answer_role(0): said}
    columns[slice_role(0)] = Coded.from_numbers(rng.integers(n_slices or 1, size=n_rows))
    rows = Watched(plan, Batch(columns, range(n_rows)), np.ones(n_rows, bool))
    return _as_a_claim(bool(rows.alarms(limits_of(plan))), delta)


def _watched_groups(rng, delta):
    """Forty customers return at random. A few are nearly always wrong, and the rest never."""
    plan, groups = Plan(max_error=0.05, delta=delta), rng.integers(40, size=4000)
    is_wrong = (rng.random(40) < 0.05 / 0.9)[groups] & (rng.random(4000) < 0.9)
    columns = {TRUTH: Coded(np.zeros(4000, int), "01"), answer_role(0): Coded(1 * is_wrong, "01")}
    rows = Watched(plan, Batch(columns, range(4000)), np.ones(4000, bool), groups=groups)
    return _as_a_claim(bool(rows.alarms(limits_of(plan))), delta)


def _watched_late(rng, delta):
    """Rows come in any order, and each of 40 runs reads those that have come by their time."""
    said, arrival = (rng.random(1000) < 0.05).astype(int), rng.permutation(1000)
    for n_rows in range(25, 1001, 25):
        counts = np.ones(n_rows, bool)
        plan = Plan(max_error=0.05, delta=delta * watching.share_of_run(counts, is_late=True))
        answers = Coded(said[arrival < n_rows], "01")
        columns = {TRUTH: Coded(np.zeros(n_rows, int), "01"), answer_role(0): answers}
        if Watched(plan, Batch(columns, range(n_rows)), counts).alarms(limits_of(plan)):
            return _as_a_claim(True, delta)
    return _as_a_claim(False, delta)


def _as_a_claim(has_alarm, delta):
    # An alarm claims that the risk is above the limit, and silence claims nothing.
    claim = Claim("holdout-lower", {"errors": 100 * has_alarm, "n": 100}, delta)
    return [Checked(claim, 0.05, "lower")]


_ANY_START = faults.around(
    "evaluate.alarms.first_alarm",
    lambda alarm, losses, *rest: alarm(losses, *rest[:-1], rest[-1] * len(losses)),
)
_ANY_SLICE = faults.around(
    "evaluate.alarms.Watched._parts", lambda parts, *given: ((*p[:2], 1.0) for p in parts(*given))
)
_EACH_ROW = faults.around(
    "evaluate.alarms.first_alarm_in_groups",
    lambda alarm, *given: alarm(*given[:-1], np.arange(len(given[-1]))),
)
_ANY_RUN = faults.replaced("procedures.outside.watching.share_of_run", lambda *_, **__: 1.0)
_SURVIVORS = faults.around(
    "procedures.audit.labels.Labelling._worst",
    lambda _, __, labels, blank: [max(labels)] * blank.sum(),
)
_BLANKS = faults.around("procedures.audit.labels.Labelling._worst", _as_right)
_BY_SCORE = Design((500, 500, 500), edges=(0.05,))
_ALARMS = {"cut": -1, "catches": ()}
CASES = [
    Case("locked sample", "at random", partial(_drawn, "error", 3000), 60, cut=0.95),
    Case(
        "locked sample",
        "missed positives come back unlabelled",
        partial(_drawn, "recall", 3000, hidden=0.3),
        60,
        twins=(Twin("a missing label counts as right", _BLANKS, 6),),
    ),
    Case(
        "locked sample",
        "the dearest class comes back unlabelled",
        _class_deleted,
        40,
        cut=0.75,
        catches=(),
        twins=(Twin("a missing label takes a class that is left", _SURVIVORS, 6),),
    ),
    Case(
        "locked sample",
        "recall, by score",
        partial(_drawn, "recall", _BY_SCORE),
        30,
        cut=0.75,
        catches=(),
        twins=(Twin("the strata are not weighted", _redrawn(_unweighted), 6),),
    ),
    Case("locked sample", "precision, by score", partial(_drawn, "precision", _BY_SCORE), 60),
    Case(
        "locked sample",
        "groups",
        partial(_drawn, "error", 3000, by_group=True),
        40,
        cut=0.75,
        catches=(),
        twins=(Twin("each row counts as a draw", _redrawn(_ungrouped), 40),),
    ),
    Case(
        "monitor",
        "errors at the limit",
        partial(_watched, 5000, 0),
        200,
        twins=(Twin("the start of the rise is not paid for", _ANY_START, 10),),
        **_ALARMS,
    ),
    Case(
        "monitor",
        "late rows, over many runs",
        _watched_late,
        60,
        twins=(Twin("each run has the whole δ", _ANY_RUN, 200),),
        **_ALARMS,
    ),
    Case("monitor", "a graded loss", partial(_watched, 5000, 0, is_graded=True), 200, **_ALARMS),
    Case(
        "monitor",
        "returning customers",
        _watched_groups,
        100,
        twins=(Twin("each row counts as a draw", _EACH_ROW, 100),),
        **_ALARMS,
    ),
    Case(
        "monitor",
        "forty slices",
        partial(_watched, 10_000, 40),
        60,
        twins=(Twin("each slice has the whole δ", _ANY_SLICE, 60),),
        **_ALARMS,
    ),
]
