"""Provable bounds on a classifier's error on new data."""

from importlib import import_module

TYPE_CHECKING = False  # typing is slow to import, and the command cannot handle Ctrl-C yet
if TYPE_CHECKING:
    from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `genbound --help` does not wait for NumPy.
_HOMES = {
    "AdaBoostClassifier": "genbound.learners.adaboost",
    "AdaBoostStarClassifier": "genbound.learners.adaboost",
    "ArcGVClassifier": "genbound.learners.adaboost",
    "BoostedRegressor": "genbound.learners.boosting.regressor",
    "LPBoostClassifier": "genbound.learners.boosting.lpboost",
    "AnytimeBound": "genbound.procedures.outside.monitor",
    "Certificate": "genbound.certificate.certificate",
    "CertifiedClassifier": "genbound.procedures.estimators",
    "CertifiedRegressor": "genbound.procedures.estimators",
    "CheckFailed": "genbound.core.errors",
    "Diagnostic": "genbound.core.diagnostic",
    "InputError": "genbound.core.errors",
    "MarginDistribution": "genbound.studies.margins",
    "PickToLearn": "genbound.learners.compression.pick_to_learn",
    "ProgressiveValidation": "genbound.learners.progressive",
    "assert_certified": "genbound.procedures.outside.python",
    "certify": "genbound.procedures.outside.python",
    "certify_out_of_bag": "genbound.procedures.out_of_bag.certifying",
    "cross_certify": "genbound.procedures.cross_fitting",
    "explain": "genbound.studies.ladder",
    "fit_images": "genbound.procedures.images.python",
    "load": "genbound.verification.loading",
    "margins": "genbound.studies.margins",
    "rank_measures": "genbound.experiments.networks.ranking",
    "transfer": "genbound.procedures.outside.transfer",
    "verify": "genbound.verification.verifying",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> "Any":
    if name in ("bounds", "complexity", "nn", "online", "report"):
        return import_module(f"genbound.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'genbound' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "bounds", "complexity", "online", "report"]
