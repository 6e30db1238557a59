"""From flags to a plan, and to a job that reads a model's answers."""

from pathlib import Path
from typing import Any

from genbound.certificate.plan import Plan
from genbound.certificate.records import Roles
from genbound.cli.flags import Answers, Choices
from genbound.core.errors import InputError, refusing
from genbound.evaluate.costs import read_costs
from genbound.procedures.outside.files import FileJob
from genbound.sampling.choosing import named


def plan_from(given: Choices, target: str | None = None, **instead: Any) -> Plan:
    rest = given.of(Choices, "exact_labels") | instead
    rest.pop("plan", None)
    rest["strata_are_classes"] = target is not None and given.strata == target
    rest["declared"] = rest.pop("declare", ())
    options = given.options
    for name in rest.keys() & {"tolerance", "clip"}:
        text = rest[name].strip()
        rest["in_percent"] = text.endswith("%")
        with refusing(f"--{name} is no number", "write it as 5 or 5%", ValueError):
            rest[name] = float(text[:-1].strip() + "e-2" if rest["in_percent"] else text)
    group, *more = rest.pop("group", [None])
    if more:
        raise InputError("--group takes one column; give the coarser, or one that joins the two")
    sampling = named(group, rest.pop("time", None), rest.pop("independent", False))
    columns, model = rest.pop("baseline", []), rest.pop("baseline_model", None)
    if columns and model is not None:
        raise InputError("give --baseline or --baseline-model, not both")
    if given.costs is not None:
        rest["costs"] = read_costs(given.costs, options)
    score = rest.pop("baseline_score", None)
    rivals = [model.name] if model is not None else columns or [score] * (score is not None)
    plan = Plan(**rest, sampling=sampling, baseline=", ".join(map(repr, rivals)) or None)
    if columns and len(columns) != (count := plan.ranks or 1):
        raise InputError(f"this needs {count} --baseline in all: one column for each guess")
    return plan


def job_from(given: Answers, table: Path, target: str | None, **more: Any) -> FileJob:
    """`more` are further fields of the job."""
    plan = plan_from(given, target, **_implied(given, target), grade_range=given.grade_range)
    if plan.coverage and plan.may_be_for_numbers and given.probabilities is None:
        from genbound.procedures.outside.models import has_classes

        if not any(has_classes(path, allow_pickle=given.allow_pickle) for path in given.model):
            plan = plan.for_numbers()
    if plan.measure.reads_grades != bool(given.grade):
        raise InputError("--grade goes with the metric pass-rate or grade, and they with it")
    if plan.measure.reads_losses and not given.loss:
        raise InputError("name the column of losses with --loss")
    roles = answer_roles(given) | baseline_roles(given, plan)
    columns = Roles(target=target, id=given.id, classes=given.class_names, **roles)
    more |= {"models": given.model, **given.of("baseline_model", "allow_pickle")}
    return FileJob(plan=plan, table=table, columns=columns, options=given.options, **more)


def _implied(given: Answers, target: str | None) -> dict[str, Any]:
    """The choices that follow from the kind of answers."""
    metric = given.metric or ["loss"] * bool(given.loss) or ["grade"] * bool(given.grade)
    is_a_loss = metric in (["loss"], ["bits-per-token"])
    if given.loss and (given.prediction or given.grade or not is_a_loss):
        raise InputError("--loss stands for --prediction and --metric; leave those out")
    if given.grade and (given.prediction or given.score or target):
        raise InputError("--grade stands for --prediction and --target; leave those out")
    if given.score and not (metric or given.of("require", "cutoff")):
        metric = ["error", "auc"] if given.prediction else ["auc"]
    if given.of("spread", "probabilities"):
        metric = ["coverage" if given.spread is None else "interval", *metric]
    abstains = given.abstain or (given.confidence is not None and given.threshold is None)
    return {"abstain": abstains} | ({"metric": metric} if metric else {})


def answer_roles(given: Answers) -> dict[str, Any]:
    said = given.loss or given.grade or given.prediction
    roles = {name: getattr(given, name) for name in ("spread", "probabilities", "confidence")}
    return roles | {
        "predictions": tuple(said),
        "scores": tuple(given.score),
        "drop": tuple(given.drop),
    }


def baseline_roles(given: Choices, plan: Plan) -> dict[str, Any]:
    """Where only scores are compared, `--baseline` names those."""
    columns, score = tuple(given.baseline), given.baseline_score
    if score is not None and not plan.compares(scores=True):
        raise InputError(
            "--baseline-score goes with a metric such as auc; name answers with --baseline"
        )
    if columns and not plan.compares(scores=False):
        if score is not None:
            raise InputError("only scores are compared here; give --baseline or --baseline-score")
        return {"baseline_score": columns[0]}
    return {"baseline": columns, "baseline_score": score}
