"""Keeps BLAS on one thread while chains run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

_LOCK = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit only the libraries that are not yet limited.

    A limit may hold for the whole process. Of two fits that overlap, the second would otherwise find the
    first one's limit, and put it back for good.
    """
    with _LOCK:
        blas = ThreadpoolController().select(user_api="blas")
        unlimited = [library["filepath"] for library in blas.info() if library["num_threads"] != 1]
        limit = blas.select(filepath=unlimited).limit(limits=1)
    with limit:
        yield
