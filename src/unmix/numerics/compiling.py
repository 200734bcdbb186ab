"""The decorators that compile unmix's loops with Numba.

Two things here reach past Numba's public interface: the disk cache, and the way that callees are linked.
Each is skipped by a Numba that lacks what it needs, and the code is then compiled in the ordinary way.

With `NUMBA_BOUNDSCHECK=1` every index into an array is checked, and that code is cached separately.
"""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numba
from numba.core import compiler, event

from unmix.numerics.disk_cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# Log densities need -inf and NaN to behave, so `ninf` and `nnan` stay off.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}


def _with_private_callees(library: Any, optimise: Callable[[], None]) -> None:
    """Make machine code call its own copies of its callees.

    Numba would call whichever copy the process met first. Copies are optimised apart and round
    differently, so the same seed would give other draws on a first run than from the cache.
    """
    for function in library._final_module.functions:
        if function.linkage == llvm.Linkage.linkonce_odr:
            function.linkage = llvm.Linkage.internal
    optimise()


def _left_to_callers(library: Any, optimise: Callable[[], None]) -> None:
    """Do not optimise code that only ever runs as a caller's copy.

    Numba would optimise and assemble it, with all its callees, again at every level of calls above it.
    """
    library._shared_module = library._final_module.clone()
    for shared, own in zip(library._shared_module.functions, library._final_module.functions, strict=True):
        if own.linkage in (llvm.Linkage.linkonce_odr, llvm.Linkage.external) and not own.is_declaration:
            shared.linkage, own.linkage = llvm.Linkage.linkonce_odr, llvm.Linkage.available_externally


def _kept_apart(library: Any, optimise: Callable[[], None]) -> None:
    """Keep a function out of its callers' bodies, since optimising takes far longer for one large body."""
    for function in library._final_module.functions:
        if function.linkage == llvm.Linkage.external and not function.is_declaration:
            function.add_function_attribute("noinline")
    _left_to_callers(library, optimise)


_LIBRARY_PARTS = ("_final_module", "_shared_module", "_get_module_for_linking", "_optimize_final_module")


def _pipeline(finish: Callable[[Any, Callable[[], None]], None]) -> type[compiler.Compiler]:
    """Numba's compiler, with `finish` in place of the last optimisation of a function's code library."""

    class Pipeline(compiler.Compiler):
        def define_pipelines(self) -> Any:
            with contextlib.suppress(AttributeError, TypeError):
                library = self.state.targetctx.codegen().create_library(self.state.func_id.func_qualname)
                library.enable_object_caching()
                if all(hasattr(library, part) for part in _LIBRARY_PARTS):
                    optimise = library._optimize_final_module
                    library._optimize_final_module = functools.partial(finish, library, optimise)
                    self.state.library = library
            return super().define_pipelines()

    return Pipeline


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Import its compiled callees as `from unmix.layer.module import name`, so that the cache sees them.
    """
    dispatcher = numba.njit(function, pipeline_class=_pipeline(_with_private_callees), **_OPTIONS)
    keep_on_disk(dispatcher, function)
    return dispatcher


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Without a Python wrapper or reference counts it compiles sooner and is cheaper to call.
    Python must not call it; `function.py_func` is the plain version.
    """
    return numba.njit(
        function, no_cpython_wrapper=True, _nrt=False, pipeline_class=_pipeline(_left_to_callers), **_OPTIONS
    )


def apart(function: Function) -> Function:
    """Like `inner`, but never inlined. It is for a long step, beside which a call costs nothing."""
    return numba.njit(
        function, no_cpython_wrapper=True, _nrt=False, pipeline_class=_pipeline(_kept_apart), **_OPTIONS
    )


def exact(function: Function) -> Function:
    """Like `inner`, but always inlined, and its arithmetic is never reordered."""
    options = _OPTIONS | {"fastmath": {"contract"}}
    return numba.njit(function, no_cpython_wrapper=True, _nrt=False, forceinline=True, **options)


def callback(function: Function, signature: Any) -> Any:
    """Compile a function to be called through its `address`, which spares its callers a recompile."""
    options = {"_nrt": False} | {name: _OPTIONS[name] for name in ("error_model", "fastmath")}
    pipeline = _pipeline(_with_private_callees)
    try:  # `numba.cfunc` compiles at once, before it could be given the cache
        from numba.core.ccallback import CFunc

        types = signature.args, signature.return_type
        entry = CFunc(function, types, locals={}, options=options, pipeline_class=pipeline)
    except (ImportError, TypeError):
        return numba.cfunc(signature, pipeline_class=pipeline, **options)(function)
    keep_on_disk(entry, function)
    entry.compile()
    return entry


class _Notice(event.Listener):
    """Says once that the wait is for compiling, and pauses the garbage collector, which would slow it."""

    said = False
    paused_for: Any = None

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if not (dispatcher.py_func.__module__ or "").startswith("unmix."):  # generated code has no module
            return
        if not self.said:
            self.said = True
            print("unmix: compiling for this machine; later runs start at once.", file=sys.stderr)
        if gc.isenabled():
            self.paused_for = dispatcher
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Notice())
