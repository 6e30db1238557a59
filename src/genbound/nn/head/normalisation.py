"""How a pretrained network expects its pixels to be scaled."""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import torch
from msgspec import Meta, Struct
from PIL import Image

PREPROCESSOR, PROCESSOR = "preprocessor_config.json", "processor_config.json"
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


def of_processor(transformers: Any, folder: Path) -> Normalisation:
    """What the folder's image processor does, or ImageNet's usual scaling if it has none."""
    settings = _read(folder / PROCESSOR).get("image_processor") or _read(folder / PREPROCESSOR)
    # A processor may need torchvision, remote code, grey images or a mean that is not null.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if settings:
            kind = transformers.AutoImageProcessor
            return _measured(kind.from_pretrained(folder, trust_remote_code=False))
    return _stated(settings)


def of_format_1(folder: Path) -> Normalisation:
    """Such a model was certified with these two settings, whatever the others said."""
    return _stated({k: v for k, v in _read(folder / PREPROCESSOR).items() if k in _IMAGENET})


def _measured(processor: Any) -> Normalisation:
    """On plain colours, since each kind of processor has defaults and steps of its own."""
    plain = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white", "red")]
    pixels = processor(plain, return_tensors="pt")["pixel_values"].double()
    _, _, height, width = pixels.shape
    black, white, red = pixels[:, :, height // 2, width // 2]
    deviation = 1 / (white - black)
    blue_first = bool((red - black).abs().argmax() == 2)
    return Normalisation((-black * deviation).tolist(), deviation.tolist(), blue_first)


def _stated(settings: dict[str, Any]) -> Normalisation:
    given: dict[str, Any] = _IMAGENET | {
        key: value for key, value in settings.items() if value is not None
    }
    mean, deviation = (given[key] for key in _IMAGENET)
    if not settings.get("do_normalize", True):
        mean, deviation = 0, 1
    white = 255 * given.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 255
    both = (torch.tensor(some, dtype=torch.float64).view(-1) / white for some in (mean, deviation))
    mean, deviation = (some.tolist() for some in both)
    return Normalisation(mean, deviation)


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}
