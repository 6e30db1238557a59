"""`genbound monitor`."""

from dataclasses import replace
from pathlib import Path

from genbound.certificate.certificate import Certificate
from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.certificate.quantity import Quantity
from genbound.certificate.records import Roles
from genbound.cli.choices import answer_roles, baseline_roles, job_from, plan_from
from genbound.cli.commands import Monitor
from genbound.cli.flags import Choices, flag_for
from genbound.cli.output import Shown
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.core.rounding import percent_up
from genbound.evaluate.alarms import Alarm, Limit
from genbound.procedures.outside.files import FileJob
from genbound.procedures.outside.watching import Watch, limits_of, watch, watching
from genbound.results.folder import load_certificate
from genbound.tables.stream import Table
from genbound.tables.wording import counted

_OF_THE_LOG = ("group", "time", "declare", "by", "delta")
_OF_A_BASELINE = ("baseline", "baseline_score", "baseline_model")
_NO_RISE = (
    "no row's risk, given the past, is above a limit",
    "groups are independent, and in no stretch of the log is their mean risk above a limit",
)


def monitor(given: Monitor) -> Shown:
    independent, given.independent, certificate = given.independent, False, None
    if given.against is None:
        job = job_from(given, given.table, given.target)
        plan, limits = watching(asked := job.plan, limits_of(job.plan))
        if plan.coverage:
            raise InputError("certify the intervals or sets, and give that folder as --against")
        job = _job(given, plan, job.columns)
    else:
        asked = (certificate := load_certificate(given.against)).plan
        independent |= (sampling := asked.sampling).basis == "declared"
        if not (independent or given.group) and sampling.group_column is not None:
            given.group = [sampling.group_column]
        if sampling.unit == "period" and not getattr(sampling, "finer", ()):
            header = Table(given.table, {}, {}, given.options).header
            if given.time is None and sampling.columns[0] in header:
                given.time = sampling.columns[0]
        job, limits = _against(given, certificate, given.against)
    found = watch(job, limits, certificate, independent=independent)
    idle = [goal.name for goal in asked.goals if all(one.goal != goal for one in limits)]
    idle += ["each class"] * asked.per_class
    fields = {
        "alarms": [
            vars(one) | {"goal": one.goal.name, "since_time": found.time_of(one.since)}
            for one in found.alarms
        ],
        "limits": [vars(one) | {"goal": one.goal.name} for one in limits],
        "rows_read": len(found.rows),
        "not_watched": idle,
        "warnings": found.warnings,
    }
    alarms = [_alarm_in_words(job.plan, found, alarm) for alarm in found.alarms]
    rows = f"{counted(len(found.rows), 'row')} of {given.table.resolve().name}"
    rows += ", in which each group weighs the same" * found.counts_groups
    runs = "over all runs on a log that only grows at its end"
    chance = f"a chance of at most {percent_up(job.plan.delta)} {runs}"
    details = [
        *(("Alarm", "; ".join(alarm)) for alarm in alarms),
        *(("Watching", ": at most ".join(_in_words(job.plan, found, x))) for x in limits),
        *(("Not watched", name) for name in idle),
        ("Rows", rows),
        ("False alarm", f"{chance}, while {_NO_RISE[found.counts_groups]}"),
        *(("Warning", text) for text in found.warnings),
    ]
    rise = alarms[0][0] if alarms else None
    title = f"Alarm: {rise}." if rise else "No alarm. That does not prove that the limits are met."
    return Shown(headed(title, details), fields, rise)


def _against(given: Monitor, certificate: Certificate, folder: Path) -> tuple[FileJob, list[Limit]]:
    """The certificate's columns, model and choices, but for what the flags say of the log."""
    plan, origin = certificate.plan, certificate.origin
    if others := sorted(given.of(Choices).keys() - {*_OF_THE_LOG, *_OF_A_BASELINE}):
        raise InputError(f"--against settles {flag_for(others[0])}; leave one of them out")
    given.options = replace(given.options, exact_labels=plan.exact_labels)
    own, named = plan_from(given, **dict.fromkeys(_OF_A_BASELINE)), answer_roles(given)
    columns = replace(origin.columns, classes=given.class_names or origin.columns.classes)
    if given.model or named["predictions"] or given.score or given.probabilities:
        columns = replace(columns, **named)
    elif not origin.is_outside:
        given.model = [folder]
    elif origin.models:
        raise InputError(f"give --model {origin.models[0]}, or the log's --prediction or --score")
    columns = replace(columns, target=given.target or columns.target, id=given.id)
    if given.of(*_OF_A_BASELINE):
        columns = replace(columns, **baseline_roles(given, plan))
    # Predictions, and a model that `fit` saved, have the cut-off in them.
    reads_scores = columns.scores or (given.model and origin.is_outside)
    plan, limits = watching(
        plan,
        limits_of(plan, certificate, own.by),
        **{name: getattr(own, name) for name in ("sampling", "delta", "declared", "by")},
        **{name: getattr(certificate, name) for name in ("positive", "threshold")},
        cutoff=certificate.cutoff if reads_scores else None,
    )
    return _job(given, plan, columns), limits


def _job(given: Monitor, plan: Plan, columns: Roles) -> FileJob:
    """Without the columns that only an unwatched measure would read."""
    columns = replace(
        columns,
        scores=columns.scores if plan.reads_scores else (),
        predictions=columns.predictions if plan.reads_answers else (),
        baseline=columns.baseline if plan.compares(scores=False) else (),
        baseline_score=columns.baseline_score if plan.compares(scores=True) else None,
    )
    models = {"models": given.model, **given.of("allow_pickle")}
    models["baseline_model"] = given.baseline_model if plan.baseline else None
    return FileJob(plan=plan, table=given.table, columns=columns, options=given.options, **models)


def _in_words(plan: Plan, found: Watch, limit: Limit) -> tuple[str, str]:
    """The loss, and the most that it may be."""
    measure = _quantity(plan, found, limit.goal)
    where = f" in each {'other ' * bool(limit.besides)}`{limit.column}`" * bool(limit.column)
    where = where if limit.value is None else f" where {limit.column} = {limit.value!r}"
    loss = measure.loss.rstrip(",") + " less the baseline's" * limit.goal.is_difference
    return loss + where, measure.shown_target(float(f"{limit.most:.4g}"))


def _alarm_in_words(plan: Plan, found: Watch, alarm: Alarm) -> tuple[str, str]:
    """What is proved, and on which rows."""
    loss, limit = _in_words(plan, found, Limit(alarm.goal, alarm.limit))
    since, at = (
        f"row {row:,}" + f" ({found.time_of(row)})" * bool(found.time_of(row))
        for row in (alarm.since, alarm.proved_at)
    )
    where = f" where {alarm.slice}" * bool(alarm.slice)
    most = f", most clearly where {alarm.mostly_in}" * bool(alarm.mostly_in)
    seen = _quantity(plan, found, alarm.goal).shown(alarm.observed)
    claim = f"the {loss}{where} has risen above {limit}, since about {since}{most}"
    return claim, f"proved at {at}, with {seen} observed between the two"


def _quantity(plan: Plan, found: Watch, goal: Goal) -> Quantity:
    return plan.for_goal(replace(goal, scope="all", column=None)).quantity(found.positive)
