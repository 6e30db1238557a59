"""The closed table of experiments."""

from genbound.experiments import arc_gv, gao_zhou, memoriser, randomness, schapire
from genbound.experiments.networks import boostresnet, langford_caruana, noise, path_sgd, ranking

_LISTED = [
    *(schapire.experiment, arc_gv.breiman, arc_gv.reyzin_schapire, gao_zhou.experiment),
    *(randomness.experiment, memoriser.experiment, langford_caruana.experiment),
    *(noise.zhang, noise.bartlett, ranking.neyshabur, path_sgd.experiment, boostresnet.experiment),
]
EXPERIMENTS = {experiment.name: experiment for experiment in _LISTED}
