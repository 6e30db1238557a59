"""Counting batches of rows, in memory that does not grow with their number."""

import hashlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import numpy as np

from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.core.arrays import Floats
from genbound.core.errors import InputError, IsQuantity
from genbound.evaluate import roles
from genbound.evaluate.cells import Cells, count
from genbound.evaluate.fits import fits_of, has_own_cover
from genbound.evaluate.histogram import level_key
from genbound.evaluate.spellings import skips_markers
from genbound.evaluate.strata import weight_key
from genbound.measures import Measure
from genbound.tables.batch import (
    GROUP,
    TRUTH,
    Batch,
    Coded,
    end_to_end,
    missing,
    refuse_gaps,
    unlabelled,
)
from genbound.tables.texts import Texts, in_arrow
from genbound.tables.wording import SHOWN, counted, listed

ScoredBatch = tuple[dict[str, Coded], dict[str, Any]]
"""Some rows' keys, and the fields of `ScoredRows` that the plan needs."""

_MOST_SPELLINGS = 200_000
_MOST_LINES = 200
_PARTS_KEPT = 64
_ROWS_IN_CACHE = 2**15


class Tally:
    """Labels are counted as spelt and scored afterwards. Numbers are scored as they pass."""

    def __init__(self, plan: Plan, n_candidates: int) -> None:
        self.plan = plan
        self.rows_read = 0
        self.unanswered = [0] * n_candidates
        """For each candidate, the missing numbers."""
        self.has_own_cover = [False] * n_candidates
        self.first_lines: dict[str, int] = {}
        """Where each of the first spellings of a label first stands."""
        self.number_hashes: dict[str, Any] = defaultdict(hashlib.sha256)
        self.unlabelled = 0
        self.other_slices: dict[str, set[str]] = defaultdict(set)
        """By role, the values of rows that were not counted. A requirement is about those too."""
        self._unlabelled_lines: list[str] = []
        self._spellings: dict[str, dict[str, int]] = defaultdict(dict)
        self.scored: list[list[ScoredBatch]] = [[] for _ in range(n_candidates)]
        """Scores cannot be counted as they pass, so their rows are kept."""
        self.goals = plan.goals if plan.measure.is_numeric else plan.goals[:1]
        """Numbers are scored for each goal, and labels serve all."""
        self._parts: dict[tuple[int, Goal], list[Cells]] = {
            key: [] for key in product(range(n_candidates), self.goals)
        }

    def add(self, batch: Batch) -> None:
        self.count(self.labelled(batch))

    def count(self, batch: Batch) -> None:
        """For rows that `labelled` gave."""
        if not len(batch):
            return
        self._check_roles(batch)
        columns = batch.columns
        # Hashing numbers takes as long as scoring them, and needs no interpreter.
        with ThreadPoolExecutor(2) as hasher:
            hashing = [
                hasher.submit(_hash_numbers, self.number_hashes[role], column)
                for role, column in columns.items()
                if not isinstance(column, Coded)
            ]
            # Scoring numbers takes a dozen passes, which cost half as much within the cache.
            in_blocks = self.plan.measure.is_numeric and GROUP not in columns
            for block in batch.blocks(_ROWS_IN_CACHE) if in_blocks else [batch]:
                self._count_candidates(block)
            for task in hashing:
                task.result()

    def _count_candidates(self, batch: Batch) -> None:
        coded = {role: one for role, one in batch.columns.items() if isinstance(one, Coded)}
        shared = {role: one for role, one in coded.items() if not role.startswith("answer")}
        n_spellings = self._n_spellings()
        if GROUP in shared:
            used, positions = shared[GROUP].compact()
            shared[GROUP] = Coded(positions, Texts(in_arrow(shared[GROUP].texts).take(used)))
        if self.plan.strata is not None:
            shared[roles.WEIGHT] = weight_key(batch)
        for (candidate, goal), parts in self._parts.items():
            parts.append(self._in_common_codes(self._count(batch, candidate, goal, dict(shared))))
            if len(parts) > _PARTS_KEPT and sum(map(len, parts[1:])) > len(parts[0]):
                parts[:] = [self.cells(candidate, goal)]

        for role, column in coded.items() if self._n_spellings() > n_spellings else ():
            if role.startswith((TRUTH, roles.BASELINE, "answer")):
                self._note_lines(column, batch.lines)

    def _check_roles(self, batch: Batch) -> None:
        plan, columns, candidates = self.plan, batch.columns, range(len(self.scored))
        if GROUP in columns and plan.sampling.basis == "named":
            refuse_gaps(batch, missing(columns[GROUP]), "group", "give each row its group")
        if (baseline := columns.get(roles.BASELINE)) is not None:
            remedy = "compare the models on a table that both have answered in full"
            refuse_gaps(batch, missing(baseline), "prediction of the baseline", remedy)
        scores: list[int | None] = [*candidates] * plan.reads_scores
        scores += [None] * plan.compares(scores=True)
        if plan.reads_answers and any(roles.answer_role(one) not in columns for one in candidates):
            raise InputError("a measure needs the model's answers; give --cutoff, or --prediction")
        if plan.compares(scores=False) and baseline is None:
            raise InputError("a measure needs the baseline's answers; give them as --baseline")
        for candidate in scores:
            if (values := columns.get(roles.score_role(candidate))) is None:
                flag = "--baseline-score" if candidate is None else "--score"
                remedy = f"give {flag}, or a model"
                raise InputError(f"this needs scores for the positive class; {remedy}")
            refuse_gaps(batch, np.isnan(values), "score", "score every row")
            if any(measure.reads_probabilities for measure in plan.measures):
                remedy = "the Brier score and calibration need one from 0 to 1"
                refuse_gaps(batch, (values < 0) | (values > 1), "probability", remedy)

    def _n_spellings(self) -> int:
        return sum(map(len, self._spellings.values()))

    def _note_lines(self, column: Coded, lines: Any) -> None:
        for code, text in enumerate(column.texts[: max(0, _MOST_LINES - len(self.first_lines))]):
            if text not in self.first_lines and (rows := column.codes == code).any():
                self.first_lines[text] = int(lines[int(rows.argmax())])

    def cells(self, candidate: int, goal: Goal | None = None) -> Cells:
        parts = self._parts[candidate, goal or self.goals[0]]
        if not parts:
            raise InputError("no row has a true value; check --target, or supply labelled rows")
        keys = {}
        for name in parts[0].keys:
            each = [part.keys[name] for part in parts]
            if name == GROUP:  # too many for Python to look up as they pass
                keys[name] = end_to_end(each, distinct=True)
            else:
                codes = np.concatenate([key.codes for key in each])
                keys[name] = Coded(codes, list(self._spellings[name]))
        n, loss = (np.concatenate([getattr(part, x) for part in parts]) for x in ("n", "loss"))
        return count(keys, n, loss)

    def warnings(self) -> list[str]:
        if not self.unlabelled:
            return []
        return [
            f"left out {counted(self.unlabelled, 'row')} without a label (line "
            f"{listed(self._unlabelled_lines, self.unlabelled)}); the bound covers only rows of "
            "the kind that get one"
        ]

    def labelled(self, batch: Batch) -> Batch:
        """The rows that have a true value. The others are noted."""
        self.rows_read += len(batch)
        if not (gaps := unlabelled(batch, markers=skips_markers(self.plan))).any():
            return batch
        rows = np.flatnonzero(gaps)
        self.unlabelled += len(rows)
        self.note_slices(batch.take(rows))
        shown = rows[: SHOWN - len(self._unlabelled_lines)]
        self._unlabelled_lines += [str(batch.lines[row]) for row in shown]
        return batch.take(np.flatnonzero(~gaps))

    def note_slices(self, uncounted: Batch) -> None:
        for column in {goal.column for goal in self.plan.goals if goal.column}:
            values = uncounted.columns[role := roles.slice_role(self.plan.sliced.index(column))]
            self.other_slices[role] |= {values.texts[code] for code in np.unique(values.codes)}

    def _count(self, batch: Batch, candidate: int, goal: Goal, keys: dict[str, Coded]) -> Cells:
        plan, columns = self.plan, batch.columns
        kept = {"scores": roles.score_role(candidate), "rival": roles.BASELINE_SCORE}
        own = roles.answer_role(candidate) if plan.reads_answers else kept["scores"]
        answers: Any = columns.get(own)
        values = {n: columns[at] for n, at in kept.items() if plan.reads_scores and at in columns}
        if plan.coverage is not None and goal == plan.goals[0]:
            values["fits"], values["sizes"] = fits_of(batch, candidate, plan)
            self.has_own_cover[candidate] = has_own_cover(batch, candidate)
            keys[roles.UNANSWERED] = Coded(np.isinf(values["fits"]).view(np.uint8), "01")
        if values:
            self.scored[candidate].append((keys, values))
        if plan.thresholds:
            keys[roles.BAND] = self._bands(batch, candidate, answers)
        if not plan.measure.is_numeric:
            for rank in range((plan.ranks or 1) * plan.reads_answers):
                keys[roles.guess_key(rank)] = columns[roles.answer_role(candidate, rank)]
            return count(keys)
        if goal == plan.goals[0]:
            self.unanswered[candidate] += int(np.count_nonzero(np.isnan(answers)))
        measure = plan.measure_of[goal]
        if measure.covers:
            return count(keys)
        loss = _numeric_loss(measure, batch, answers)
        if goal.is_difference:
            loss -= _numeric_loss(measure, batch, columns[roles.BASELINE])
        keys[roles.LEVEL] = level_key(loss)
        if goal.scope == "gap":  # a lower bound must not rest on a missing answer
            keys[roles.UNANSWERED] = Coded(np.isnan(answers).view(np.uint8), "01")
        return count(keys, loss=loss)

    def _bands(self, batch: Batch, candidate: int, answers: Any) -> Coded:
        """How many of the thresholds each row reaches. A missing answer reaches them all."""
        confidence = batch.columns[roles.confidence_role(candidate)]
        thresholds, gaps = self.plan.thresholds, missing(answers)
        unsure = np.isnan(confidence) if gaps is None else np.isnan(confidence) & ~gaps
        refuse_gaps(batch, unsure, "confidence", "give each prediction its confidence")
        if self.plan.abstain and (outside := np.abs(confidence - 0.5) > 0.501).any():
            row = int(np.argmax(outside))
            raise InputError(
                f"the confidence on line {batch.lines[row]} is {confidence[row]:g}; "
                "give confidences from 0 to 1, or fix --threshold"
            )
        bands = np.searchsorted(thresholds, confidence, side="right")
        return Coded(bands, [str(band) for band in range(len(thresholds) + 1)])

    def _in_common_codes(self, cells: Cells) -> Cells:
        keys = dict(cells.keys)
        for name in (name for name in cells.keys if name != GROUP):
            known, key = self._spellings[name], keys[name]
            used, positions = key.compact()
            codes = [known.setdefault(key.texts[code], len(known)) for code in used.tolist()]
            keys[name] = Coded(np.array(codes)[positions], ())
            if len(known) > _MOST_SPELLINGS:
                raise (IsQuantity if name in (TRUTH, roles.FIRST_GUESS) else InputError)(
                    f"a column has over {_MOST_SPELLINGS:,} different values, too many for "
                    "classes or slices; for a quantity, give --tolerance or --metric absolute-error"
                )
        return Cells(keys, cells.n, cells.loss)


def _numeric_loss(measure: Measure, batch: Batch, answers: Floats) -> Floats:
    """Each row's loss, from 0 to 1. A missing answer has the largest."""
    if measure.reads_grades:
        low, high = measure.best - measure.cap, measure.best
        wrong = (answers < low) | (answers > high)
        if not measure.is_graded:
            wrong |= (low < answers) & (answers < high)
        if wrong.any():
            row = int(np.argmax(wrong))
            takes = f"outside {low:g} to {high:g}" if measure.is_graded else "and no pass or fail"
            raise InputError(
                f"the grade on line {batch.lines[row]} is {answers[row]:g}, {takes}; "
                "give --grade-range the worst grade and the best that are possible"
            )
    elif not measure.reads_truth and (answers < 0).any():
        raise InputError(
            f"the loss on line {batch.lines[int(np.argmax(answers < 0))]} is negative; "
            "shift the loss so that 0 is its least"
        )
    with np.errstate(invalid="ignore", over="ignore"):
        return measure.losses(batch.columns.get(TRUTH), answers)


def _hash_numbers(digest: Any, column: Floats) -> None:
    # Missing numbers and zeros each have more than one pattern of bits.
    if np.isnan(column).any() or (column == 0).any():
        column = np.where(np.isnan(column), np.nan, column + 0.0)
    digest.update(np.ascontiguousarray(column, "<f8").data)
