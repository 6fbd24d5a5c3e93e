"""The decorator that compiles hot loops, and the intrinsics and bit operations that they use."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic

from cliptrace.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets loops use vector instructions. Infinities are preserved.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn", "nnan"}


def kernel(function: Function) -> Function:
    """Compile `function` with numba on first use, and cache the machine code on disk.

    A kernel releases the GIL and performs no bounds checks.
    """
    dispatcher = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(function)
    dispatcher._cache = _PackageCache(function)  # What `cache=True` sets, with another key.
    return cast(Function, dispatcher)


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """A kernel's cache that is valid for one version of the whole package.

    numba checks only the kernel's own source file, but compiles in constants and kernels that
    were imported from other files.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, _hash_package_source()
        )


@cache
def _hash_package_source() -> bytes:
    """Return the SHA-256 of all Python source files of the package."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _define_popcount(_context: Any, value: Any) -> Any:
    """Return the signature and code generator of an intrinsic for LLVM's `ctpop`."""
    return numba.int64(value), lambda _target, builder, _signature, args: builder.ctpop(args[0])


def _define_prefetch(_context: Any, array: Any, row: Any) -> Any:
    """Return the signature and code generator of an intrinsic that prefetches `array[row]`."""

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        # A read access, with the highest temporal locality, to the data cache.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return numba.void(array, numba.int64), generate_code


# Counts the set bits of a uint64 in a kernel, where np.bitwise_count does not compile.
popcount = intrinsic(_define_popcount)
# Hints that a kernel will soon read an element of a 1-D array. An out-of-bounds index is harmless.
prefetch = intrinsic(_define_prefetch)


@kernel
def mask_values_at_most(values: Array, start: int, end: int, limit: int) -> np.uint64:
    """Return a bit mask in which bit k is set if `values[start + k] <= limit`.

    It covers at most 64 of the uint8 `values`, and stops before `end`.
    """
    block, bits = values[start : min(start + 64, end)], np.uint64(0)
    for k in range(len(block)):
        bits |= np.uint64(block[k] <= limit) << np.uint64(k)
    return bits


@kernel
def pop_lowest_bit(bits: np.uint64) -> tuple[int, np.uint64]:
    """Return the index of the lowest set bit, and `bits` with that bit cleared."""
    decremented = bits - np.uint64(1)
    return popcount(decremented & ~bits), bits & decremented
