"""Counting batches of rows, in memory that does not grow with their number."""

import hashlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from genbound.certificate.plan import Plan
from genbound.core.arrays import Floats
from genbound.core.errors import InputError
from genbound.evaluate.cells import Cells, count
from genbound.evaluate.histogram import N_LEVELS, level_below
from genbound.evaluate.roles import BAND, BASELINE, LEVEL, answer_role, confidence_role, guess_key
from genbound.evaluate.spellings import skips_markers
from genbound.tables.batch import GROUP, TRUTH, Batch, Coded, missing, refuse_gaps, unlabelled
from genbound.tables.wording import SHOWN, counted, listed

_LEVEL_TEXTS = [str(level) for level in range(N_LEVELS)]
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
        self.first_lines: dict[str, int] = {}
        """Where each of the first spellings of a label first stands."""
        self.number_hashes: dict[str, Any] = defaultdict(hashlib.sha256)
        self.unlabelled = 0
        self._unlabelled_lines: list[str] = []
        self._spellings: dict[str, dict[str, int]] = defaultdict(dict)
        self._parts: list[list[Cells]] = [[] for _ in range(n_candidates)]

    def add(self, batch: Batch) -> None:
        self.count(self.labelled(batch))

    def count(self, batch: Batch) -> None:
        """For rows that `labelled` gave."""
        if not len(batch):
            return
        columns = batch.columns
        if GROUP in columns and self.plan.sampling.basis == "named":
            refuse_gaps(batch, missing(columns[GROUP]), "group", "give each row its group")
        if BASELINE in columns:
            remedy = "compare the models on a table that both have answered in full"
            refuse_gaps(batch, missing(columns[BASELINE]), "prediction of the baseline", remedy)
        # Hashing numbers takes as long as scoring them, and needs no interpreter.
        with ThreadPoolExecutor(1) as hasher:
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
        shared = {
            role: column
            for role, column in batch.columns.items()
            if isinstance(column, Coded) and not role.startswith("answer")
        }
        n_spellings = self._n_spellings()
        for candidate, parts in enumerate(self._parts):
            parts.append(self._in_common_codes(self._count(batch, candidate, dict(shared))))
            if len(parts) > _PARTS_KEPT and sum(map(len, parts[1:])) > len(parts[0]):
                parts[:] = [self.cells(candidate)]

        for role, column in batch.columns.items() if self._n_spellings() > n_spellings else ():
            if isinstance(column, Coded) and role.startswith((TRUTH, BASELINE, "answer")):
                self._note_lines(column, batch.lines)

    def _n_spellings(self) -> int:
        return sum(len(known) for name, known in self._spellings.items() if name != GROUP)

    def _note_lines(self, column: Coded, lines: Any) -> None:
        for code, text in enumerate(column.texts[: max(0, _MOST_LINES - len(self.first_lines))]):
            if text not in self.first_lines and (rows := column.codes == code).any():
                self.first_lines[text] = int(lines[int(rows.argmax())])

    def cells(self, candidate: int) -> Cells:
        parts = self._parts[candidate]
        if not parts:
            raise InputError("no row has a true value; check --target, or supply labelled rows")
        keys = {
            name: Coded(
                np.concatenate([part.keys[name].codes for part in parts]),
                list(self._spellings[name]),
            )
            for name in parts[0].keys
        }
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
        shown = rows[: SHOWN - len(self._unlabelled_lines)]
        self._unlabelled_lines += [str(batch.lines[row]) for row in shown]
        return batch.take(np.flatnonzero(~gaps))

    def _count(self, batch: Batch, candidate: int, keys: dict[str, Coded]) -> Cells:
        plan, answers = self.plan, batch.columns[answer_role(candidate)]
        if plan.thresholds:
            keys[BAND] = self._bands(batch, batch.columns[confidence_role(candidate)], answers)
        if not plan.measure.is_numeric:
            for rank in range(plan.k or 1):
                keys[guess_key(rank)] = batch.columns[answer_role(candidate, rank)]
            return count(keys)
        self.unanswered[candidate] += int(np.count_nonzero(np.isnan(answers)))
        loss = self._numeric_loss(batch, answers)
        if BASELINE in batch.columns:
            loss -= self._numeric_loss(batch, batch.columns[BASELINE])
        keys[LEVEL] = Coded(level_below(loss), _LEVEL_TEXTS)
        return count(keys, loss=loss)

    def _numeric_loss(self, batch: Batch, answers: Floats) -> Floats:
        """Each row's loss, from 0 to 1. A missing answer has the largest."""
        measure = self.plan.measure
        if not measure.reads_truth and (answers < 0).any():
            raise InputError(
                f"the loss on line {batch.lines[int(np.argmax(answers < 0))]} is negative; "
                "shift the loss so that 0 is its least"
            )
        with np.errstate(invalid="ignore", over="ignore"):
            return measure.losses(batch.columns.get(TRUTH), answers)

    def _bands(self, batch: Batch, confidence: Floats, answers: Any) -> Coded:
        """How many of the thresholds each row reaches. A missing answer reaches them all."""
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
        keys = {}
        for name, key in cells.keys.items():
            known = self._spellings[name]
            used, positions = np.unique(key.codes, return_inverse=True)
            codes = [known.setdefault(key.texts[code], len(known)) for code in used.tolist()]
            keys[name] = Coded(np.array(codes)[positions], ())
            if len(known) > _MOST_SPELLINGS and name != GROUP:
                raise InputError(
                    f"a column has over {_MOST_SPELLINGS:,} different values, too many for "
                    "classes or slices; for a quantity, give --tolerance or --metric absolute-error"
                )
        return Cells(keys, cells.n, cells.loss)


def _hash_numbers(digest: Any, column: Floats) -> None:
    # Missing numbers and zeros each have more than one pattern of bits.
    if np.isnan(column).any() or (column == 0).any():
        column = np.where(np.isnan(column), np.nan, column + 0.0)
    digest.update(np.ascontiguousarray(column, "<f8").data)
