"""From the labellers' file and a lock to a certificate. A row with no label is the worst case."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import NA_CLASS, SAME_LABELS, read_declarations
from genbound.certificate.plan import AUTO, Plan
from genbound.certificate.records import DataRecord, Locked, Roles
from genbound.core.arrays import Array, Mask, Rows
from genbound.core.errors import InputError
from genbound.evaluate.answered import called_positive, negative_class
from genbound.evaluate.answers import as_grades, positive_position
from genbound.evaluate.outside import Source, certificate_for, data_record
from genbound.evaluate.roles import answer_role, score_role
from genbound.evaluate.spellings import check_percentages
from genbound.evaluate.tally import Tally
from genbound.procedures.audit.lock import ROW_NUMBER, ROWS_FILE, Lock
from genbound.store.archive import digest
from genbound.tables import ReadOptions
from genbound.tables.batch import TRUTH, Batch, Coded, unlabelled
from genbound.tables.joining import ID, join
from genbound.tables.labels import answer_key
from genbound.tables.stream import Table
from genbound.tables.wording import counted, listed_lines, listed_texts, quoted

_ASSUMED = (
    "The labels are true, and were given without sight of the predictions.",
    "Nobody who made the lock knew the labels, or else the auditor chose its seed.",
)


def counts_any_miss_alike(plan: Plan) -> bool:
    """Whether a label that the model never says is simply wrong, and so the worst case."""
    by_class = plan.per_class or any(one.averages_classes for one in plan.measures)
    return not (by_class or plan.has_positive or plan.costs or plan.baseline)


def lacks_a_worst_case(lock: Lock) -> str | None:
    """The choice, if any, under which no one label is the worst for every claim."""
    plan, n_candidates, n_classes = lock.plan, len(lock.candidates), len(lock.classes)
    measures, has_parts = plan.measures, bool(plan.per_class or plan.sliced)
    by_class = plan.per_class or any(one.averages_classes for one in measures)
    picks_rows = any(one.picks_rows for one in measures)
    is_rate = not (picks_rows or by_class or any(one.is_graded for one in measures))
    causes = {
        "a measure of scores": any(one.reads_scores for one in measures),
        f"--cutoff {AUTO}": plan.cutoff == AUTO,
        "a gap": any(goal.scope == "gap" for goal in plan.goals),
        "sets of classes": plan.metric == "prediction-set",
        "costs beside other measures": plan.costs and (len(measures) > 1 or by_class),
        "several candidates": n_candidates > 1 and not plan.measure.is_numeric,
        "a baseline": plan.baseline and not (is_rate and n_classes == 2 and not plan.ranks),
        "more than two classes": by_class and n_classes > 2,
        "a measure by class and no --classes": by_class and not lock.origin.columns.classes,
        "groups": plan.sampling.group and (picks_rows or by_class or has_parts),
    }
    return next((cause for cause, applies in causes.items() if applies), None)


@dataclass(frozen=True)
class Labelling:
    lock: Lock
    fingerprint: str
    declared: Sequence[str] = ()

    def certify(
        self, path: Path, target: str | None, id_: str | None, options: ReadOptions
    ) -> tuple[Certificate, int]:
        """With the number of rows in the file."""
        plan, columns = self.plan, self.lock.origin.columns
        id_ = id_ or columns.id or ROW_NUMBER
        columns = replace(columns, target=target or columns.target, id=id_)
        as_numbers = plan.measure.is_numeric and plan.metric != "pass-rate"
        texts, label = {ID: str(columns.id)}, {TRUTH: str(columns.target)}
        options = replace(options, exact_labels=plan.exact_labels)
        table = Table(path, *((texts, label) if as_numbers else (texts | label, {})), options)
        given = table.whole()
        is_all = not (plan.measure.reads_truth and columns.predictions)
        check_percentages(table.percentages, plan, is_all=is_all)
        return self.certificate(given, data_record(path, options), columns, table.notes), len(given)

    def rehearse(self) -> None:
        """On made-up labels, so that what would stop the certificate does so before labelling."""
        plan, rows = self.plan, self.lock.rows
        if not plan.measure.reads_truth or plan.metric == "prediction-set":
            return
        rows = rows.take(np.unique(rows.columns[ID].codes, return_index=True)[1])
        names = self.lock.classes or ["another class"]
        truth: Any = Coded(np.arange(len(rows)) % len(names), names)
        truth = np.zeros(len(rows)) if plan.measure.is_numeric else truth
        self.certificate(rows.having(TRUTH, truth), DataRecord(), self.lock.origin.columns)

    @property
    def plan(self) -> Plan:
        own, added = self.lock.plan.declared, read_declarations(self.declared)
        if others := sorted(set(added) - {*own, NA_CLASS, SAME_LABELS}):
            raise InputError(f"the lock was made without --declare {others[0]}; leave it out")
        return replace(self.lock.plan, declared=(*own, *added))

    def certificate(
        self, given: Batch, data: DataRecord, roles: Roles, notes: Sequence[str] = ()
    ) -> Certificate:
        """`given` has the `ID` and the `TRUTH` of rows in any order."""
        lock, plan = self.lock, self.plan
        columns = dict(lock.rows.columns)
        ids = columns.pop(ID)
        labels, keys = self._labels(given, ids.texts)
        truth, is_blank = labels[ids.codes], pd.isna(keys)[ids.codes]
        if is_blank.all():
            raise InputError(
                f"no drawn row has a label in {quoted(str(roles.target))}; check --target"
            )
        strangers = [] if plan.measure.is_numeric else self._strangers(truth[~is_blank])
        if is_blank.any():
            truth[is_blank] = self._worst(truth[~is_blank], is_blank)
        role = TRUTH if plan.measure.reads_truth else answer_role(0)
        columns[role] = truth.astype(float) if plan.measure.is_numeric else Coded.from_values(truth)
        (tally := Tally(plan, len(lock.candidates))).add(Batch(columns, lock.rows.lines))
        n_blank = int(pd.isna(keys).sum())
        locked = Locked(self.fingerprint, lock.population, lock.seed, len(keys), n_blank)
        origin = replace(lock.origin, columns=roles, lock=locked)
        source = Source(origin, data, list(lock.candidates), lock.baseline, roles.classes or ())
        source.digest = self.fingerprint + digest(json.dumps(keys.tolist()).encode())
        source.warnings = [*(f"in {lock.population.file}: {x}" for x in lock.warnings), *notes]
        if strangers:
            warning = f"the lock has no class {listed_texts(strangers)}; each counts as wrong"
            source.warnings.append(warning)
        found = certificate_for(tally, source)
        found = replace(found, also_assumes=(*_ASSUMED, *found.also_assumes))
        if not (n_blank or strangers):
            return found
        # A made-up label is cautious only in an upper bound on the loss.
        further = tuple(claim for claim in found.further if claim.kind not in ("lower", "curve"))
        blank = f"no label for {n_blank:,} of the drawn rows; each counts as the worst case"
        warnings = [*[blank] * bool(n_blank), *found.warnings]
        return replace(found, further=further, constant_guess=None, warnings=tuple(warnings))

    def _key(self, text: str) -> str:
        return answer_key(text, self.lock.plan.exact_labels)

    def _labels(self, given: Batch, drawn: Sequence[str]) -> tuple[Array, Array]:
        """For each drawn id, its label and that label's key, or None."""
        is_blank = unlabelled(given, markers=NA_CLASS not in self.plan.declared)
        kept = np.flatnonzero(~is_blank)
        at, lines = _matched(given, drawn, is_blank)[kept], np.asarray(given.lines)[kept]
        column = given.columns[TRUTH][kept]
        column = as_grades(column) if self.plan.metric == "pass-rate" else column
        cells = column.strings() if isinstance(column, Coded) else column
        own = np.array([self._key(c) if isinstance(c, str) else c for c in cells.tolist()], object)
        labels, keys = np.full((2, len(drawn)), None)
        labels[at], keys[at] = cells, own
        if (differs := keys[at] != own).any():
            first = at[differs.argmax()]
            raise InputError(
                f"the id {quoted(drawn[first])} has different labels, on "
                f"{listed_lines(lines[at == first].tolist())}; settle which is true"
            )
        return labels, keys

    def _strangers(self, labels: Array) -> list[str]:
        """A label such as "unsure" would take a row out of its class, and could hide a miss."""
        known = set(map(self._key, self.lock.classes))
        found = sorted(text for text in pd.unique(labels) if self._key(text) not in known)
        said = set(map(self._key, set(self.lock.texts.get(answer_role(0), ()))))
        if any(self._key(text) in said or not counts_any_miss_alike(self.plan) for text in found):
            raise InputError(
                f"the labels have {listed_texts(found)}, and the lock knows only "
                f"{listed_texts(self.lock.classes)}; spell them alike, or empty those cells; for "
                "another true class, draw anew with --classes"
            )
        return found

    def _worst(self, labels: Array, is_blank: Mask) -> Any:
        """Wrong, and the positive class where that is wrong; under costs, the dearest."""
        lock, plan, columns = self.lock, self.plan, self.lock.rows.columns
        # Of more than two answers, one that is no true class must not be made one.
        are_true = lock.origin.columns.classes or lock.candidates[0].classes
        own = lock.classes if are_true or len(lock.classes) == 2 else (plan.costs or ())
        seen = () if plan.measure.is_numeric else pd.unique(labels)
        names = *seen, *own, *filter(None, [plan.positive])
        classes = list({self._key(name): name for name in reversed(names)}.values())
        cause = lacks_a_worst_case(lock)
        if cause is None and plan.measure.is_numeric:
            return np.inf if plan.measure.reads_truth else np.nan
        keys = list(map(self._key, classes := sorted(classes, key=self._key)))
        if cause is None and len(keys) > (plan.ranks or 1):
            positive = keys[positive_position(plan, classes)] if plan.has_positive else None
            if plan.cutoff is None:
                ranked = (columns[answer_role(0, rank)] for rank in range(plan.ranks or 1))
                said = [list(map(self._key, column[is_blank].strings())) for column in ranked]
            else:
                is_called = called_positive(columns[score_role(0)], plan.cutoff)[is_blank]
                negative = negative_class(keys, positive, "")
                said = [np.where(is_called, str(positive), negative).tolist()]
            if not plan.has_positive or set(said[0]) <= set(keys):
                dearest = [positive] * len(said[0])
                if plan.baseline:  # where every label is wrong, that which the baseline says
                    dearest = list(map(self._key, columns[answer_role(None)][is_blank].strings()))
                each = zip(zip(*said, strict=True), dearest, strict=True)
                return [max(classes, key=partial(self._harm, *row)) for row in each]
        ids = pd.unique(columns[ID][is_blank].strings()).tolist()
        raise InputError(
            f"no label for {counted(len(ids), 'drawn row')} ({listed_texts(ids)}), and with "
            f"{cause or 'these answers and classes'} no one label is the worst case; label them"
        )

    def _harm(self, said: Sequence[str], dearest: str | None, label: str) -> tuple[float, bool]:
        key, is_wrong = self._key(label), self._key(label) not in said
        if (costs := self.lock.plan.costs) is None:
            return is_wrong, key == dearest
        row = next((row for truth, row in costs.items() if self._key(truth) == key), {})
        price = (cost for answer, cost in row.items() if self._key(answer) == said[0])
        return next(price, np.inf if is_wrong else 0.0), False


def _matched(given: Batch, drawn: Sequence[str], is_blank: Mask) -> Rows:
    """Each row's place among the drawn ids. A spreadsheet may have made 7 of 007."""
    column, known = given.columns[ID], set(drawn)
    spelt = [t if t in known else t.removeprefix("'") for t in map(str.strip, column.texts)]
    texts = np.array(spelt, object)[column.codes]
    found, has_id = np.full(len(given), -1), texts != ""
    if has_id.any():
        codes, ids = pd.factorize(texts[has_id])
        own = Batch({ID: Coded(np.arange(len(ids)), ids)}, range(len(ids)))
        at = np.arange(len(drawn))
        places = Batch({ID: Coded(at, drawn), "place": at.astype(float)}, range(len(drawn)))
        joined = join(own, places, ("the labels", ROWS_FILE))[0]
        found[has_id] = np.nan_to_num(joined.columns["place"], nan=-1)[codes]
    if len(others := np.flatnonzero((found < 0) & (has_id | ~is_blank))):
        hint = "; if a spreadsheet changed the ids, open rows.csv with that column as text"
        raise InputError(
            f"{counted(len(others), 'id')} in the labels, first {quoted(texts[others[0]])} on line "
            f"{given.lines[others[0]]}, {'was' if len(others) == 1 else 'were'} not drawn; give "
            f"only the rows of this lock's rows.csv{hint}"
        )
    return found
