"""Keeps BLAS on one thread while chains run. Its number of threads is shared by the whole process."""

import threading
from typing import Any

from threadpoolctl import threadpool_limits


class _OneThread:
    """A context that several threads may be in. The first sets the limit, and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limits = threadpool_limits(1, "blas")
            self._users += 1

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limits.restore_original_limits()


one_blas_thread = _OneThread()
