"""`genbound plan` for requirements."""

from pathlib import Path
from typing import Any

from genbound.cli import flags
from genbound.cli.output import print_json
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.core.rounding import number, percent_down

_NEED_A_PILOT = ("group", "time", "strata", "anytime", "abstain", "threshold")


def print_forecasts(
    choices: flags.Choices,
    losses: tuple[float | None, float | None],
    expected: tuple[list[str], float | None, float | None],
    like: Path | None,
    power: float,
    rows: float | None,
    *,
    as_json: bool,
) -> None:
    """`losses` are `--true-risk` and `--target`, which speak of the first `--metric`."""
    from genbound.results.folder import load_certificate
    from genbound.studies import forecast

    if not (0.5 <= power < 1 and 1 <= (1 if rows is None else rows) <= 1e12):
        raise InputError("--power must be at least 0.5 and below 1, and --rows from 1 to 1e12")
    if like is None:
        plan, figures = _expected(choices, losses, expected[0])
        expectation = forecast.Expectation(figures, *expected[1:])
        found = forecast.from_expectation(plan, expectation, power, rows)
    else:
        found = forecast.from_pilot(load_certificate(like), choices.get("require", []), power, rows)
    if not found:
        raise InputError("there is nothing to plan for; give --require, or --target")
    needs = [one.rows_needed or 0 for one in found]
    most = max(needs) if all(needs) else None
    if as_json:
        requirements = [vars(one) for one in found]
        print_json(
            {"rows_needed": most, "rows": rows, "power": power, "requirements": requirements}
        )
        return
    lines = []
    for one in found:
        text = f"{one.rows_needed:,} rows" if one.rows_needed else "no number of rows will do"
        text += f", if it is {number(one.expected)}"
        text += (
            "" if one.bound is None else f"; {rows:,.0f} rows would prove about {number(one.bound)}"
        )
        lines.append(("Needs", f"{one.requirement}: {text}"))
    lines += [
        ("Power", f"Each is then proved with a chance of about {percent_down(power)} or more."),
        ("Note", "This is a forecast, not a certificate."),
    ]
    title = f"Use {most:,} rows or more." if most else "Not every requirement can be met."
    print(headed(title, lines))


def _expected(
    choices: flags.Choices, losses: tuple[float | None, float | None], texts: list[str]
) -> tuple[Any, dict[Any, float]]:
    from genbound.certificate.goals import read_figure
    from genbound.certificate.plan import Plan

    if given := [name for name in _NEED_A_PILOT if name in choices]:
        raise InputError(
            f"with --{given[0]}, certify a pilot sample, and give its folder as --like"
        )
    if any("grade" in text for text in choices.get("require", ())):
        raise InputError("with grades, certify a pilot sample, and give its folder as --like")
    rest = {name: value for name, value in choices.items() if name != "plan"}
    if any("baseline" in text for text in rest.get("require", ())):
        rest["baseline"] = "the baseline"
    true_risk, target = losses
    if losses != (None, None):
        name, measure = Plan().named(next(iter(rest.get("metric", ())), "error"))
        sign, best = (">=", 1) if measure.has_complement else ("<=", 0)
        rest["metric"] = rest.get("metric", [name])
        if target is not None:
            rest["require"] = [f"{name}{sign}{abs(best - target):.10g}", *rest.get("require", ())]
        if true_risk is not None:
            texts = [f"{name}={abs(best - true_risk):.10g}", *texts]
    plan = Plan(**rest)
    return plan, dict(read_figure(text, plan.named) for text in texts)
