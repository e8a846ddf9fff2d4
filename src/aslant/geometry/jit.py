"""How Aslant uses numba."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model leaves out the checks for division by zero, which block vectorisation.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compiles `function` on first use, keeps the result on disk and releases the GIL."""
    try:
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # neither the package nor the home folder is writable
        return numba.njit(function, nogil=True, **_OPTIONS)


def inlined(function: Function) -> Function:
    """Lets kernels call `function`, which stays plain Python for every other caller."""
    return register_jitable(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
