"""`unmix.by_group`: one fit for each group of rows."""

import functools
import hashlib
import inspect
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

import unmix
from unmix.api.chunked import by_name
from unmix.api.options import PER_ROW
from unmix.data.units import in_one_unit, plain_predictors
from unmix.files.atomic import PathLike
from unmix.numerics.arrays import evenly
from unmix.numerics.errors import RowError
from unmix.parallel.journal import Journal
from unmix.parallel.results import GroupResults, check_table_path
from unmix.parallel.splitting import divisible, split_by, taken
from unmix.parallel.workers import as_finished, cluster, connected, may_start_processes, processes
from unmix.samplers.driver import Run, many_runs, usable_cores

Arguments = dict[str, Any]
Outcome = dict[str, Any] | BaseException

_WORTH_PROCESSES = 3.0  # seconds of work left, against the time that processes take to start
_MOST_KEPT = 60
_REPORT_SECONDS = 10.0
_MANY_GROUPS, _TRIED_FIRST = 1000, 200


def by_group(
    function: Callable[..., Any],
    x: Any,
    by: Any,
    *,
    out: PathLike | None = None,
    keep: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: bool = True,
    **options: Any,
) -> GroupResults:
    """Call `unmix.fit`, `estimate` or `density` on each group's rows. A group that fails loses no other.

    Parameters
    ----------
    function
        The entry point to call, such as `unmix.fit`.
    x
        All the rows.
    **options
        Those of `function`. Every group gets the same `seed`, so `function` on one group's rows gives that
        group's result in full.
    by
        Each row's label, or a frame or dict of several columns of labels. At most 100,000 groups.
    out
        A .csv or .parquet file for the table. With it, an interrupted run resumes when called again.
    keep
        Whether to keep each group's whole result, to `plot` them. At most 60 groups, and none resumes.
    scheduler
        The address of a Dask cluster. By default an active Dask client is used, or else processes.
    threads
        The cores to use in all; on a cluster, for each group.
    progress
        Whether a long run reports on standard error.

    Returns
    -------
    GroupResults
        A mapping from each label to its result's `to_dict()`, with a `table` and any `failures`.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal([0, 6] * 100)
    >>> groups = unmix.by_group(unmix.estimate, x, ["north"] * 100 + ["south"] * 100)
    >>> groups["north"]["k"]
    2
    """
    if not callable(function):
        raise ValueError("by_group takes unmix.fit, estimate or density first, then the data and labels.")
    first = next(iter(inspect.signature(function).parameters))
    arguments = in_one_unit(by_name(function, x, **options), first) | {
        "threads": threads,
        "progress": progress,
    }
    for name in {"given", "weights_given"} & arguments.keys():
        arguments[name] = plain_predictors(arguments[name], name)[0]
    with connected(scheduler):
        return fit_groups(function, arguments, by, out, keep=keep)


def fit_groups(
    function: Callable[..., Any],
    arguments: Arguments,
    by: Any,
    out: PathLike | None,
    faults: Mapping[int, str] | None = None,
    error_at: Callable[[int, str], ValueError] = RowError,
    keep: bool = False,
) -> GroupResults:
    """`faults` has the rows that could not be read, and `error_at` words the error for a row."""
    journal = Journal(None if out is None else Path(f"{check_table_path(out)}.resume"))
    split = split_by(by)
    if keep and len(split.rows) > _MOST_KEPT:
        raise ValueError(
            f"At most {_MOST_KEPT} groups can be kept or drawn, and there are {len(split.rows):,}."
        )
    shared = dict(arguments)
    threads, progress, seed = shared.pop("threads", None), shared.pop("progress", True), shared.get("seed")
    if seed is None and function is unmix.estimate:
        seed = 0  # as it does itself
    shared["seed"] = seed = Run(seed=journal.seed if seed is None else seed, threads=threads).seed or 0
    first = next(iter(inspect.signature(function).parameters))
    per_row = [name for name in (first, *PER_ROW) if name in shared]
    columns = {name: divisible(shared.pop(name), name, split.total) for name in per_row}
    call = cloudpickle.dumps((unmix.__version__, function, sorted(shared.items())))

    outcomes: dict[int, Outcome] = {}
    digests: dict[int, str] = {}
    kept: dict[int, Any] = {}

    def own(group: int) -> Arguments:
        return {name: taken(column, split.rows[group]) for name, column in columns.items()}

    for group, rows in enumerate(split.rows):
        digests[group] = hashlib.sha256(call + cloudpickle.dumps(own(group))).hexdigest() if out else ""
        if faults and (bad := [at for at, row in enumerate(rows.tolist()) if row in faults]):
            outcomes[group] = RowError(bad[0], faults[rows[bad[0]]])
        elif digests[group] in journal.results and not keep:
            outcomes[group] = journal.results[digests[group]]
    resumed = sum(isinstance(outcome, dict) for outcome in outcomes.values())
    if resumed and progress:
        print(f"unmix: resuming; {resumed:,} of {len(split.rows):,} groups were done.", file=sys.stderr)

    job_on = functools.partial(_job, function, shared, keep)
    left = [group for group in range(len(split.rows)) if group not in outcomes]
    if len(left) == len(split.rows) > _MANY_GROUPS:
        largest = max(left, key=lambda group: len(split.rows[group]))
        _refuse_if_all_alike(job_on(1), map(own, [*evenly(len(left), _TRIED_FIRST).tolist(), largest]))
    due = time.monotonic() + _REPORT_SECONDS
    for group, outcome in _spread(job_on, ((group, own(group)) for group in left), len(left), threads):
        outcomes[group] = outcome
        if isinstance(outcome, dict):
            kept |= {group: outcome.pop("whole")} if keep else {}
            journal.add(digests[group], outcome, seed)
        if progress and time.monotonic() > due:
            print(f"unmix: {len(outcomes):,} of {len(split.rows):,} groups done", file=sys.stderr, flush=True)
            due = time.monotonic() + _REPORT_SECONDS

    unlabelled = split.total - sum(map(len, split.rows))
    worded = [_worded(outcomes[group], rows, error_at) for group, rows in enumerate(split.rows)]
    results = GroupResults(split.labels, worded, seed, unlabelled, kept)
    if len(results.failures) == len(results):
        raise ValueError(f"No group could be fitted. {results.failure_lines()[0]}")
    if out is not None:
        results.save(out)
    journal.remove()
    return results


def _job(
    function: Callable[..., Any], shared: Arguments, keep: bool, threads: int
) -> Callable[[Arguments], Outcome]:
    parameters = inspect.signature(function).parameters
    quiet = {name: value for name, value in (("threads", threads), ("progress", False)) if name in parameters}
    return functools.partial(_attempt, function, shared | quiet, keep)


def _worded(outcome: Outcome, rows: Any, error_at: Callable[[int, str], ValueError]) -> dict[str, Any]:
    """A group's result, or its error with any row counted among all the `rows`."""
    if isinstance(outcome, RowError):
        outcome = error_at(int(rows[outcome.row]), outcome.problem)
    return outcome if isinstance(outcome, dict) else {"error": _cause(outcome)}


def _refuse_if_all_alike(job: Callable[[Arguments], Outcome], sample: Iterator[Arguments]) -> None:
    """A bad option fails every group, mostly in the same words, and should not take a long run to show."""
    causes = []
    for outcome in map(job, sample):
        if isinstance(outcome, dict | RowError):
            return
        causes.append(str(outcome))
    if 2 * causes.count(causes[-1]) > len(causes):
        raise ValueError(
            f"No group could be fitted, of {_TRIED_FIRST} tried from first to last: {causes[-1]}"
        )


@many_runs()
def _attempt(function: Callable[..., Any], shared: Arguments, keep: bool, own: Arguments) -> Outcome:
    try:
        result = function(**shared, **own)
        return result.to_dict() | ({"whole": result} if keep else {})
    except RowError as error:
        return RowError(error.row, error.problem)  # without the traceback, which holds the group's data
    except Exception as error:
        return ValueError(_cause(error))


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def _spread(
    job_on: Callable[[int], Callable[[Arguments], Outcome]],
    groups: Iterator[tuple[int, Arguments]],
    count: int,
    threads: int | None,
) -> Iterator[tuple[int, Outcome]]:
    """Small fits hold the GIL for part of their time, so many of them need processes.

    The first groups are fitted here: that compiles the sampler once for all, and shows how long the rest
    would take.
    """
    if (workers := cluster()) is not None:
        yield from as_finished(workers, job_on(threads or 1), groups)
        return
    cores, started = threads or usable_cores(), 0.0
    for done, (group, own) in enumerate(groups):
        yield group, job_on(cores)(own)
        started, left = started or time.monotonic(), count - done - 1
        is_long = done and (time.monotonic() - started) / done * left > _WORTH_PROCESSES
        if is_long and min(cores, left) > 1 and may_start_processes():
            with processes(min(cores, left)) as workers:
                yield from as_finished(workers, job_on(max(1, cores // left)), groups)
