"""A pretrained network from Hugging Face or a folder, read without running anything in it."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from genbound.complexity.support import memorised
from genbound.core.errors import InputError, refusing, require
from genbound.nn.head.normalisation import (
    PREPROCESSOR,
    PROCESSOR,
    Normalisation,
    of_format_1,
    of_processor,
)
from genbound.nn.running import best_device, seeded
from genbound.store.hub import CONFIG, WEIGHTS, Hub, network_in, quiet

EXAMPLE = "such as microsoft/resnet-18"


@dataclass(frozen=True)
class Pretrained:
    name: str
    """A name on Hugging Face, or an absolute path."""
    revision: str
    """The commit on Hugging Face; empty for a folder."""
    sha256: str
    model: Any
    normalisation: Normalisation
    mean: torch.Tensor
    deviation: torch.Tensor


def load(
    name: str,
    revision: str = "",
    sha256: str | None = None,
    normalisation: Normalisation | None = None,
) -> Pretrained:
    """With `sha256`, other weights or settings are refused, and pixels are scaled as certified."""
    transformers = require("transformers", "a backbone")
    located = _HUB.locate(name, revision, sha256)
    with _loading(located.name), quiet(), seeded(0):
        model, folder = network_in(located), located.folder
        if normalisation is None:
            normalisation = of_format_1(folder) if sha256 else of_processor(transformers, folder)
    device = best_device()
    model = getattr(model, "vision_model", model).to(device)
    mean, deviation = (
        torch.tensor(some, device=device).view(-1, 1, 1)
        for some in (normalisation.mean, normalisation.deviation)
    )
    return Pretrained(*located[:3], model, normalisation, mean, deviation)


def refuse_tuned(name: str, n_classes: int) -> None:
    """A classifier of just these classes was most likely fine-tuned on images like these."""
    if not (folder := Path(name).expanduser()).is_dir():
        folder = _HUB.download(name, "", (CONFIG,))
    if (folder / CONFIG).is_file():
        with _loading(name):
            config = json.loads((folder / CONFIG).read_bytes())
            # Two classes with no names are the default, which is not written out.
            own = len(config.get("id2label") or range(2))
            classifies = "ForImageClassification" in str(config.get("architectures"))
        if classifies and own == n_classes:
            raise memorised(f"the backbone {name}", f"it is a classifier of {own:,} classes too")


def _check_kind(name: str, folder: Path) -> None:
    transformers = require("transformers", "a backbone")
    if not (folder / CONFIG).is_file():
        return
    with _loading(name), quiet():
        if "pretrained_cfg" in json.loads((folder / CONFIG).read_bytes()):
            raise InputError(
                f"the backbone {name} is in the format of timm; "
                f"name one in the format of transformers, {EXAMPLE}"
            )
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    network = transformers.MODEL_MAPPING.get(type(config), None)
    sees = getattr(network, "main_input_name", None) == "pixel_values"
    if config.is_encoder_decoder or not (sees or hasattr(config, "vision_config")):
        raise InputError(
            f"the backbone {name} is of the type {config.model_type}, which is no plain image "
            f"model; name a convolutional network or a vision transformer, {EXAMPLE}"
        )


def _loading(name: str) -> AbstractContextManager[None]:
    """Each architecture and file format has errors of its own."""
    remedy = f"name an image model that it supports without timm or remote code, {EXAMPLE}"
    return refusing(f"transformers cannot load the backbone {name}", remedy, Exception)


_HUB = Hub((CONFIG, PREPROCESSOR, *WEIGHTS), EXAMPLE, _check_kind, (PROCESSOR,))
