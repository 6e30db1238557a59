"""A pretrained sentence encoder. A saved model names it by its commit and hash."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np

from genbound.core.arrays import Singles, row_chunks
from genbound.core.errors import InputError, refusing, require
from genbound.core.progress import report_progress
from genbound.core.saved import State, value_field
from genbound.store.hub import CONFIG, WEIGHTS, Hub, network_in, quiet

_EXAMPLE = "such as sentence-transformers/all-MiniLM-L6-v2"
_POOLING = "1_Pooling/config.json"
_TOKENIZER = "tokenizer*.json", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model"
_MOST_TOKENS, _TOKENS_AT_ONCE, _MOST_REMEMBERED = 256, 4_096, 100_000


def _loading(name: str) -> Any:
    remedy = f"name a text encoder that it supports without remote code, {_EXAMPLE}"
    return refusing(f"transformers cannot load the backbone {name}", remedy, Exception)


def _check_kind(name: str, folder: Path) -> None:
    transformers = require("transformers", "a backbone")
    with _loading(name), quiet():
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
        raise InputError(f"the backbone {name} is no plain text encoder; name one {_EXAMPLE}")


_HUB = Hub((CONFIG, *WEIGHTS, *_TOKENIZER, _POOLING), _EXAMPLE, _check_kind)


class SentenceEncoder:
    def __init__(self, name: str, revision: str = "", sha256: str | None = None) -> None:
        self.source = _HUB.locate(name, revision, sha256)
        with _loading(name), quiet():
            tokenizers = require("transformers", "a backbone").AutoTokenizer
            folder, path = self.source.folder, self.source.folder / _POOLING
            self._tokenizer = tokenizers.from_pretrained(folder, trust_remote_code=False)
            self._network = network_in(self.source)
            pooling = json.loads(path.read_bytes()) if path.exists() else {}
            self.width = int(self._network.config.hidden_size)
        self._reads_first_token = bool(pooling.get("pooling_mode_cls_token"))
        self._known: dict[str, Singles] = {}

    def embed(self, texts: Sequence[str]) -> Singles:
        """Unit vectors. Only texts of one length run together, so none is padded."""
        import torch

        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        most = min(_MOST_TOKENS, self._tokenizer.model_max_length)
        safe = [text[: 20 * most].encode(errors="replace").decode() or " " for text in new]
        tokens = self._tokenizer(safe, truncation=True, max_length=most)["input_ids"] if new else []
        order, done = sorted(range(len(new)), key=lambda at: len(tokens[at])), 0
        for length, group in groupby(order, lambda at: len(tokens[at])):
            for part in row_chunks(len(alike := list(group)), _TOKENS_AT_ONCE // max(length, 1)):
                report_progress("Encoding texts", done := done + len(alike[part]), len(new))
                with torch.no_grad(), _loading(self.source.name):
                    states = self._network(torch.tensor([tokens[at] for at in alike[part]]))[0]
                pooled = states[:, 0] if self._reads_first_token else states.mean(1)
                vectors = torch.nn.functional.normalize(pooled).numpy()
                self._known |= {new[at]: v for at, v in zip(alike[part], vectors, strict=True)}
        return np.reshape([self._known[text] for text in texts], (-1, self.width))

    def to_state(self) -> State:
        return {key: getattr(self.source, key) for key in ("name", "revision", "sha256")}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(*(value_field(state, key, str) for key in ("name", "revision", "sha256")))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.source[:3]
