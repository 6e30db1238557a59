"""Pick-to-Learn: train on the picked rows, pick the worst row that is wrong, and repeat.

The model is our kernel ridge classifier or any of the user's.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple

import joblib
import numpy as np
from scipy.linalg import cholesky, solve_triangular

from genbound import bounds
from genbound.certificate.theorems import THEOREMS
from genbound.core.arrays import Floats, Labels, Rows, row_chunks
from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.core.row_by_row import draws_at_random
from genbound.learners.blas import one_blas_thread
from genbound.learners.compression import machine
from genbound.learners.compression.fourier_ridge import FourierRidge, FourierWeights
from genbound.learners.compression.machine import STEPS_PER_UNIT, RidgeMachine
from genbound.learners.compression.wrapped import Wrapped
from genbound.learners.learner import chosen
from genbound.learners.self_certifying import BoundRows, Findings, SelfCertifying
from genbound.trees.compiled import kernel

# A replay depends on these three, so they never change.
_MOST_PICKS = 4000
_MOST_CELLS = 100_000_000
_MOST_SCORE_UPDATES = 3_000_000_000

_MOST_REFITS = {"low": 100, "normal": 500, "high": 2500}
_TRIAL_STEPS = {"low": 2e8, "normal": 3e9, "high": 2e10}
_FIRST_TRIAL_ROWS = 750
_TRIAL_GROWTH = 4
_MOST_ROWS = 250_000
_SUITED_ROWS = 100_000
_SUITED_CLASSES = 200
_NO_ROWS = np.zeros(0, np.intp)

_PICKS_TO_SET_A_PACE = 200
_CELLS_AT_ONCE = 1 << 19
_FORESEEN = 16
_MOST_FORESEEN = 96
_CELLS_WORTH_FORESIGHT = 1_000_000


class Run(NamedTuple):
    picked: Rows
    """In the order of picking."""
    errors: Rows
    """How many unpicked rows were wrong before each pick, and after the last."""

    @property
    def finished(self) -> bool:
        return bool(self.errors[-1] == 0)


class _Retrained(Wrapped):
    """The user's estimator, trained on the fixing rows and the kept ones."""

    def __init__(self, learner: "PickToLearn", rows: BoundRows, kept: Rows) -> None:
        super().__init__(learner.estimator, learner.random_state or 0, *rows.with_fixing(kept))
        self.kept, (self.n_features, self.n_classes) = kept, rows.shape

    def evidence(self, rows: BoundRows) -> Findings:
        if (self.kept >= len(rows.y)).any():
            return {}
        return machine.compression_evidence(self.predict(rows.X), rows, self.kept, bits=0.0)

    def describe(self) -> str:
        return f"{self.name} {machine.picked_in_words(self.kept)}"


@dataclass(eq=False, repr=False)
class PickToLearn(SelfCertifying):
    """Trains on few rows, each the worst mistake of the model before, and is certified by how few.

    Args:
        estimator: any deterministic scikit-learn classifier. It is refitted once for each picked
            row, on a matrix of numbers in which categories are codes and gaps are NaN. None is a
            kernel ridge classifier, which is much quicker and can be saved.
        effort: "low", "normal" or "high" allows 100, 500 or 2,500 refits of `estimator`, or a
            longer search for the kernel.
        random_state: fixes every `random_state` that the estimator leaves as None.

    Examples:
        >>> learner = genbound.PickToLearn(effort="low")
        >>> model = genbound.CertifiedClassifier(learner, holdout=False, random_state=0).fit(X, y)
    """

    estimator: Any = None
    _model_type: ClassVar[Any] = RidgeMachine
    _theorems = ("pick-to-learn", "compression")
    _ridge_type: ClassVar[type[RidgeMachine]] = RidgeMachine
    _finished_on = None
    _may_give_up = True

    def suits(self, fixing_X: Floats, n_rows: int, n_classes: int) -> bool:
        return n_rows <= _SUITED_ROWS and n_classes <= _SUITED_CLASSES

    def _train(self, rows: BoundRows, delta: float) -> Any:
        n, trial_steps = len(rows.y), chosen("effort", self.effort, _TRIAL_STEPS)
        too_many_classes = rows.n_classes > min(machine.MOST_CLASSES, _MOST_CELLS // n)
        if self.estimator is None and (n > _MOST_ROWS or too_many_classes):
            raise InputError(
                f"{n:,} rows in {rows.n_classes:,} classes are too many for pick-to-learn; "
                "choose another learner"
            )
        order = by_content(rows)
        if self.estimator is None:
            ridges, bits = _Ridges(rows, self._ridge_type), self._ridge_type.message_bits()
            choice, run = ridges.best(order, trial_steps, self._rival)
            build: Any = partial(ridges.build, choice)
        else:
            run, bits = self._refitted(rows, order), 0.0
            build = partial(self._repeatable, rows)
        count = _best_count(run, n, len(order), bits, delta)
        kept = order[np.sort(run.picked[:count])]
        finished = run.finished and count == len(run.picked)
        self._finished_on = joblib.hash((rows, kept)) if finished else None
        return build(kept)

    def _refitted(self, rows: BoundRows, order: Rows) -> Run:
        X, y, most = rows.X[order], rows.y[order], _MOST_REFITS[self.effort]

        def margins_after(picked: list[int]) -> Floats:
            report_progress("Picking rows", len(picked), most)
            margins = np.zeros(len(y))
            # In the order of their content, the model depends on the set of rows alone.
            model = _Retrained(self, rows, order[sorted(picked)])
            if len(y) and (wrong := model.predict(X) != y).any():
                margins[wrong] = np.minimum(model.leads(X[wrong], y[wrong]), 0) - 1
            return margins

        return pick(margins_after, most)

    def _repeatable(self, rows: BoundRows, kept: Rows) -> _Retrained:
        model, again = _Retrained(self, rows, kept), _Retrained(self, rows, kept)
        same = np.array_equal(again.predict(rows.X), model.predict(rows.X))
        if not same or draws_at_random(lambda some: model.predict(rows.X[some]), len(rows.y)):
            raise InputError(
                f"{type(self.estimator).__name__} gave other labels when trained again on the same "
                "rows, or when asked in another order; make it deterministic, or use a hold-out"
            )
        return model

    def evidence(self, rows: BoundRows) -> Findings:
        found = self.model_.evidence(rows)
        # Rows of unknown classes are always wrong and teach nothing: the loop picks them first.
        unknown, counts = int(np.count_nonzero(rows.y < 0)), found.get("compression")
        if counts and counts["errors"] == unknown and self._loop_ends_here(rows, self.model_.kept):
            kept = counts["kept"] + unknown
            found["pick-to-learn"] = {"kept": kept, "n": counts["n"], "bits": counts["bits"]}
        return found

    def _loop_ends_here(self, rows: BoundRows, kept: Rows) -> bool:
        if self._finished_on == joblib.hash((rows, kept)):
            return True
        if self.estimator is not None:
            return False
        order = by_content(rows)
        run = _Ridges(rows, self._ridge_type).run(self.model_.choice, order, len(kept))
        return run.finished and np.array_equal(order[np.sort(run.picked)], kept)


class FourierPickToLearn(PickToLearn):
    """The same loop on random Fourier features, so that the model is weights and no row."""

    _model_type = FourierWeights
    _ridge_type = FourierRidge

    def _train(self, rows: BoundRows, delta: float) -> FourierWeights:
        return FourierWeights.of(super()._train(rows, delta))


def _best_count(run: Run, n: int, known: int, bits: float, delta: float) -> int:
    """After how many picks the run had its least bound."""
    counts = np.unique(np.linspace(0, len(run.picked), 40).astype(int))
    stopped = bounds.compression(run.errors[counts] + n - known, counts, n, delta, bits=bits)
    options = [(float(np.min(stopped)), int(counts[np.argmin(stopped)]))]
    if run.finished:
        kept = len(run.picked) + n - known
        ended = THEOREMS["pick-to-learn"].formula(kept=kept, n=n, delta=delta, bits=bits)
        options.append((float(ended), len(run.picked)))
    return min(options)[1]


class _Ridges:
    """The loop under each setting. All are paid for, so any search among them is allowed."""

    def __init__(self, rows: BoundRows, kind: type[RidgeMachine]) -> None:
        self._rows, self._kind = rows, kind
        self._space = cache(partial(kind.space_of, rows))
        room = min(_MOST_CELLS, _MOST_SCORE_UPDATES // rows.n_classes)
        self._most = min(_MOST_PICKS, room // len(rows.y))

    def build(self, choice: int, kept: Rows = _NO_ROWS) -> RidgeMachine:
        space = self._space(self._kind.SETTINGS[choice].view)
        return self._kind.of(self._rows, space, choice, kept)

    def run(self, choice: int, order: Rows, most: int, goal: float = np.inf) -> Run:
        rows, most = self._rows, min(most, self._most, len(order))
        start = self.build(choice).for_trial(max(1, len(order)) / max(1, len(rows.known())))
        with one_blas_thread():
            ridge = GrowingRidge(start, rows.X[order], rows.y[order], most)
            return pick(ridge.margins_after, most, goal)

    def best(self, order: Rows, steps: float, rival: float) -> tuple[int, Run]:
        """Try every setting on a few rows, then fewer and fewer on more and more.

        Where a trial picks too large a share for the full run to end or to beat `rival`, that run
        must keep the pace that would.
        """
        goal, useful = np.inf, min(self._most, rival * len(self._rows.y))
        choices, size, n = list(range(len(self._kind.SETTINGS))), _FIRST_TRIAL_ROWS, len(order)
        while True:
            part = order if len(choices) == 1 or 1.5 * size > n else order[order < size]
            runs, most = {}, self._most
            for choice in choices:
                runs[choice] = run = self.run(choice, part, most, goal)
                if run.finished:  # far longer runs are not worth their time
                    most = min(most, len(run.picked) * 5 // 4 + 5)
            choices.sort(key=lambda choice: len(runs[choice].picked) + runs[choice].errors[-1])
            if len(part) == n:
                return choices[0], runs[choices[0]]
            size *= _TRIAL_GROWTH
            rows = min(size, n)
            picks = len(runs[choices[0]].picked) * (rows / max(len(part), 1)) ** 0.8
            start = self.build(choices[0])
            picks += len(start.y)
            width = start.kernel_steps + start.n_classes
            choices = choices[: max(1, int(steps / (rows * picks * (width + 15 + picks / 8))))]
            needed = len(runs[choices[0]].picked) + runs[choices[0]].errors[-1]
            is_doubtful = len(choices) == 1 and needed * n > useful * len(part)
            goal = useful if is_doubtful else np.inf


def by_content(rows: BoundRows) -> Rows:
    """The rows of known classes, in an order set by what they hold and not by where they stand.

    Ties go to the first in this order, so removing an unpicked row never changes a pick.
    """
    known = rows.known()
    digests: list[bytes] = []
    for part in np.array_split(known, 1 + len(known) // 4096):
        cells = np.column_stack([rows.X[part], rows.y[part]])
        cells = np.where(np.isnan(cells), np.inf, cells).astype("<f8", order="C")
        digests += [hashlib.blake2b(row.data, digest_size=16).digest() for row in cells]
    return known[np.argsort(np.array(digests, "S16"), kind="stable")]


def pick(margins_after: Callable[[list[int]], Floats], most: int, goal: float = np.inf) -> Run:
    """Go on until no unpicked row is wrong, or `most` are picked. A picked row may stay wrong.

    `margins_after` is called once with each longer list of picks. A row's margin must depend on
    that row and the model alone, and be negative just if the model gets it wrong.

    Errors fall fastest at first. Stop unless they then fall at twice the pace that ends at `goal`.
    """
    picked: list[int] = []
    errors = []
    while True:
        margins = margins_after(picked).copy()
        margins[picked] = np.inf
        errors.append(np.count_nonzero(margins < 0))
        is_judged = len(picked) == _PICKS_TO_SET_A_PACE and 4 * len(picked) < goal < np.inf
        is_slow = is_judged and min(errors) > errors[0] * (1 - 2 * len(picked) / goal)
        if errors[-1] == 0 or len(picked) == most or is_slow:
            return Run(np.array(picked, np.intp), np.array(errors))
        picked.append(int(margins.argmin()))


class GrowingRidge:
    """Kernel ridge regression on `start` and the rows added since, with all scores kept current.

    Its Cholesky factor grows a row at a time.
    """

    def __init__(self, start: RidgeMachine, X: Floats, y: Labels, most: int) -> None:
        self._start, self._points, self._y = start, start.embed(X), y
        self._size, n_classes = len(start.y), start.n_classes
        lower = cholesky(start.gram(), lower=True)
        inverse = solve_triangular(lower, np.eye(self._size), lower=True)
        self._factor = np.empty((self._size + most, len(self._y)))
        known = self._factor[: self._size]
        for some in row_chunks(len(y), _CELLS_AT_ONCE // max(1, self._size)):
            known[:, some] = inverse @ start.kernel(start.points, self._points[some])
        self._scores = known.T @ (inverse @ (start.y[:, None] == np.arange(n_classes)))
        self._margins = np.empty(len(self._y))
        self._foreseen: dict[int, tuple[Floats, int]] = {}
        self._unpicked = np.ones(len(self._y), bool)
        self._counts = np.bincount(start.y, minlength=n_classes)
        self._waiting: dict[int, list[int]] = defaultdict(list)
        _step(self._scores, self._y, np.zeros(len(self._y)), np.zeros(n_classes), self._margins)

    def margins_after(self, picked: list[int]) -> Floats:
        for row in picked[-1:]:
            self._unpicked[row], label = False, self._y[row]
            self._counts[label] += 1
            self._waiting[label].append(row)
            if self._counts[label] >= self._start.FEWEST_OF_A_CLASS:
                for ready in self._waiting.pop(label):
                    self._learn(ready)
        return self._margins

    def _learn(self, row: int) -> None:
        if row not in self._foreseen:
            self._foresee(row)
        explained, since = self._foreseen.pop(row)
        newer = self._factor[since : self._size]
        [column] = self._start.kernel(self._points[[row]], self._points)
        column = column - explained - newer[:, row] @ newer
        pivot = np.sqrt(column[row] + self._start.setting.ridge)
        np.divide(column, pivot, out=self._factor[self._size])
        residual = (np.arange(self._scores.shape[1]) == self._y[row]) - self._scores[row]
        _step(self._scores, self._y, self._factor[self._size], residual / pivot, self._margins)
        self._size += 1

    def _foresee(self, row: int) -> None:
        """Prepare `row` and the likeliest next ones in one pass over the factor.

        This saves time, since that pass is limited by memory, and changes no result.
        """
        rows = [row]
        known = self._factor[: self._size]
        if known.size > _CELLS_WORTH_FORESIGHT:
            wrong = np.flatnonzero(self._unpicked & (self._margins < 0))
            worst = wrong[np.argsort(self._margins[wrong], kind="stable")].tolist()
            likely = set(worst[:_MOST_FORESEEN])
            self._foreseen = {at: kept for at, kept in self._foreseen.items() if at in likely}
            others = (at for at in worst[:_MOST_FORESEEN] if at != row and at not in self._foreseen)
            rows += list(others)[: _FORESEEN - 1]
        columns = np.ascontiguousarray(known[:, rows].T) @ known
        for at, column in zip(rows, columns, strict=True):
            self._foreseen[at] = column.copy(), self._size


@kernel
def _step(scores: Floats, y: Labels, along: Floats, residual: Floats, margins: Floats) -> None:
    """Add the outer product to `scores`. A margin is negative just where `winners` errs."""
    for row in range(len(y)):
        truth = y[row]
        earlier = later = -np.inf
        for label in range(len(residual)):
            scores[row, label] += along[row] * residual[label]
        for label in range(truth):
            earlier = max(earlier, scores[row, label])
        for label in range(truth + 1, len(residual)):
            later = max(later, scores[row, np.uint64(label)])
        rival = max(np.rint(earlier * STEPS_PER_UNIT) + 1, np.rint(later * STEPS_PER_UNIT))
        margins[row] = np.rint(scores[row, truth] * STEPS_PER_UNIT) - rival
