"""From a kernel to a C function that needs nothing of Numba to run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import count, islice
from typing import Any, get_type_hints

import llvmlite.binding as llvm
import numba
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}  # no exceptions, no heap


@cache
def jitted(function: Callable[..., Any], fastmath: str) -> Any:
    options: Any = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(fastmath={fastmath, "contract"}, forceinline=True, **options)(function)


def module_of(function: Callable[..., Any], fastmath: str, kinds: Any, name: str) -> Any:
    """An LLVM module whose only public function is `name`."""
    entry = _entry(function, fastmath, kinds)
    module = llvm.parse_assembly(entry.inspect_llvm())
    for value in (*module.functions, *module.global_variables):
        if value.name == entry.native_name:
            value.name = name
        elif not value.is_declaration:
            value.linkage = "internal"
    return module


def _entry(function: Callable[..., Any], fastmath: str, kinds: Any) -> Any:
    """It takes a list of 64-bit words: for an array, its address, shape and strides."""
    kernel, unpack = jitted(function, fastmath), _unpacker([_type_of(kind) for kind in kinds])

    def returning(words: Any) -> Any:
        return kernel(*unpack(words))

    def plain(words: Any) -> Any:
        kernel(*unpack(words))
        return 0.0

    entry = returning if get_type_hints(function)["return"] is float else plain
    return numba.cfunc(types.float64(types.CPointer(types.int64)), **_OPTIONS)(entry)


def _type_of(kind: Any) -> Any:
    if isinstance(kind, str):
        return getattr(types, kind)
    dtype, dimensions, packed = kind
    return types.Array(numba.from_dtype(dtype), dimensions, "C" if packed else "A")


def _unpacker(wanted: list[Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        words = (builder.load(cgutils.gep(builder, given[0], i)) for i in count())

        def value(type_: Any) -> Any:
            if not isinstance(type_, types.Array):
                return builder.bitcast(next(words), context.get_value_type(type_))
            array = context.make_array(type_)(context, builder)
            data = builder.inttoptr(next(words), array.data.type)
            shape, strides = (list(islice(words, type_.ndim)) for _ in range(2))
            size = context.get_abi_sizeof(context.get_data_type(type_.dtype))
            populate_array(array, data, shape, strides, size, meminfo=None)
            return array._getvalue()

        return context.make_tuple(builder, signature.return_type, list(map(value, wanted)))

    return intrinsic(lambda _, words: (types.Tuple(wanted)(words), generate))
