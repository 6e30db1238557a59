"""Provable bounds on a classifier's error on new data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genbound.certificate.certificate import Certificate as Certificate
    from genbound.core.diagnostic import Diagnostic as Diagnostic
    from genbound.core.errors import CheckFailed as CheckFailed
    from genbound.core.errors import InputError as InputError
    from genbound.experiments.networks.ranking import rank_measures as rank_measures
    from genbound.learners.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from genbound.learners.boosting.lpboost import LPBoostClassifier as LPBoostClassifier
    from genbound.learners.boosting.maximisers import (
        AdaBoostStarClassifier as AdaBoostStarClassifier,
    )
    from genbound.learners.boosting.maximisers import ArcGVClassifier as ArcGVClassifier
    from genbound.learners.boosting.regressor import BoostedRegressor as BoostedRegressor
    from genbound.learners.compression.pick_to_learn import PickToLearn as PickToLearn
    from genbound.learners.progressive import ProgressiveValidation as ProgressiveValidation
    from genbound.procedures.cross_fitting import cross_certify as cross_certify
    from genbound.procedures.estimators import CertifiedClassifier as CertifiedClassifier
    from genbound.procedures.estimators import CertifiedRegressor as CertifiedRegressor
    from genbound.procedures.images.python import fit_images as fit_images
    from genbound.procedures.out_of_bag.certifying import certify_out_of_bag as certify_out_of_bag
    from genbound.procedures.outside.monitor import AnytimeBound as AnytimeBound
    from genbound.procedures.outside.python import assert_certified as assert_certified
    from genbound.procedures.outside.python import certify as certify
    from genbound.procedures.outside.transfer import transfer as transfer
    from genbound.studies.ladder import explain as explain
    from genbound.studies.margins import MarginDistribution as MarginDistribution
    from genbound.studies.margins import margins as margins
    from genbound.verification.loading import load as load
    from genbound.verification.verifying import verify as verify

__version__ = "0.1.0"

# Loaded on first use, so that `genbound --help` does not wait for NumPy.
_HOMES = {
    "AdaBoostClassifier": "genbound.learners.adaboost",
    "AdaBoostStarClassifier": "genbound.learners.boosting.maximisers",
    "ArcGVClassifier": "genbound.learners.boosting.maximisers",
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


def __getattr__(name: str) -> Any:
    if name in ("bounds", "complexity", "nn", "online", "report"):
        return import_module(f"genbound.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'genbound' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "bounds", "complexity", "online", "report"]
