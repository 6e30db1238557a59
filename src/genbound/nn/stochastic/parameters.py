"""Which of a module's numbers become random, and making sure that the rest know no rows."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm, _NormBase
from torch.nn.modules.conv import _ConvNd

from genbound.core.errors import InputError
from genbound.nn.loose import hidden_arrays, loose_tensors
from genbound.nn.reach import tensors_of
from genbound.nn.running import best_device, own_copy, seeded
from genbound.nn.statistics import absorb_statistics, add_scale_and_bias

_NORMALISERS = (_NormBase, nn.LayerNorm, nn.GroupNorm, getattr(nn, "RMSNorm", nn.LayerNorm))
_MOST_LISTED = 12


def listed(names: Iterable[str]) -> str:
    every = list(dict.fromkeys(names))
    more = f" and {len(every) - _MOST_LISTED} more" if len(every) > _MOST_LISTED else ""
    return ", ".join(every[:_MOST_LISTED]) + more


def supported_copy(module: nn.Module) -> nn.Module:
    """Our own copy. A module with layers that cannot be covered is refused, naming each."""
    if isinstance(module, nn.Module):
        found = [
            f"{name or 'the network'} ({type(layer).__name__}: {remedy})"
            for name, layer in module.named_modules()
            if (remedy := _remedy(layer))
        ]
        if found:
            raise InputError(f"these layers are not supported: {listed(found)}")
    return own_copy(module)


def _remedy(layer: nn.Module) -> str | None:
    own = list(layer.parameters(recurse=False))
    if isinstance(layer, torch.jit.ScriptModule) or hasattr(layer, "_orig_mod"):
        return "give it before it is scripted or compiled"
    if any(map(nn.parameter.is_lazy, own)):
        return "call it once, so that its sizes are known"
    if isinstance(layer, _BatchNorm) and layer.running_mean is None:
        return "it mixes the rows of a batch, so give it running statistics"
    if "quantiz" in type(layer).__module__ or any(
        value.dtype not in (torch.float32, torch.float64) for value in own
    ):
        return "give it with float32 or float64 weights"
    held = (*own, *layer.buffers(recurse=False), *vars(layer).values())
    if any(isinstance(value, Tensor) and value.layout != torch.strided for value in held):
        return "give it dense tensors in place of sparse ones"
    if type(layer).get_extra_state is not nn.Module.get_extra_state:
        return "keep its extra state as buffers"
    if getattr(layer, "max_norm", None) is not None:
        return "max_norm rewrites its weights, so leave that out"
    return None


def reinitialise(module: nn.Module, seed: int) -> None:
    """Forget whatever the module has learnt, or refuse if some of it cannot be forgotten."""
    module.cpu()
    kept = [name for name, value in module.named_parameters() if not value.requires_grad]
    kept += hidden_arrays(module)
    with torch.no_grad(), seeded(seed):
        for value in tensors_of(module).values():
            if value.is_floating_point():
                value.fill_(torch.nan)
        for layer in reversed(list(module.modules())):  # a parent has the last word
            for method in ("reset_parameters", "_reset_parameters"):
                getattr(layer, method, lambda: None)()
        rebuilt = _rebuild_from_configs(module)
    for name, value in tensors_of(module).items():
        is_reset = id(value) in rebuilt or (value.is_floating_point() and not value.isnan().any())
        if not is_reset and not name.endswith("num_batches_tracked"):
            kept.append(name)
    if kept:
        raise InputError(
            f"the prior must know nothing of these rows, but {listed(kept)} cannot be initialised "
            "afresh (frozen, or not set by reset_parameters); if none of the module's numbers was "
            "computed from these rows, declare so with keep_weights=True"
        )
    module.to(best_device())


def _rebuild_from_configs(module: nn.Module) -> set[int]:
    """Hugging Face models initialise themselves as they are built. Gives the tensors' ids."""
    is_theirs = type(module).__module__.startswith("transformers.")  # a subclass may load weights
    if not (is_theirs and hasattr(module, "_init_weights") and hasattr(module, "config")):
        return set().union(*map(_rebuild_from_configs, module.children()))
    try:
        built, again = (type(module)(module.config) for _ in range(2))
    except TypeError:  # one with arguments of its own
        return set()
    # A configuration may load a pretrained backbone, whose layers are the same in every build.
    for path, layer in built.named_modules():
        if isinstance(layer, nn.Linear | _ConvNd):
            other: Any = again.get_submodule(path)  # a parametrised weight is no parameter
            if layer.weight.equal(other.weight) and len(layer.weight.unique()) > 2:
                return set()
    fresh, held = tensors_of(built), tensors_of(module).items()
    same = ((own, fresh[name]) for name, own in held if name in fresh)
    return {id(own.copy_(new)) for own, new in same if own.shape == new.shape}


def stochastic_names(
    module: nn.Module,
    fixed: Iterable[str] | str | None,
    *,
    dense_only: bool = False,
    normalisers: bool = False,
) -> list[str]:
    """All parameters but those that are `fixed`, frozen or, unless asked for, of `normalisers`."""
    layers = dict(module.named_modules(remove_duplicate=False))
    parameters = dict(module.named_parameters(remove_duplicate=False))
    staying = [value for value in parameters.values() if not value.requires_grad]
    for name in [fixed] if isinstance(fixed, str) else fixed or ():
        if not isinstance(name, str) or name not in layers.keys() | parameters.keys():
            known = listed(name for name, layer in layers.items() if name and [*layer.parameters()])
            raise InputError(f"fixed= names {name!r}, which is no layer; the layers are {known}")
        staying += layers[name].parameters() if name in layers else [parameters[name]]
    dense_only = dense_only and any(isinstance(layer, nn.Linear) for layer in layers.values())
    for layer in layers.values():
        stays = isinstance(layer, _NORMALISERS) and not normalisers
        if stays or (dense_only and not isinstance(layer, nn.Linear)):
            staying += layer.parameters(recurse=False)
    left_out = set(map(id, staying))
    names = [name for name, value in module.named_parameters() if id(value) not in left_out]
    if not names:
        raise InputError("no weight is left to be trained; leave at least one layer unfixed")
    return names


def check_loose_unchanged(module: nn.Module, initial: object) -> None:
    """Refuse tensors and arrays outside the `state_dict` unless `initial` shows the same ones."""
    other = initial if isinstance(initial, nn.Module) else nn.Module()
    tensors, arrays = loose_tensors(other), hidden_arrays(other)
    unknown = [name for name, held in hidden_arrays(module).items() if arrays.get(name) != held]
    unknown += [
        name
        for name, value in loose_tensors(module).items()
        if not (value.cpu().equal(tensors[name].cpu()) if name in tensors else _only_counts(value))
    ]
    if unknown:
        raise InputError(
            f"no prior can pay for {listed(unknown)}, which the state_dict leaves out; "
            "delete what prediction does not need, such as an optimiser, or give as initial a "
            "copy of the whole module from before training, with the same values"
        )


def _only_counts(value: Tensor) -> bool:
    """Zeros, or 0, 1, 2, ..., as a transformer keeps for its token types and positions."""
    flat = value.flatten().cpu()
    return value.dtype == torch.int64 and (not flat.any() or flat.equal(torch.arange(len(flat))))


@torch.no_grad()
def fold_statistics(module: nn.Module, initial: nn.Module) -> None:
    """Move what training did to batch norm's statistics into parameters, which a KL can pay for.

    A layer without a scale or a bias gains them, in both modules.
    """
    for pair in zip(module.modules(), initial.modules(), strict=True):
        trained, before = pair
        if not isinstance(trained, _NormBase) or trained.running_mean is None:
            continue
        is_moved = not all(map(torch.equal, trained.buffers(), before.buffers()))
        for norm in pair if is_moved else ():
            add_scale_and_bias(norm)
    absorb_statistics(module, tensors_of(initial))


def trained_names(module: nn.Module, initial: nn.Module) -> list[str]:
    """The parameters that training moved. Anything else that it moved is refused."""
    before, after = tensors_of(initial, once=False), tensors_of(module, once=False)
    every = dict(module.named_parameters(remove_duplicate=False))
    changed = [name for name, value in after.items() if not value.equal(before[name])]
    if others := [name for name in changed if name not in every]:
        raise InputError(
            f"training changed {listed(others)}, for which no prior can pay, as they are not "
            "parameters; make them parameters, or use fit_stochastic"
        )
    if not changed:
        raise InputError(
            "the initial weights equal the trained ones; copy them before training, "
            "with copy.deepcopy(module.state_dict())"
        )
    return [name for name, _ in module.named_parameters() if name in changed]
