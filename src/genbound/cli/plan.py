"""`genbound plan`."""

import re
from typing import Any

from genbound import bounds
from genbound.cli.commands import Plan
from genbound.cli.flags import Choices, flag_for
from genbound.cli.output import Shown
from genbound.core.errors import InputError
from genbound.core.layout import headed
from genbound.core.rounding import confidence, is_vacuous, percent_down, percent_up

_ARGUMENT = re.compile(r"\b(true_risk|target|n|power|delta|models|vc_dimension)\b")


def plan(given: Plan) -> Shown:
    if given.of("like", Choices).keys() - {"delta"}:
        from genbound.cli.forecasts import for_requirements

        return for_requirements(given)
    if given.true_risk is None:
        raise InputError("give --true-risk, the error that you expect; or --require")
    if given.target is None and given.rows is None:
        raise InputError("give --target for the rows needed, or --rows for what they can certify")
    try:
        return _for_the_error(given, given.true_risk)
    except InputError as error:  # the formulas name their own arguments
        text = _ARGUMENT.sub(lambda name: flag_for(re.sub("^n$", "rows", name[0])), str(error))
        raise InputError(text) from None


def _for_the_error(given: Plan, true_risk: float) -> Shown:
    rows, target, power = given.rows, given.target, given.power
    study = {
        name: getattr(given, name) for name in ("true_risk", "delta", "models", "vc_dimension")
    }
    theorem, subject = "holdout", "The model"
    if given.vc_dimension is not None:
        theorem = "vc-relative" if true_risk else "vc-realizable"
        subject = f"In a class of VC dimension {given.vc_dimension:,.12g}, the best model"
    elif given.models != 1:
        theorem, subject = "finite-class", f"The best of {given.models:,.12g} models"
    fields: dict[str, Any] = {"theorem": theorem, **study, "power": power, "target": target}
    findings, details = [], []
    if rows is not None:
        reach = float(bounds.plan_bound(n=rows, power=power, **study))
        fields |= {"rows": int(rows), "risk_bound": reach, "vacuous": is_vacuous(reach)}
        proved = f"an error of at most {percent_up(reach)}, with power {percent_down(power)}"
        proved = "nothing: the bound is vacuous" if is_vacuous(reach) else proved
        findings.append(f"{int(rows):,} rows certify {proved}.")
    if target is not None:
        needed = int(bounds.plan_rows(target=target, power=power, **study))
        fewest = int(bounds.plan_fewest_rows(target=target, power=power, **study))
        size, goal = needed if rows is None else int(rows), f"{target * 100:.10g}%"
        achieved = float(bounds.plan_power(target=target, n=size, **study))
        fields |= {"rows_needed": needed, "fewest_rows": fewest, "achieved_power": achieved}
        wanted, chance = percent_down(power), percent_down(achieved)
        findings.append(f"To certify {goal} with power {wanted}, use {needed:,} rows or more.")
        details.append(("Power", f"{size:,} rows reach {goal} with probability {chance}."))
        lucky = f"{fewest:,} rows also have that power; some sizes between do not."
        details += [("Fewest", lucky)] * (fewest < needed)
    if given.vc_dimension == float("inf"):
        raise InputError("vc_dimension must be finite: no number of rows is enough otherwise")
    details += [
        ("Bound", f"{theorem}, at {confidence(given.delta)} confidence."),
        ("Assumes", f"{subject} has a true error of {true_risk * 100:.10g}%."),
        ("Assumes", "The rows are i.i.d., and their number is fixed before any is scored."),
        ("Note", "This is a forecast, not a certificate."),
    ]
    return Shown(headed("\n".join(findings), details), fields)
