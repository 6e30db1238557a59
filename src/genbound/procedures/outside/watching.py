"""`genbound monitor`: a log on disk, watched against limits or against a certificate's."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import LABELLED_ONLY, NA_CLASS, UNSEEN
from genbound.certificate.plan import AUTO, Plan
from genbound.certificate.plan_checks import SETTINGS
from genbound.checks.candidates import is_time, read_column
from genbound.checks.copies import case_codes, codes_of, find_copies, telling_columns
from genbound.checks.vocabulary import names_serial
from genbound.core.arrays import Array, Floats, Mask, Rows
from genbound.core.errors import InputError
from genbound.evaluate.alarms import FEW_GROUPS, Alarm, Limit, Watched, can_watch
from genbound.evaluate.fits import has_own_cover
from genbound.evaluate.outside import Source, matched_labels
from genbound.evaluate.roles import answer_role, confidence_role, score_role
from genbound.evaluate.sampled import cautious_plan, rows_checked
from genbound.evaluate.tally import Tally
from genbound.procedures.outside.files import FileJob
from genbound.procedures.outside.row_ids import RowIds
from genbound.sampling.designs import (
    Columns,
    Copies,
    Grouped,
    Independent,
    Ordered,
    Runs,
    group_codes,
)
from genbound.tables.batch import GROUP, TIME, TRUTH, Batch, Coded, refuse_gaps, unlabelled
from genbound.tables.cells import DATE, TEXT
from genbound.tables.stream import Table
from genbound.tables.wording import counted, listed_texts, quoted

_ROWS_TO_MAKE_SENSE = 30
_CLOCK = "clock"
_LATE = "rows or labels are out of order, so each run pays for its own look, which delays an alarm"
_OUTCOMES = {
    TRUTH: "label",
    answer_role(0): "answer",
    score_role(0): "score",
    confidence_role(0): "confidence",
}
_FEWEST_CHANGES = 20
_REMEDY = "write the rows in the order in which they arose, or name their exact time with --time"


def limits_of(
    plan: Plan, certificate: Certificate | None = None, by: Sequence[str] = ()
) -> list[Limit]:
    """The plan's targets, each also in every slice of its `by` and of this one.

    A certificate's bound stands for a missing target, and a slice may be as bad as its own.
    """
    targets = {goal: min(most for g, most in plan.limits if g == goal) for goal, _ in plan.limits}
    if certificate is None:
        each = ((g, most, plan.by if g.scope == "all" else ()) for g, most in targets.items())
        return [Limit(g, most, column) for g, most, by in each for column in (g.column, *by)]
    found = []
    for goal in plan.goals:
        claim, measure, _ = certificate.bounds_on(goal)
        most = targets.get(goal, claim.bound)
        own = [Limit(goal, most, goal.column)]
        for one in certificate.claims:
            if one.kind == "slice" and (one.goal or plan.goals[0]) == goal:
                column = max((c for c in plan.by if one.about.startswith(f"{c} = ")), key=len)
                value = ast.literal_eval(one.about[len(column) + 3 :])
                own.append(Limit(goal, max(most, one.bound), column, value))
        sliced = (*plan.by * (goal in plan.reported), *by) if goal.scope == "all" else ()
        for column in dict.fromkeys(sliced):
            claimed = tuple(str(one.value) for one in own if one.column == column)
            own.append(Limit(goal, most, column, besides=claimed))
        found += [limit for limit in own if not measure.is_vacuous(limit.most)]
    return found


def watching(plan: Plan, limits: Sequence[Limit], **changes: Any) -> tuple[Plan, list[Limit]]:
    """A plan that reads just what the limits need, and those of them that can be watched."""
    kept = [one for one in limits if can_watch(one.goal, plan.named(one.goal.metric)[1])]
    if not kept:
        raise InputError(
            "there is no limit to watch; give --max-error or --require for a rate, an F1 or a mean "
            "loss, which an AUC, a gap and a mean over classes are not"
        )
    measures = [plan.named(one.goal.metric)[1] for one in kept]
    known = {name: getattr(plan, name) for name in ("threshold", "exact_labels", "in_percent")}
    known |= {name: getattr(plan, name) for name in SETTINGS if name in (m.needs for m in measures)}
    known |= {"cutoff": plan.cutoff, "sampling": plan.sampling, "delta": plan.delta} | changes
    if known["cutoff"] == AUTO:
        raise InputError("a monitor watches one model as it is; give --cutoff its number")
    has_class = known["cutoff"] is not None or any(one.about_one_class for one in measures)
    known["positive"] = known.get("positive", plan.positive) if has_class else None
    # Training rows in a log can delay an alarm, and never raise one.
    known["declared"] = (*plan.declared, *known.get("declared", ()), UNSEEN)
    known["by"] = (*plan.sliced, *known.get("by", ()))
    baseline = plan.baseline if any(one.goal.is_difference for one in kept) else None
    return Plan(metric=[one.goal.metric for one in kept], baseline=baseline, **known), kept


@dataclass(frozen=True)
class Watch:
    alarms: list[Alarm]
    rows: Batch
    """In the order in which they were watched."""
    positive: str | None
    warnings: list[str]
    counts_groups: bool

    def time_of(self, row: int) -> str | None:
        column = self.rows.columns.get(_CLOCK)
        return column and column.texts[column.codes[row - 1]]


def watch(
    job: FileJob, limits: Sequence[Limit], certificate: Certificate | None, *, independent: bool
) -> Watch:
    """`independent` declares that no customer's rows, or the like, err together."""
    plan, sampling = job.plan, job.plan.sampling
    clock = {_CLOCK: sampling.column} if isinstance(sampling, Ordered) else {}
    as_read, source = _read(job, clock, certificate, may_repeat=independent)
    anchors = [*clock.values(), *filter(None, [job.columns.target])]
    rows, table = as_read, Table(job.table, {}, {}, job.options, anchors)
    warnings, names = source.warnings, job.searched(table)
    order, times, is_late, groups = np.arange(len(rows)), None, False, None
    if not len(rows):
        return Watch([], rows, plan.positive, warnings, False)
    first = table.glance(names, rows_checked(len(names)))
    if clock:
        marked = sampling.marked(rows, Columns(pd.DataFrame(), table.frame([clock[_CLOCK]])))
        order, is_late = _by_time(marked.columns[TIME])
        rows, times = rows.take(order), marked.columns[TIME][order]
    else:
        _refuse_newest_first(first)
    _refuse_sorted(rows, times, len(table.files))

    def others() -> pd.DataFrame:
        found = table.glance(names)
        return found.iloc[order] if len(found) == len(order) else pd.DataFrame()

    if GROUP in rows.columns:
        refuse_gaps(rows, rows.columns[GROUP].blank(), "group", "give each row its group")
        groups = group_codes(rows.columns[GROUP], plan.exact_labels)
    elif certificate and certificate.plan.sampling.group and not independent:
        groups = _certified_draws(certificate, rows, others())
    covering = certificate and certificate.covering
    reach = 1.0 if has_own_cover(rows, 0) else covering.reach if covering else 0.0
    counts = ~(unlabelled(rows) & (LABELLED_ONLY in plan.declared))
    if clock or LABELLED_ONLY in plan.declared:  # else no row can come before one that was seen
        is_late = is_late or bool((counts[1:] > counts[:-1]).any())
        plan = replace(plan, delta=plan.delta * share_of_run(counts, is_late))
        warnings += [_LATE] * is_late
    watched = Watched(plan, rows, counts, source.origin.kept_apart, reach, groups)
    named = *source.classes, *source.candidates[0].classes
    if (alarms := watched.alarms(limits)) and groups is None and not independent:
        # One customer's many errors would pass for a rise. Runs and drift may be the rise.
        found = cautious_plan(replace(plan, sampling=Independent()), as_read, first, ()).sampling
        if isinstance(found, Grouped):
            cause = "they raise an alarm that a few groups may explain"
            raise found.refusal(cause, "name that column with --group")
        if (groups := _copies(rows, others())) is not None:
            warnings.append("rows repeat more than chance explains, so copies count as one group")
            alarms = (watched := replace(watched, groups=groups)).alarms(limits)
        else:
            _refuse_runs(rows)
    if alarms and (is_strange := watched.strangers(named)).any():
        alarms = _without_strangers(watched, limits, is_strange)
    warnings += _doubts(watched, limits, has_alarm=bool(alarms))
    return Watch(alarms, rows, watched.positive, warnings, groups is not None)


def _without_strangers(watched: Watched, limits: Sequence[Limit], is_strange: Mask) -> list[Alarm]:
    truth = watched.rows.columns[TRUTH]
    known = Coded.from_codes(np.where(is_strange, -1, truth.codes.astype(int)), truth.texts)
    plan = replace(watched.plan, positive=watched.positive)
    if alarms := replace(watched, plan=plan, rows=watched.rows.having(TRUTH, known)).alarms(limits):
        return alarms
    raise InputError(
        f"an alarm rests on {listed_texts(pd.unique(truth[is_strange].strings()).tolist())}, which "
        "may be no label; empty the cells that are none, and name the true classes with --classes"
    )


def _doubts(watched: Watched, limits: Sequence[Limit], *, has_alarm: bool) -> list[str]:
    """Warnings. It stops where silence would hide what the rows plainly show."""
    found, is_blank = [], unlabelled(watched.rows) & watched.counts
    if is_blank.any():
        blank = f"no label for {counted(int(is_blank.sum()), 'row')}"
        remedy = f"if getting one says nothing of a row's error, add --declare {LABELLED_ONLY}"
        if not has_alarm and replace(watched, counts=~is_blank).alarms(limits):
            raise InputError(
                f"{blank}, and the others alone raise an alarm; label them or, {remedy}"
            )
        found.append(f"{blank}, and each counts as right, which delays an alarm; {remedy}")
    if watched.groups is not None and not has_alarm:
        doubt = "the rows would raise an alarm if each were a draw of its own"
        if watched.alarms(limits, of_the_last_few=True):
            raise InputError(
                f"{doubt}, and fewer than {FEW_GROUPS} groups cannot settle that; look at their "
                "errors or, if a group's rows do not err together, watch them as --independent"
            )
        found += [doubt] * bool(replace(watched, groups=None).alarms(limits))
    return found


def _read(
    job: FileJob, clock: dict[str, str], certificate: Certificate | None, *, may_repeat: bool
) -> tuple[Batch, Source]:
    """It refuses what `certify` would."""
    plan, (rows, source) = job.plan, job.whole(clock)
    if len(candidates := source.candidates) > 1:
        raise InputError("a monitor watches one model; name only the one that is in use")
    known = certificate and certificate.model.hashed == "model file" and certificate.model.sha256
    if known and candidates[0].sha256 not in (None, known):
        raise InputError(f"{candidates[0].description} is not the model that was certified")
    [rows] = (ids := RowIds()).noted([rows])
    ids.digest(may_repeat=may_repeat or GROUP in rows.columns)
    if not plan.measure.reads_truth:  # a grade that is still to come is no failure
        rows = rows.having(TRUTH, rows.columns[answer_role(0)])
    is_blank = unlabelled(rows, markers=NA_CLASS not in plan.declared)
    if isinstance(truth := rows.columns.get(TRUTH), Coded):
        codes = np.where(is_blank, -1, truth.codes.astype(int))
        rows = rows.having(TRUTH, Coded.from_codes(codes, truth.texts))
    columns = {role: one for role, one in rows.columns.items() if role not in (GROUP, _CLOCK)}
    (tally := Tally(replace(plan, sampling=Independent()), 1)).add(Batch(columns, rows.lines))
    if np.count_nonzero(~is_blank) >= _ROWS_TO_MAKE_SENSE:  # fewer may share no label by luck
        matched_labels(tally, source)
    return rows, source


def _by_time(times: Floats) -> tuple[Rows, bool]:
    """With whether any row came late. Where the newest come first, so they do within a day."""
    order = np.arange(len(times))[:: -1 if _falls(times) else 1]
    return order[np.argsort(times[order], kind="stable")], bool((np.diff(times[order]) < 0).any())


def share_of_run(counts: Mask, is_late: bool) -> float:
    """Of δ. Runs on a log in order test one sequence, and with late rows each tests another.

    Each of those has more rows or more that count, and the shares of all sizes add up to a tenth.
    """
    size = len(counts) + np.count_nonzero(counts)
    return float(1 / np.log2(size + 1) - 1 / np.log2(size + 2)) / 10 if is_late else 0.9


def _refuse_newest_first(others: pd.DataFrame) -> None:
    """Each run would test other rows first, and spend δ again."""
    for name, cells in others.items():
        column = read_column(str(name), cells)
        is_serial = column.kind != TEXT and names_serial(column.name)
        if (is_serial or column.kind == DATE or is_time(column)) and _falls(column.values):
            raise InputError(f"{quoted(str(name))} falls, so the newest rows are first; {_REMEDY}")


def _falls(values: Floats) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(np.sum(steps < 0) > 1 + 4 * np.sum(steps > 0))


def _refuse_sorted(rows: Batch, times: Floats | None, n_files: int) -> None:
    """Errors would lie together, like a rise. Only rows of one time keep the file's order."""
    for role in (role for role in _OUTCOMES if role in rows.columns):
        known = ~np.isnan(values := _values(rows.columns[role]))
        steps = np.diff(values := values[known])
        steps = steps if times is None else steps[np.diff(times[known]) == 0]
        turns = np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)
        shares = np.unique(values, return_counts=True)[1] / max(len(values), 1)
        by_chance = len(steps) * (1 - np.sum(shares**2))
        if min(turns) < n_files and any(turns) and by_chance >= _FEWEST_CHANGES * n_files:
            raise InputError(f"the rows are sorted by their {_OUTCOMES[role]}; {_REMEDY}")


def _refuse_runs(rows: Batch) -> None:
    """Batches that were each sorted, and uneven copies, put errors together as a rise does."""
    for role in (role for role in _OUTCOMES if role in rows.columns):
        values = (every := _values(column := rows.columns[role]))[~np.isnan(every)]
        steps = np.diff(values)
        if isinstance(column, Coded):
            # By chance, half of all runs or more are one row long, however the shares drift.
            runs = np.diff(np.flatnonzero(steps), prepend=-1, append=len(steps))
            room = 0.35 * len(runs) - np.sqrt(len(runs))
            is_few = len(runs) > 3 and runs.min() > 2
            is_found = np.sum(runs == 1) < room or (is_few and np.median(runs) > _FEWEST_CHANGES)
        else:
            fewer, more = sorted((np.sum(steps < 0), np.sum(steps > 0)))
            is_found = more > _FEWEST_CHANGES + 4 * fewer
        if is_found:
            raise InputError(
                f"neighbouring rows have a like {_OUTCOMES[role]}, as in sorted batches or copies, "
                f"which may explain an alarm; {_REMEDY}, or else give --group or --independent"
            )


def _values(column: Coded | Floats) -> Array:
    if not isinstance(column, Coded):
        return column.clip(-1e300, 1e300)
    codes, is_blank = group_codes(column, exact=False), column.blank()
    return np.where(False if is_blank is None else is_blank, np.nan, codes)


def _certified_draws(certificate: Certificate, rows: Batch, others: pd.DataFrame) -> Rows | None:
    """Its cases, or its runs or periods as so many neighbouring rows."""
    sampling = certificate.plan.sampling
    if isinstance(sampling, Runs | Ordered):
        return np.arange(len(rows)) // max(certificate.rows.certifying // certificate.n_rows, 1)
    if isinstance(sampling, Copies) and len(others) == len(rows):
        return sampling.marked(rows, Columns(others)).columns[GROUP].codes
    return None


def _copies(rows: Batch, others: pd.DataFrame) -> Rows | None:
    """Equal for a row's copies, if there are more than chance explains."""
    own = {role: _values(rows.columns[role]) for role in _OUTCOMES if role in rows.columns}
    if len(others) == len(rows):
        columns = telling_columns(others.assign(**{f" {role}": own[role] for role in own}))
        if find_copies(columns, cases := codes_of(columns, len(rows))):
            if (times := np.gcd.reduce(np.bincount(cases))) == 1:
                return cases
            # Right answers meet by chance more than wrong ones, and must not weigh less for it.
            nth = pd.Series(cases).groupby(cases).cumcount().to_numpy() // times
            return pd.factorize(cases * len(cases) + nth)[0]
    # Neighbouring copies may differ in their time, or have no other column.
    runs = np.diff(np.flatnonzero(np.diff(case_codes(pd.DataFrame(own)))))
    length = np.gcd.reduce(runs) if len(runs) >= _FEWEST_CHANGES else 1
    return np.arange(len(rows)) // length if length > 1 else None
