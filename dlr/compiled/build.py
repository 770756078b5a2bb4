"""From a kernel to a C function that needs nothing of Numba to run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count, islice
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

# No exceptions from arithmetic, no heap, and none of Numba's own ways in.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


@cache
def jitted(function: Callable[..., Any], exact: bool) -> Any:
    """`reassoc` lets sums vectorise; unlike full fastmath it keeps NaN tests."""
    fastmath = {"contract"} if exact else {"contract", "reassoc"}
    return numba.njit(fastmath=fastmath, forceinline=exact, **_OPTIONS)(function)


@contextmanager
def _usual_settings() -> Iterator[None]:
    """Users set these to debug their own code. With either, no kernel could be built."""
    usual = {"DISABLE_JIT": False, "BOUNDSCHECK": None}
    theirs = {name: getattr(numba.config, name) for name in usual}
    vars(numba.config).update(usual)
    try:
        yield
    finally:
        vars(numba.config).update(theirs)


@_usual_settings()
def module_of(function: Callable[..., Any], exact: bool, kinds: Any, name: str) -> Any:
    """An LLVM module whose only public function is `name`."""
    kernel, signature = jitted(function, exact), tuple(map(_type_of, kinds))
    kernel.compile(signature)
    module = llvm.parse_assembly(kernel.inspect_llvm(signature))
    module.link_in(llvm.parse_assembly(str(_entry(kernel.overloads[signature], name))))
    for value in (*module.functions, *module.global_variables):
        if value.name != name and not value.is_declaration:
            value.linkage = "internal"
    return module


def _type_of(kind: Any) -> Any:
    if isinstance(kind, str):
        return getattr(types, kind)
    dtype, dimensions, packed = kind
    return types.Array(numba.from_dtype(dtype), dimensions, "C" if packed else "A")


def _entry(compiled: Any, name: str) -> ir.Module:
    """double name(int64 *words), which calls an undefined function if the kernel raises."""
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(name)
    shape = ir.FunctionType(ir.DoubleType(), [ir.IntType(64).as_pointer()])
    entry, raises = (ir.Function(module, shape, each) for each in (name, "raise"))
    builder = ir.IRBuilder(entry.append_basic_block())
    words = (builder.load(cgutils.gep(builder, entry.args[0], i)) for i in count())
    arguments = [_unpacked(context, builder, type_, words) for type_ in signature.args]
    kernel = context.declare_function(module, compiled.fndesc)
    status, result = context.call_conv.call_function(
        builder, kernel, signature.return_type, signature.args, arguments
    )
    with builder.if_then(status.is_error):
        builder.call(raises, entry.args)
    builder.ret(result if signature.return_type == types.float64 else ir.DoubleType()(0))
    return module


def _unpacked(context: Any, builder: Any, type_: Any, words: Iterator[Any]) -> Any:
    """An array's words are its address, shape and strides."""
    if not isinstance(type_, types.Array):
        return builder.bitcast(next(words), context.get_value_type(type_))
    array = context.make_array(type_)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape, strides = (list(islice(words, type_.ndim)) for _ in range(2))
    size = context.get_abi_sizeof(context.get_data_type(type_.dtype))
    return populate_array(array, data, shape, strides, size, meminfo=None)._getvalue()
