"""Kernels' machine code: kept in files, and loaded into this process."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

_HERE = Path(__file__).parent
_BUILDER = [(_HERE / name).read_bytes() for name in ("__init__.py", "build.py", "cache.py")]


def address_of(function: Callable[..., Any], exact: bool, kinds: Any, source: bytes) -> int:
    recipe = repr((source, _BUILDER, kinds, _processor(), llvm.llvm_version_info))
    name = f"{function.__name__}_{hashlib.sha256(recipe.encode()).hexdigest()[:24]}"
    code = _read(name)
    if code is None:
        code = _compile(function, exact, kinds, name)
        _write(name, code)
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return int(_engine().get_function_address(name))


def _compile(function: Callable[..., Any], exact: bool, kinds: Any, name: str) -> bytes:
    from dlr.compiled.build import module_of

    module, machine = module_of(function, exact, kinds, name), _machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
    builder.getModulePassManager().run(module, builder)  # drops what the entry does not call
    needed = [f.name for f in module.functions if f.is_declaration and "llvm." not in f.name]
    if needed:  # a process without Numba would abort on them
        raise TypeError(f"the kernel {function.__name__} may raise, or it needs {needed}")
    return bytes(machine.emit_object(module))


def _folders() -> list[Path]:
    """As Numba chooses its own: the one named, the package's, or the user's."""
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(named, "dlr")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_HERE / "__pycache__", Path(home, "dlr")]


def _read(name: str) -> bytes | None:
    """A file begins with its checksum, since running a damaged one would end the process."""
    for folder in _folders():
        with suppress(OSError):
            content = (folder / f"{name}.o").read_bytes()
            if content[:32] == hashlib.sha256(content[32:]).digest():
                return content[32:]
    return None


def _write(name: str, code: bytes) -> None:
    """With no folder to write in, each process compiles for itself."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.o").write_bytes(hashlib.sha256(code).digest() + code)
            return


@cache
def _processor() -> tuple[str, str, str]:
    return (
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
    )


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
