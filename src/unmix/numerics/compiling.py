"""Numba decorators, with a disk cache that follows edits across files.

Numba keys a cached function on its own file alone, so a change to a callee elsewhere would leave
stale machine code. Here the cache entry's name carries a digest of the function's module and of
every unmix module that it imports, directly or not.
"""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
from numba.core import codegen, compiler, event

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (unmix[\w.]*) import", re.MULTILINE)

# Log densities need -inf and NaN to behave, so `ninf` and `nnan` stay off.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}


@functools.cache
def _digest(module: str) -> str:
    path = _SOURCE_ROOT / (module.replace(".", "/") + ".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = "".join(_digest(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()[:12]


def _cached(function: Function, compile_with: Callable[..., Any]) -> Any:
    if not function.__module__.startswith("unmix."):
        return compile_with(cache=False)(function)
    function.__qualname__ += "_" + _digest(function.__module__)
    try:
        return compile_with(cache=True)(function)
    except RuntimeError:  # Numba found no folder that it may write to
        return compile_with(cache=False)(function)


class _PrivateCallees(codegen.JITCodeLibrary):
    """Machine code that calls its own copies of its callees.

    Numba would call whichever copy the process met first. Copies are optimised apart and round
    differently, so the same seed would give other draws on a first run than from the cache.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()


class _LeftToCallers(codegen.JITCodeLibrary):
    """Code that only ever runs as a caller's copy.

    Numba would optimise and assemble it, with all its callees, again at every level of calls above it.
    """

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for shared, own in zip(self._shared_module.functions, self._final_module.functions, strict=True):
            if own.linkage == llvm.Linkage.linkonce_odr:
                own.linkage = llvm.Linkage.available_externally
            elif own.linkage == llvm.Linkage.external and not own.is_declaration:
                shared.linkage = llvm.Linkage.linkonce_odr


def _pipeline(library: type[codegen.JITCodeLibrary]) -> type[compiler.Compiler]:
    class Pipeline(compiler.Compiler):
        def define_pipelines(self) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
            self.state.library.enable_object_caching()
            return super().define_pipelines()

    return Pipeline


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Import its compiled callees as `from unmix.layer.module import name`, so that the cache sees them.
    """
    return _cached(
        function, functools.partial(numba.njit, pipeline_class=_pipeline(_PrivateCallees), **_OPTIONS)
    )


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Without a Python wrapper or reference counts it compiles sooner and is cheaper to call.
    Python must not call it; `function.py_func` is the plain version.
    """
    return numba.njit(
        function, no_cpython_wrapper=True, _nrt=False, pipeline_class=_pipeline(_LeftToCallers), **_OPTIONS
    )


def exact(function: Function) -> Function:
    """Like `inner`, but always inlined, and its arithmetic is never reordered."""
    options = _OPTIONS | {"fastmath": {"contract"}}
    return numba.njit(function, no_cpython_wrapper=True, _nrt=False, forceinline=True, **options)


def callback(function: Function, signature: Any) -> Any:
    """Compile a function to be called through its `address`, which spares its callers a recompile."""
    options = {name: _OPTIONS[name] for name in ("error_model", "fastmath")}
    options["pipeline_class"] = _pipeline(_PrivateCallees)
    return _cached(function, functools.partial(numba.cfunc, signature, _nrt=False, **options))


class _Notice(event.Listener):
    """Says once that the wait is for compiling."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("unmix."):
            self.said = True
            print("unmix: compiling for this machine; later runs start at once.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
