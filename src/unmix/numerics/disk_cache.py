"""The disk cache of machine code. Whatever goes wrong with it costs a compilation, never the answer.

Numba's own cache misses an edit to a callee in another file. It also lists a function's entries in one
index, so two machines that write at once can leave the code of one under the key of the other. Here
each entry is one file with a checksum, named for everything that its code depends on.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import uuid
from pathlib import Path
from typing import Any

import numba

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (unmix[\w.]*) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def keep_on_disk(dispatcher: Any, function: Any) -> None:
    """Make Numba's `dispatcher` or callback of one of unmix's own functions use the cache."""
    if not function.__module__.startswith("unmix."):
        return
    function.__qualname__ += "_" + _source_digest(function.__module__)
    # RuntimeError means that no folder may be written to. The others mean that Numba has changed.
    with contextlib.suppress(RuntimeError, ImportError, AttributeError, TypeError):
        dispatcher._cache = _Cache(function)


@functools.cache
def _source_digest(module: str) -> str:
    """Covers a module and every unmix module that it imports, directly or not."""
    path = _SOURCE_ROOT / (module.replace(".", "/") + ".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = "".join(_source_digest(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()[:12]


class _Cache:
    """Numba chooses the folder, makes the keys and converts the code. `_Files` stores it."""

    def __init__(self, function: Any) -> None:
        from numba.core.caching import FunctionCache

        self._cache = FunctionCache(function)
        self.cache_path = self._cache.cache_path
        self._cache._cache_file = _Files(Path(self.cache_path), function)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return self._cache.load_overload(*arguments)
        except Exception:  # the entry is missing or unreadable
            return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            self._cache.save_overload(*arguments)
        except Exception:
            _say_once("unmix: the compiled code could not be kept. NUMBA_CACHE_DIR names a folder for it.")


class _Files:
    """One function's entries. Numba's key holds the argument types, the processor and its features."""

    def __init__(self, folder: Path, function: Any) -> None:
        self._folder, self._function = folder, function

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(pickled).digest() != checksum:
            return None
        own_key, code = pickle.loads(pickled)
        return code if own_key == key else None

    def save(self, key: Any, code: Any) -> None:
        from numba.core.serialize import dumps

        pickled = dumps((key, code))
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            draft.write_bytes(hashlib.sha256(pickled).digest() + pickled)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        function = self._function
        source = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        compiler = sys.version, numba.__version__, bool(numba.config.BOUNDSCHECK)
        digest = hashlib.sha256(repr((source, compiler, key)).encode()).hexdigest()[:24]
        return self._folder / f"{function.__name__}-{digest}.nbc"


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)
