"""Rows of tokens for a language model, and the ways in which its loss could be a cheat."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from genbound.certificate.declarations import UNPADDED
from genbound.core.errors import InputError
from genbound.nn import running
from genbound.nn.inputs import Bundle, Inputs, as_tensor, each_part, parts_of
from genbound.nn.rows import Rows

_NOT_COUNTED = -100
_LONGEST_OPENING = 32
_AS_ANYWHERE = 0.8
"""A cosine of token frequencies: under 0.6 for whole reviews, and over 0.9 for pieces of them."""
_SEPARATE = "give one row for each document or, if they are separate draws, pass independent=True"


def _named(X: Inputs) -> dict[str, Tensor]:
    return dict(zip(X.names, X.parts, strict=False)) if isinstance(X, Bundle) else {}


def targets(X: Inputs, y: Any) -> Tensor:
    """The tokens themselves, and a negative number at each place that does not count."""
    tokens = _named(X).get("input_ids", parts_of(X)[0])
    if tokens.ndim != 2 or tokens.is_floating_point() or tokens.min() < 0:
        raise InputError("next-token needs whole numbers from 0, with one row of tokens a text")
    given = (tokens if y is None else as_tensor(y)).long()
    if given.shape != tokens.shape or ((given >= 0) & (given != tokens)).any():
        raise InputError("y must be the tokens themselves, not shifted, with -100 for padding")
    if (mask := _named(X).get("attention_mask")) is not None:
        # A padded place may attend to later tokens, so what follows it is not predicted.
        before = torch.cat([mask[:, :1], mask[:, :-1]], 1)
        given = given.where((mask > 0) & (before > 0), _NOT_COUNTED)
    if not (given[:, 1:] >= 0).any(1).all():
        raise InputError("a row has no token to predict after its first; leave such rows out")
    return given


def check_separate(rows: Rows) -> None:
    """Pieces of one text are far fewer draws than rows, whether or not they overlap."""
    y, width = rows.y, min(_LONGEST_OPENING, rows.y.shape[1] // 2)
    windows = y.unfold(1, width, 1).unbind(2)
    hashes = torch.zeros_like(windows[0])
    for column in windows:
        hashes = hashes * 1_000_003 + column
    is_whole = (windows[0] >= 0) & (windows[-1] >= 0)
    is_inside = torch.isin(hashes[:, 0], hashes[:, 1:][is_whole[:, 1:]]) & is_whole[:, 0]
    if (share := float(is_inside.float().mean())) > 0.5:
        raise InputError(
            f"{share:.0%} of the rows begin inside another, as windows of one text do; {_SEPARATE}"
        )
    if _begins_anywhere(y):
        raise InputError(
            "the rows begin with the same mix of tokens as they go on, as pieces cut from longer "
            f"texts do; {_SEPARATE}"
        )


def _begins_anywhere(y: Tensor) -> bool:
    """Documents open in ways of their own. A mark or a prompt that all rows share is skipped."""
    y = y.gather(1, (y < 0).byte().argsort(dim=1, stable=True))  # padding goes to the right
    y = y[:, int((y != y[0]).any(0).byte().argmax()) :]
    first, later = (
        part[part >= 0].bincount(minlength=int(y.max()) + 1).double()
        for part in (y[:, 0], y[:, 1:])
    )
    # A token is not paired with itself, or rare ones would make few rows look unlike the rest.
    own = (first @ (first - 1)) * (later @ (later - 1))
    return bool(first @ later > _AS_ANYWHERE * own.sqrt() > 0)


def check_padding(rows: Rows) -> None:
    """Padding is no text. It shows as runs of one token, which are commonest at an end."""
    fours = rows.y.unfold(1, min(4, rows.y.shape[1]), 1)
    runs = ((fours == fours[..., :1]) & (fours >= 0)).all(2).float().mean(0)
    if runs[[0, -1]].max() > 0.02 + 2 * runs.min():
        raise InputError(
            "many rows begin or end with one repeated token, and padding would count as easy "
            "text; give an attention_mask, or (X, y) with -100 in y there, or else "
            f'pass declare="{UNPADDED}"'
        )


def causal_output(network: Module, rows: Rows) -> Tensor:
    """The logits of a few rows, from a network that is seen not to read ahead."""
    by_length = (rows.y >= 0).sum(1).argsort(stable=True)  # padding may be what reads ahead
    some = rows.take(by_length[torch.arange(4) * (len(rows) - 1) // 3])
    X, length = some.X, rows.y.shape[1]
    output = running.scores_of(network, X, running.as_numbers)
    if output.ndim != 3 or output.shape[1] != length or output.shape[2] <= rows.y.max():
        raise InputError(
            f"the network must give logits of shape (rows, {length}, more than {rows.y.max()}), "
            f"but gives {tuple(output.shape)}"
        )
    for place in {1, length // 2, length - 1}:

        def altered(part: Tensor, place: int = place) -> Tensor:
            if part.shape[1:] != (length,):
                return part
            later = part[:, place:]
            return torch.cat([part[:, :place], (later == 0).to(later)], 1)

        other = running.scores_of(network, each_part(altered, X), running.as_numbers)
        counts = some.y[:, 1 : place + 1] >= 0
        if counts.any() and not running.is_close(
            other[:, :place][counts], output[:, :place][counts], 1e-5, equal_nan=True
        ):
            raise InputError(
                "the network's output at one place depends on later tokens, so it predicts "
                "nothing; give it a causal mask, and pad on the right"
            )
    return output
