"""Where the tensors come from that a forward pass uses beside its input."""

from typing import Any

from torch import Tensor

from genbound.nn.calls import NotCovered, found_in

CHANGED_IN_PLACE = "reads a value that was changed in place through another view of it"
_TO_PYTHON = {
    *("item", "bool", "float", "int", "index", "tolist", "numpy", "array"),
    *("equal", "allclose", "is_nonzero", "contains"),
}


class Constants:
    """Training may have set any tensor that was there before the pass, and all made from those."""

    def __init__(self) -> None:
        # Holding each tensor keeps its id from being used again.
        self.sources: dict[int, Tensor] = {}
        self._made: dict[int, tuple[Tensor, bool]] = {}
        """Each tensor of this pass, and whether a source went into it."""
        self._overwritten: set[int] = set()

    def overwrite(self, tensor: Tensor) -> None:
        """It depends on the input from now on, and so does every other view of it."""
        self._overwritten.add(tensor.untyped_storage().data_ptr())

    def read(self, tensor: Tensor) -> bool:
        """Whether training may have set it."""
        if self._overwritten and tensor.untyped_storage().data_ptr() in self._overwritten:
            raise NotCovered(CHANGED_IN_PLACE)
        if id(tensor) in self._made:
            return self._made[id(tensor)][1]
        self.sources[id(tensor)] = tensor
        return True

    def follow(self, called: str, given: list[Tensor], result: Any) -> None:
        made = list(found_in(result, Tensor))
        if not made and called not in _TO_PYTHON:
            return
        is_trained = sum(map(self.read, given)) > 0
        if is_trained and not made:
            # It could then choose a branch, a slope or a window, which no norm pays for.
            raise NotCovered(
                "turns one of the network's own tensors into a Python value "
                "(in arithmetic, use the tensor itself)"
            )
        self._made |= {id(tensor): (tensor, is_trained) for tensor in made}
