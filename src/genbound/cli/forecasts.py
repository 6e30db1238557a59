"""`genbound plan` for requirements."""

import re

from genbound.certificate.goals import read_figure
from genbound.certificate.plan import Plan
from genbound.cli import commands
from genbound.cli.flags import Expects
from genbound.cli.output import Shown
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.core.rounding import number, percent_down
from genbound.results.folder import load_certificate
from genbound.studies.forecast import Expectation, Forecast, from_expectation, from_pilot

_NEED_A_PILOT = ("group", "time", "strata", "anytime", "abstain", "threshold")
_COLUMN = re.compile(r"\[.*\]|,.*\)")  # as in error[site] and gap(error,site)


def for_requirements(given: commands.Plan) -> Shown:
    power, rows = given.power, given.rows
    if given.vc_dimension is not None:
        raise InputError("--vc-dimension plans for the plain error; leave out the other choices")
    if not (0.5 <= power < 1 and 1 <= (1 if rows is None else rows) <= 1e12):
        raise InputError("--power must be at least 0.5 and below 1, and --rows from 1 to 1e12")
    if given.like is None:
        found = forecasts(_planned(given), given, power, rows)
    else:
        own = (pilot := load_certificate(given.like)).plan
        found = from_pilot(
            pilot, [*map(own.requirement, given.require)] or own.targets, power, rows
        )
    if not found:
        raise InputError("there is nothing to plan for; give --require, or --target")
    lines, needs = [], [one.rows_needed or 0 for one in found]
    for one in found:
        text = f"{one.rows_needed:,} rows" if one.rows_needed else "no number of rows will do"
        text += f", if it is {number(one.expected)}"
        if one.bound is not None:
            text += f"; {rows:,.0f} rows would prove about {number(one.bound)}"
        lines.append(("Needs", f"{one.requirement}: {text}"))
    lines += [
        ("Power", f"Each is then proved with a chance of about {percent_down(power)} or more."),
        ("Note", "This is a forecast, not a certificate."),
    ]
    most = max(needs) if all(needs) else None
    title = f"Use {most:,} rows or more." if most else "Not every requirement can be met."
    fields = {"rows_needed": most, "rows": rows, "power": power}
    return Shown(headed(title, lines), {**fields, "requirements": list(map(vars, found))})


def forecasts(plan: Plan, given: Expects, power: float, rows: float | None) -> list[Forecast]:
    figures = dict(read_figure(text, plan.named) for text in given.expect)
    expectation = Expectation(figures, given.prevalence, given.slice_share)
    return from_expectation(plan, expectation, power, rows)


def _planned(given: commands.Plan) -> Plan:
    """`--target` joins the requirements and `--true-risk` the expectations, of the first metric."""
    rules = _COLUMN.sub("", "\n".join(given.require)).lower()
    if hard := [f"--{name}" for name in given.of(*_NEED_A_PILOT)] + ["grades"] * ("grade" in rules):
        raise InputError(f"with {hard[0]}, certify a pilot sample, and give its folder as --like")
    if given.of("true_risk", "target"):
        name, measure = Plan().named(next(iter(given.metric), "error"))
        sign, best = (">=", 1) if measure.has_complement else ("<=", 0)
        given.metric = given.metric or [name]
        if given.target is not None:
            given.require.insert(0, f"{name}{sign}{abs(best - given.target):.10g}")
        if given.true_risk is not None:
            given.expect.insert(0, f"{name}={abs(best - given.true_risk):.10g}")
    rest = given.of("metric", "require", "cutoff", "by", "per_class", "delta")
    baseline = "the baseline" if "baseline" in rules else None
    return Plan(**rest, tried=int(min(given.models, 1e15)) * given.tried, baseline=baseline)
