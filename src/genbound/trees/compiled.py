"""How kernels are compiled.

Python allocates and kernels fill. That lets them do without numba's reference counting, which
shortens both compilation and calls. Inner loops index with unsigned integers, since numba tests
every signed index for wrap-around.
"""

from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}

kernel = njit(cache=True, nogil=True, **_OPTIONS)
"""For a function that Python calls."""

helper = njit(**_HELPER_OPTIONS)
"""For a function that only kernels call.

numba's cache notices edits to a kernel's own file only: after editing a helper or a constant
in another file, delete `__pycache__`.
"""

summing_helper = njit(fastmath={"reassoc"}, **_HELPER_OPTIONS)
"""For a helper whose sums may be taken in any order, so that they vectorise."""

fused_helper = njit(fastmath={"contract"}, **_HELPER_OPTIONS)
"""For a helper in which a product and a sum may be one step."""
