"""The closed table of experiments."""

from genbound.core.errors import InputError
from genbound.experiments import arc_gv, gao_zhou, memoriser, randomness, schapire
from genbound.experiments.experiment import Experiment, ImageExperiment
from genbound.experiments.networks import (
    bartlett,
    boostresnet,
    langford_caruana,
    neyshabur,
    path_sgd,
    zhang,
)

_LISTED: list[Experiment | ImageExperiment] = [
    schapire.experiment,
    arc_gv.breiman,
    arc_gv.reyzin_schapire,
    *(module.experiment for module in (gao_zhou, randomness, memoriser)),
    *(m.experiment for m in (langford_caruana, zhang, bartlett, neyshabur, path_sgd, boostresnet)),
]
EXPERIMENTS = {experiment.name: experiment for experiment in _LISTED}


def experiment_named(name: str) -> Experiment | ImageExperiment:
    if name not in EXPERIMENTS:
        raise InputError(f"there is no experiment {name!r}; choose from {', '.join(EXPERIMENTS)}")
    return EXPERIMENTS[name]
