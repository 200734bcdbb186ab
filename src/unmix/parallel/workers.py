"""Where jobs run. Threads, processes and a Dask cluster are all a `concurrent.futures.Executor`."""

import collections
import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from typing import Any, NamedTuple

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2


class Workers(NamedTuple):
    """`executor` gives one that works, even after a process has died. `size` says how many jobs it runs."""

    executor: Callable[[], Executor]
    size: Callable[[], int]


@contextlib.contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """Make the cluster at this address the active one, if there is an address."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("A scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). Check the address, or leave it out to "
            "use this machine."
        ) from None
    with client:
        yield


def cluster() -> Workers | None:
    """The workers of the active Dask client, if there is one and this is not itself one of its tasks."""
    if "distributed" not in sys.modules or _is_dask_task():
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    executor = client.get_executor(pure=False)
    if not client.nthreads():
        print("unmix: the cluster has no workers yet; waiting for one.", file=sys.stderr)
    return Workers(lambda: executor, lambda: max(1, sum(client.nthreads().values())))


def _is_dask_task() -> bool:
    """A task that waited for others of its cluster could leave them no thread to run on."""
    workers = sys.modules.get("distributed.worker")
    return workers is not None and hasattr(workers.thread_state, "execution_state")


def may_start_processes() -> bool:
    """Not within another pool's worker: that pool has the cores, and its daemons may have no children."""
    return not (multiprocessing.current_process().daemon or _is_dask_task())


@contextlib.contextmanager
def processes(count: int) -> Iterator[Workers]:
    """Processes on this machine. Unlike the standard library's, they do not run the user's script again."""
    from loky import ProcessPoolExecutor

    def start() -> Any:
        return ProcessPoolExecutor(count, env=_ONE_THREAD, initializer=_follow, initargs=(os.getpid(),))

    pools = [start()]

    def executor() -> Executor:
        try:
            pools[0].submit(int)
        except BrokenExecutor:
            pools[0] = start()
        return pools[0]

    try:
        yield Workers(executor, lambda: count)
    finally:
        pools[0].shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end when it does, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def in_order(workers: Workers, job: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map`, with only a few results in memory at a time."""
    executor, ahead = workers.executor(), workers.size() + 1
    pending: collections.deque[Future[Any]] = collections.deque()
    try:
        for item in items:
            pending.append(executor.submit(job, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def as_finished(
    workers: Workers, job: Callable[[Any], Any], items: Iterable[tuple[int, Any]]
) -> Iterator[tuple[int, Any]]:
    """(number, result) for each (number, item). The result is an exception if the job kills its worker.

    A dying process takes its neighbours' jobs with it, so each job that was lost is run again, alone.
    """
    waiting = iter(items)
    running: dict[Future[Any], tuple[int, Any]] = {}
    lost: list[tuple[int, Any]] = []
    executor, ahead, recount = workers.executor(), 2 * workers.size(), 0.0
    try:
        while True:
            while not lost and len(running) < ahead and (entry := next(waiting, None)):
                try:
                    running[executor.submit(job, entry[1])] = entry
                except BrokenExecutor:
                    lost.append(entry)
            if not (running or lost):
                return
            done = wait(running, _RECOUNT_SECONDS, FIRST_COMPLETED).done
            if time.monotonic() > recount:  # a cluster may grow
                ahead, recount = 2 * workers.size(), time.monotonic() + _RECOUNT_SECONDS
            for future in done:
                entry = running.pop(future)
                if _failure(future) is None:
                    yield entry[0], future.result()
                else:
                    lost.append(entry)
            while lost and not running:
                number, item = lost.pop()
                future = workers.executor().submit(job, item)
                yield number, _failure(future) or future.result()
                executor = workers.executor()
    finally:
        for future in running:
            future.cancel()


def _failure(future: Future[Any]) -> BaseException | None:
    try:
        return future.exception()
    except CancelledError:
        raise ConnectionError("The connection to the cluster was lost.") from None
