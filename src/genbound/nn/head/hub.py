"""A pretrained network from Hugging Face or a folder, read without running anything in it."""

import json
import warnings
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import torch
from msgspec import Meta, Struct
from PIL import Image
from torch import Tensor

from genbound.complexity.support import memorised
from genbound.core.errors import InputError, refusing, require
from genbound.nn.running import best_device, seeded
from genbound.store.hub import CONFIG, WEIGHTS, Hub, network_in, quiet

EXAMPLE = "such as microsoft/resnet-18"

_PREPROCESSOR, _PROCESSOR = "preprocessor_config.json", "processor_config.json"
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_Channels = Annotated[list[float], Meta(min_length=1, max_length=3)]


class Normalisation(Struct, frozen=True):
    """The input is (light − mean) / deviation, for light from 0 to 1."""

    mean: _Channels
    deviation: _Channels
    blue_first: bool = False

    def __post_init__(self) -> None:
        mean, deviation = torch.tensor(self.mean), torch.tensor(self.deviation)
        if not (mean / deviation).isfinite().all():
            raise ValueError("image_mean and image_std must be numbers, and image_std not 0")

    def applied(self, light: Tensor) -> Tensor:
        mean, deviation = (light.new_tensor(x).view(-1, 1, 1) for x in (self.mean, self.deviation))
        return ((light.flip(1) if self.blue_first else light) - mean) / deviation


@dataclass(frozen=True)
class Pretrained:
    name: str
    """A name on Hugging Face, or an absolute path."""
    revision: str
    """The commit on Hugging Face; empty for a folder."""
    sha256: str
    model: Any
    normalisation: Normalisation


def load(
    name: str,
    revision: str = "",
    sha256: str | None = None,
    normalisation: Normalisation | None = None,
) -> Pretrained:
    """With `sha256`, other weights or settings are refused, and pixels are scaled as certified."""
    located = _HUB.locate(name, revision, sha256)
    with _loading(located.name), quiet(), seeded(0):
        model, settings = network_in(located), _read(located.folder / _PREPROCESSOR)
        if sha256 and normalisation is None:
            # A model of format 1 was certified with these two settings, whatever the others said.
            normalisation = _stated({key: settings.get(key) for key in _IMAGENET})
        elif normalisation is None:
            settings = _read(located.folder / _PROCESSOR).get("image_processor") or settings
            normalisation = _measured(located.folder) if settings else None
            normalisation = normalisation or _stated(settings)
    model = getattr(model, "vision_model", model).to(best_device())
    return Pretrained(*located[:3], model, normalisation)


def _measured(folder: Path) -> Normalisation | None:
    """On plain colours, since each kind of image processor has defaults and steps of its own."""
    # A processor may need torchvision, remote code, grey images or a mean that is not null.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        kind = require("transformers", "a backbone").AutoImageProcessor
        processor = kind.from_pretrained(folder, trust_remote_code=False)
        plain = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white", "red")]
        pixels = processor(plain, return_tensors="pt")["pixel_values"].double()
        black, white, red = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2]
        deviation, blue_first = 1 / (white - black), bool((red - black).abs().argmax() == 2)
        return Normalisation((-black * deviation).tolist(), deviation.tolist(), blue_first)
    return None


def _stated(settings: dict[str, Any]) -> Normalisation:
    """ImageNet's usual scaling stands in for what they lack."""
    given: dict[str, Any] = _IMAGENET | {k: v for k, v in settings.items() if v is not None}
    both = [given[key] for key in _IMAGENET] if settings.get("do_normalize", True) else [0, 1]
    white = 255 * given.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 255
    mean, deviation = (torch.tensor(some, dtype=torch.float64).view(-1) / white for some in both)
    return Normalisation(mean.tolist(), deviation.tolist())


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def refuse_tuned(name: str, n_classes: int) -> None:
    """A classifier of just these classes was most likely fine-tuned on images like these."""
    if not (folder := Path(name).expanduser()).is_dir():
        folder = _HUB.download(name, "", (CONFIG,))
    with _loading(name):
        config = _read(folder / CONFIG)
        # Two classes with no names are the default, which is not written out.
        own = len(config.get("id2label") or range(2))
    if "ForImageClassification" in str(config.get("architectures")) and own == n_classes:
        raise memorised(f"the backbone {name}", f"it is a classifier of {own:,} classes too")


def _check_kind(name: str, folder: Path) -> None:
    transformers = require("transformers", "a backbone")
    if not (folder / CONFIG).is_file():
        return
    with _loading(name), quiet():
        if "pretrained_cfg" in _read(folder / CONFIG):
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


_HUB = Hub((CONFIG, _PREPROCESSOR, *WEIGHTS), EXAMPLE, _check_kind, (_PROCESSOR,))
