"""A deterministic network whose description is short, and its saved form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn import Module

from genbound.certificate.theorems import Evidence
from genbound.core.state import State, array_field, damaged, value_field
from genbound.nn.compression.code import NOTCHES, description_bits
from genbound.nn.compression.origins import all_origins, check_only_tensors, tensors_of
from genbound.nn.layout import layout_of, restore
from genbound.nn.loose import as_bytes, loose_state
from genbound.nn.predictor import Predictor, Weights
from genbound.nn.rows import Rows
from genbound.nn.running import DOUBT


@dataclass
class CompressedNetwork(Predictor):
    kind = "compressed"

    network: Module
    initial: Weights
    """The origins that the user gave, which are free."""
    notches: dict[str, int]

    def __post_init__(self) -> None:
        self._loose = loose_state(self.network)
        self.paid = tensors_of(self.network)
        """Whatever a forward pass adds later follows from these tensors and the row."""

    def describe(self) -> str:
        origins = all_origins(self.paid, self.initial)
        weights = dict(self.network.named_parameters())
        kept = sum(int((weight.cpu() != origins[name]).sum()) for name, weight in weights.items())
        total = sum(weight.numel() for weight in weights.values())
        state = "changed from the initial ones" if self.initial else "not zero"
        return f"a network in {self.bits():,} bits, with {kept:,} of its {total:,} weights {state}"

    def bits(self) -> int:
        return description_bits(self.paid, all_origins(self.paid, self.initial), self.notches)

    def evidence(self, certifying: Rows, doubt: float = DOUBT) -> Evidence:
        return {**super().evidence(certifying, doubt), "bits": self.bits()}

    def to_state(self) -> State:
        initial = {name: as_bytes(origin).numpy() for name, origin in self.initial.items()}
        layout = layout_of(self.network, self._loose)
        return {"layout": layout, "initial": initial, "notches": self.notches}

    @classmethod
    def from_saved(cls, weights: Weights, state: State, module: Module | None) -> Self:
        network = restore(value_field(state, "layout", dict), weights, module)
        check_only_tensors(network)
        tensors = tensors_of(network)
        saved, notches = value_field(state, "initial", dict), value_field(state, "notches", dict)
        if not {*saved, *notches} <= set(tensors):
            raise damaged("initial or notches", "names a tensor that the network lacks")
        if any(value_field(notches, name, int) not in NOTCHES for name in notches):
            raise damaged("notches", "is out of range")
        initial = {}
        for name in saved:
            like = tensors[name]
            content = array_field(saved, name, np.uint8, (like.numel() * like.element_size(),))
            initial[name] = torch.tensor(content).view(like.dtype).view(like.shape)
        return cls(network, initial, notches)
