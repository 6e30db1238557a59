"""Hugging Face pipelines that classify."""

import copy
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from genbound.adapters.base import Adapter
from genbound.adapters.inputs import documents
from genbound.adapters.intake import TEXT
from genbound.adapters.pytorch import evaluation_copy
from genbound.core.errors import InputError

_TEXT = "TextClassificationPipeline"
_KINDS = {_TEXT, "ImageClassificationPipeline", "AudioClassificationPipeline"}


class Pipeline(Adapter):
    chunk_rows, takes = 512, TEXT

    def __init__(self, pipeline: Any) -> None:
        kinds = {kind.__name__ for kind in type(pipeline).__mro__}
        if not kinds & _KINDS:
            raise InputError(
                f"a {type(pipeline).__name__} has no fixed list of classes; "
                "wrap it in a function that returns one label for each row"
            )
        self.pipeline = copy.copy(pipeline)
        if any(part.training for part in pipeline.model.modules()):
            self.pipeline.model = evaluation_copy(pipeline.model)
        config = pipeline.model.config
        self.labels = [config.id2label[i] for i in range(config.num_labels)]
        if len(self.labels) > 1:
            self.classes = np.array(list(dict.fromkeys(self.labels)), object)
        self.options = {"truncation": True} if _TEXT in kinds else {}
        self.description = f"the Hugging Face pipeline {config.name_or_path}".strip()
        if revision := getattr(config, "_commit_hash", None) or _cached_commit(pipeline.model):
            self.description += f" at {revision[:12]}"
        self.assumptions = (
            "The model saw none of these rows in pretraining or fine-tuning; "
            "it may well have seen a public data set.",
            *(["Text is cut at the tokenizer's longest input."] if self.options else []),
        )

    def _predict(self, X: Any) -> Any:
        best = [answers[0] for answers in self._answers(X)]
        if self.classes is None:
            return [answer["score"] for answer in best]
        return np.array([answer["label"] for answer in best], object)

    def _scores(self, X: Any) -> Any:
        column_of = {label: i for i, label in enumerate(dict.fromkeys(self.labels))}
        answered = self._answers(X)
        scores = np.zeros((len(answered), len(column_of)))
        for row, answers in zip(scores, answered, strict=True):
            for answer in answers:
                row[column_of[answer["label"]]] += answer["score"]
        return scores

    def _answers(self, X: Any) -> list[list[dict[str, Any]]]:
        """For each row, every class with its score, best first."""
        rows = documents(X)
        rows = rows.tolist() if getattr(rows, "ndim", 0) == 1 else list(rows)
        return self.pipeline(rows, top_k=len(self.labels), **self.options)


def _cached_commit(model: Any) -> str | None:
    """Newer versions of transformers forget the commit, and the user may have asked for any.

    So it is the cached commit that holds this model's weights, if just one can.
    """
    from huggingface_hub.constants import HF_HUB_CACHE
    from safetensors import SafetensorError

    name = model.config.name_or_path
    snapshots = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    with suppress(OSError, SafetensorError, NotImplementedError):  # the last: offloaded weights
        # A pickle is never opened, so its commit cannot be ruled out.
        if Path(name).is_dir() or not snapshots.is_dir() or any(snapshots.glob("*/*.bin")):
            return None
        loaded = {_digest(weights) for weights in model.parameters()}
        commits = [at.name for at in snapshots.iterdir() if loaded <= _saved(at, model.dtype)]
        return commits[0] if len(commits) == 1 else None
    return None


def _saved(folder: Path, dtype: Any) -> set[bytes]:
    """Without their names, which transformers may change as it loads them."""
    from safetensors.torch import load_file

    files = map(load_file, folder.glob("*.safetensors"))
    return {_digest(weights.to(dtype)) for file in files for weights in file.values()}


def _digest(weights: Any) -> bytes:
    return hashlib.sha256(weights.detach().cpu().float().contiguous().numpy()).digest()
