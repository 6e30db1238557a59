"""The public surface as text. To accept a change: python -m tests.surface.listing"""

import dataclasses
import inspect
from pathlib import Path
from pkgutil import resolve_name

from typer.main import get_command

from genbound.certificate.theorems import THEOREMS
from genbound.cli.app import app
from genbound.experiments.catalog import EXPERIMENTS
from genbound.learners.catalog import LEARNERS

MODULES = ("genbound", "genbound.complexity", "genbound.online", "genbound.report")

# Users are handed these and never construct them. Some have no exported name.
RESULTS = (
    "genbound:Certificate",
    "genbound:Diagnostic",
    "genbound:MarginDistribution",
    "genbound.procedures.cross_fitting:FoldMixture",
    "genbound.studies.ladder:Ladder",
    "genbound.studies.margin_bounds:MarginBounds",
    "genbound.procedures.out_of_bag.certifying:CertifiedVote",
    "genbound.verification.verifying:Verification",
    "genbound.certificate.claim:FurtherClaim",
    "genbound.certificate.rung:Rung",
    "genbound.complexity:Complexity",
    "genbound.complexity:Member",
    "genbound.online:CertifiedExperts",
    "genbound.experiments.networks.ranking:MeasureRanking",
)
NETWORK_RESULTS = ("genbound.nn:CertifiedNetwork", "genbound.nn.measures.result:NetworkMeasures")

# How genbound itself drives a learner, or builds a result.
INTERNAL = {
    *("describe", "from_state", "to_state"),
    *("fit_bound", "randomized", "suits", "theorems", "evidence"),
}
INTERNAL_TO_RESULTS = {"claim", "constant_guess_error", "diagnostics", "files", "further", "of"}


def commands():
    return get_command(app).commands


def flags(command):
    return [flag for one in command.params for flag in one.opts if flag.startswith("-")]


def exported(module):
    module = resolve_name(module)
    return {name: getattr(module, name) for name in sorted(module.__all__)}


def _call(name, function):
    found = inspect.signature(function)
    kept = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return f"{name}{found.replace(parameters=kept, return_annotation=found.empty)}"


def _members(kind, hidden):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("genbound")]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    for name in sorted(names - hidden):
        # scikit-learn writes a set_..._request method into each estimator.
        if not name.startswith(("_", "set_")):
            member = getattr(kind, name, None)
            yield f"    .{_call(name, member) if inspect.isroutine(member) else name}"


def _python(modules, results):
    results = [resolve_name(path) for path in results]
    for module in modules:
        yield f"\n# {module}"
        for name, value in exported(module).items():
            if value in results:
                yield f"{name}, a result"
            elif not inspect.isclass(value):
                yield _call(name, value)
            elif issubclass(value, Exception):
                yield f"{name}, a kind of {value.__base__.__name__}"
            else:
                yield _call(name, value)
                yield from _members(value, INTERNAL if hasattr(value, "get_params") else set())
    yield "\n# Results"
    for kind in results:
        yield kind.__name__
        yield from _members(kind, INTERNAL_TO_RESULTS)


def _parameter(one):
    if one.param_type_name == "argument":
        return one.metavar if one.required else f"[{one.metavar}]"
    if one.is_flag:
        return ", ".join(one.opts)
    notes = [
        *["required"] * one.required,
        *["repeatable"] * one.multiple,
        *[f"default {one.default}"] * (one.default is not None),
    ]
    return f"{', '.join(one.opts)} {one.metavar}" + "".join(f"; {note}" for note in notes)


def command_line():
    for name, command in commands().items():
        yield f"genbound {name}"
        yield from (f"    {_parameter(one)}" for one in command.params)
    for title, names in (
        ("Learners", LEARNERS),
        ("Experiments", EXPERIMENTS),
        ("Theorems", THEOREMS),
    ):
        yield f"\n# {title}"
        yield from sorted(names)


LISTS = {
    "commands": command_line,
    "python": lambda: _python([*MODULES, "genbound.bounds"], RESULTS),
    "nn": lambda: _python(["genbound.nn"], NETWORK_RESULTS),
}


def path_of(name):
    return Path(__file__).with_name(f"{name}.txt")


def text_of(name):
    return "\n".join(LISTS[name]()).lstrip() + "\n"


if __name__ == "__main__":
    for name in LISTS:
        path_of(name).write_text(text_of(name), "utf-8")
