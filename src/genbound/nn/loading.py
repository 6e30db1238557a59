"""Opening a saved network, and counting its rows again."""

from pathlib import Path

import safetensors.torch
from torch.nn import Module

from genbound.certificate.certificate import Certificate
from genbound.certificate.reading import differences
from genbound.core.errors import CheckFailed, InputError
from genbound.core.state import value_field
from genbound.nn.certified import CertifiedNetwork
from genbound.nn.compression.model import CompressedNetwork
from genbound.nn.image_model import ImageModel
from genbound.nn.predictor import Predictor
from genbound.nn.rows import Rows
from genbound.nn.stochastic.drawn import DrawnNetwork
from genbound.nn.stochastic.randomized import RandomizedNetwork
from genbound.results.folder import WEIGHTS_FILE, network_files

KINDS: list[type[Predictor]] = [ImageModel, CompressedNetwork, RandomizedNetwork, DrawnNetwork]


def load_network(folder: Path, certificate: Certificate, module: Module | None) -> CertifiedNetwork:
    content, state = network_files(folder, certificate)
    name = value_field(state, "kind", str)
    kind = next((kind for kind in KINDS if kind.kind == name), None)
    if kind is None:
        raise InputError(f"this version of genbound knows no {name!r} network; upgrade genbound")
    try:
        weights = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise InputError(f"{WEIGHTS_FILE} is damaged ({error}); restore the original") from error
    predictor = kind.from_saved(weights, value_field(state, "model", dict), module)
    return CertifiedNetwork(predictor, certificate)


def replay(certified: CertifiedNetwork, rows: Rows) -> None:
    """Raise `CheckFailed` unless the network on these rows bears the certificate out."""
    certificate, predictor = certified.certificate_, certified._predictor
    wrong = predictor.replay(certificate, rows)
    # Images have their guess checked by the labels' names, which these rows no longer hold.
    if certificate.constant_guess is not None and not isinstance(predictor, ImageModel):
        name, found = "the constant guess's error", rows.split(certificate.rows)[1].constant_guess()
        wrong += differences({name: certificate.constant_guess.error}, {name: found.error})
    if wrong:
        raise CheckFailed("the counts are false: " + "; ".join(wrong))
