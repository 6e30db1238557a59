"""A pretrained network from Hugging Face or a folder, read without running anything in it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from genbound.complexity.support import memorised
from genbound.core.errors import CheckFailed, InputError, refusing, require
from genbound.nn.head.normalisation import (
    PREPROCESSOR,
    PROCESSOR,
    Normalisation,
    of_format_1,
    of_processor,
)
from genbound.nn.running import best_device, seeded

_CONFIG = "config.json"
_FILES = (_CONFIG, PREPROCESSOR, "model*.safetensors", "model.safetensors.index.json")
"""Those that are hashed. A saved model holds the scaling, and so needs no `PROCESSOR`."""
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
    if (folder := Path(name).expanduser()).is_dir():
        name, revision = str(folder.resolve()), ""
        _check_kind(transformers, name, folder)
    else:
        with _quiet(transformers):
            if not revision:
                # The settings alone show a wrong kind of model, whose weights may be gigabytes.
                _check_kind(transformers, name, _download(name, "", (_CONFIG,)))
            files = _FILES if sha256 else (*_FILES, PROCESSOR)
            folder = _cached(name, revision, sha256) or _download(name, revision, files)
        revision = folder.name
    if not any(folder.glob("model*.safetensors")) or not (folder / _CONFIG).is_file():
        raise InputError(
            f"the backbone {name} needs config.json and model.safetensors, since pickles are "
            f"never loaded; convert it, or name another, {EXAMPLE}"
        )
    found = _digest(folder)
    if sha256 not in (None, found):
        raise CheckFailed(
            f"the files of the backbone {name} are not those that were certified; restore them"
        )
    with _loading(name), _quiet(transformers), seeded(0):
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if normalisation is None:
            normalisation = of_format_1(folder) if sha256 else of_processor(transformers, folder)
    # Classifiers are saved without the pooling layer, which the features never reach.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"the backbone {name} has no weights for {missing[0]}; name another")
    device = best_device()
    model = getattr(model, "vision_model", model).to(device).eval().requires_grad_(False)
    mean, deviation = (
        torch.tensor(some, device=device).view(-1, 1, 1)
        for some in (normalisation.mean, normalisation.deviation)
    )
    return Pretrained(name, revision, found, model, normalisation, mean, deviation)


def refuse_tuned(name: str, n_classes: int) -> None:
    """A classifier of just these classes was most likely fine-tuned on images like these."""
    if not (folder := Path(name).expanduser()).is_dir():
        with _quiet(require("transformers", "a backbone")):
            folder = _download(name, "", (_CONFIG,))
    if (folder / _CONFIG).is_file():
        with _loading(name):
            config = json.loads((folder / _CONFIG).read_bytes())
            # Two classes with no names are the default, which is not written out.
            own = len(config.get("id2label") or range(2))
            classifies = "ForImageClassification" in str(config.get("architectures"))
        if classifies and own == n_classes:
            raise memorised(f"the backbone {name}", f"it is a classifier of {own:,} classes too")


def _check_kind(transformers: Any, name: str, folder: Path) -> None:
    if not (folder / _CONFIG).is_file():
        return
    with _loading(name), _quiet(transformers):
        if "pretrained_cfg" in json.loads((folder / _CONFIG).read_bytes()):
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


def _cached(name: str, revision: str, sha256: str | None) -> Path | None:
    """A commit never changes, so a saved model needs no connection once all of it was fetched."""
    if revision:
        with suppress(InputError):
            folder = _download(name, revision, _FILES, local_files_only=True)
            return folder if _digest(folder) == sha256 else None
    return None


def _download(name: str, revision: str, files: tuple[str, ...], **options: bool) -> Path:
    hub = require("huggingface_hub", "a backbone", "transformers")
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise InputError(f"the backbone's folder {name} does not exist; restore it or name another")
    problem = f"the backbone {name} is no folder and cannot be fetched from Hugging Face"
    # The client passes on the errors of its HTTP library too.
    with refusing(problem, f"check the name, {EXAMPLE}, and the connection", Exception):
        wanted = {"revision": revision or None, "allow_patterns": list(files)}
        return Path(hub.snapshot_download(name, **wanted, **options))


def _digest(folder: Path) -> str:
    sha = hashlib.sha256()
    for path in sorted({path for pattern in _FILES for path in folder.glob(pattern)}):
        with path.open("rb") as file:
            sha.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return sha.hexdigest()


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """Without progress bars, or the report that the classifier's own head goes unused."""
    logging = transformers.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
