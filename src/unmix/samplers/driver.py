"""Runs any sampler's chains on threads until they have converged, or have used up their work."""

import contextlib
import contextvars
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arguments import number, whole_number
from unmix.samplers.diagnostics import INTERRUPTED, RHAT_LIMIT, TIME_LIMIT, Diagnostics, diagnose
from unmix.samplers.progress import Progress

Block = dict[str, NDArray[Any]]
"""Named arrays whose first axis is the draw. Further axes may differ between blocks; NaN pads them."""

MEET = object()
"""A warm-up yields this to wait until every other chain has yielded it too, or has finished."""

CHAINS = 4
MAX_ESS = 1_000_000
_LEAST_DRAWS = 100  # in each chain, before its diagnostics mean anything
_LEAST_DRAWS_RETURNED = 10  # in each chain, of a run that is cut short
_TURN_SECONDS = 0.1  # how long a chain runs before another has a turn, and Ctrl-C is heeded
_WARM_UP_SHARE = 0.75  # of a time limit
_BURN_IN = 0.1  # of the draws
_AGREEING_DRAWS = 400  # about as many effective draws as a small R-hat takes
_PATIENT_GROWTH = 1.3  # of a round past the cap, so that little is run beyond the need
_GROWTH = (1.25, 4.0)  # the least and the most by which a round lengthens the run
_LEAST_ROUNDS = 2.5  # first rounds; a run that needs no more finishes, even if one round used up its work
_LEAST_ROOM = 1.1  # the growth that is worth another round
_MARGIN = 1.15  # by which a round aims past the estimated need

is_one_of_many = contextvars.ContextVar("is_one_of_many", default=False)


class Chain(Protocol):
    """One Markov chain. Only one thread uses it at a time."""

    @property
    def work(self) -> float:
        """Nominal CPU seconds spent so far. It is counted, never timed, so that a seed fixes the result."""

    def warm_up(self) -> Iterator[object]:
        """Leave the start and tune the moves, yielding often enough for Ctrl-C to be prompt.

        Under a time limit, `advance` may follow any yield.
        """

    def advance(self, draws: int, thin: int) -> Block:
        """Run `draws * thin` sweeps without holding the GIL, and return every `thin`-th state."""


@dataclass(frozen=True)
class Run:
    """The options that every sampler shares. Without a seed one is drawn, so that it can be reported."""

    ess: float = 1000
    seed: int | None = None
    effort: float = 1.0
    threads: int | None = None
    progress: bool = field(default=True, compare=False)
    time_limit: float | None = None
    started: float = field(default_factory=time.monotonic, compare=False)
    time_share: float = 1.0

    def __post_init__(self) -> None:
        number("ess", self.ess, least=1, most=MAX_ESS)
        number("effort", self.effort, above=0)
        if self.time_limit is not None:
            number("time_limit", self.time_limit, above=0)
        if self.threads is not None:
            whole_number("threads", self.threads, 1)
        seed = np.random.default_rng().integers(2**31) if self.seed is None else self.seed
        object.__setattr__(self, "seed", whole_number("seed", seed, 0))

    @property
    def settings(self) -> dict[str, Any]:
        """The options that bear on a result, which records them."""
        limit = {} if self.time_limit is None else {"time_limit": float(self.time_limit)}
        return {"ess": float(self.ess), "effort": float(self.effort), "seed": self.seed} | limit

    @property
    def work_scale(self) -> float:
        """The factor on every cap on work."""
        return self.effort * max(1.0, self.ess / 1000)

    def until(self, share: float) -> "Run":
        """This run, as one of several that must stop once that share of the time limit has passed."""
        return replace(self, time_share=share)

    @property
    def deadline(self) -> float:
        """On the clock of `time.monotonic`."""
        return self.started + (self.time_share and self.time_share * (self.time_limit or math.inf))


@contextlib.contextmanager
def many_runs() -> Iterator[None]:
    """Within this, Ctrl-C ends the whole job, where it would otherwise only cut the present run short."""
    token = is_one_of_many.set(True)
    try:
        yield
    finally:
        is_one_of_many.reset(token)


def run_chains(
    start: Callable[[int, np.random.Generator], Chain],
    watch: Sequence[str],
    run: Run,
    work_cap: float,
    patience: float = 1.0,
    most_need: float = math.inf,
) -> tuple[Block, Diagnostics]:
    """Sample until every quantity in `watch` has `run.ess` effective draws and a small R-hat.

    `start(index, generator)` makes a chain; even and odd indices should start far apart. A chain stops
    near `work_cap` nominal seconds, times `run.work_scale`.
    It may take `patience` times that, for as long as this looks likely to be enough and the run looks too
    short by a factor under `most_need`.
    Returns arrays of chains x draws x ..., and their diagnostics. After Ctrl-C, or at the time limit, those
    are of the draws so far.
    """
    streams = np.random.default_rng(run.seed).spawn(CHAINS)
    workers = [_Worker(start(index, stream)) for index, stream in enumerate(streams)]
    work_cap *= run.work_scale
    first = max(_LEAST_DRAWS, math.ceil(1.5 * run.ess / CHAINS))
    progress = Progress(run.progress, run.deadline, lambda: min(worker.sweeps for worker in workers))
    pool = ThreadPoolExecutor(min(CHAINS, run.threads or usable_cores()))

    def in_turns(deadline: float, step: Callable[..., bool], *args: int) -> bool:
        """Repeat `step` on every worker until it says that it is done. Returns whether that was in time."""
        pending = {pool.submit(_turn, deadline, step, worker, *args): worker for worker in workers}
        is_in_time = True
        while pending:
            for future in wait(pending, timeout=0.25, return_when=FIRST_COMPLETED).done:
                worker, is_done = pending.pop(future), future.result()
                if not is_done and time.monotonic() < deadline:
                    pending[pool.submit(_turn, deadline, step, worker, *args)] = worker
                elif not is_done:
                    is_in_time = False
            progress.show()
        return is_in_time

    stopped, warm_by = None, _WARM_UP_SHARE * run.deadline + (1 - _WARM_UP_SHARE) * time.monotonic()
    try:
        while not (stopped or all(worker.is_warm for worker in workers)):
            stopped = None if in_turns(warm_by, _Worker.warm_up) else TIME_LIMIT
        wanted, thin = first, 1
        progress.expect(wanted)
        while in_turns(run.deadline, _Worker.extend, wanted, thin):
            kept, diagnostics = _judge(workers, watch, run.ess)
            need, rounds = _need(diagnostics), wanted * thin / first
            room, furthest = (min(w.room(times * work_cap) for w in workers) for times in (1, patience))
            if need >= most_need or not _is_within_reach(diagnostics, furthest):
                furthest = room
            if rounds * need < _LEAST_ROUNDS:
                room = furthest = max(furthest, _LEAST_ROUNDS / rounds)
            progress.expect(wanted * thin * min(need, furthest), diagnostics)
            if diagnostics.converged or furthest < _LEAST_ROOM:
                return _stack(workers, kept), replace(diagnostics, stopped=stopped)
            growth = min(float(np.clip(need, *_GROWTH)), max(room, _PATIENT_GROWTH), furthest)
            wanted = math.ceil(wanted * growth)
            while wanted > 4 * first:
                wanted, thin = math.ceil(wanted / 2), thin * 2
        stopped = TIME_LIMIT
        in_turns(math.inf, _Worker.extend, _LEAST_DRAWS_RETURNED, thin)
    except KeyboardInterrupt:
        with contextlib.suppress(KeyboardInterrupt):  # `timeout` and other wrappers send the signal twice
            time.sleep(_TURN_SECONDS)
        pool.shutdown(cancel_futures=True)
        if is_one_of_many.get() or min(worker.held for worker in workers) < _LEAST_DRAWS_RETURNED:
            raise
        stopped = INTERRUPTED
    finally:
        pool.shutdown(cancel_futures=True)
        progress.close()
    _even_out(workers)
    kept, diagnostics = _judge(workers, watch, run.ess)
    if stopped == TIME_LIMIT and diagnostics.converged and workers[0].held >= first:
        stopped = None  # the limit came when the draws were already enough
    return _stack(workers, kept), replace(diagnostics, stopped=stopped)


def _turn(deadline: float, step: Callable[..., bool], *args: Any) -> bool:
    """Take steps for a short while, so that chains which share a thread keep level. Returns if it is done."""
    end = min(time.monotonic() + _TURN_SECONDS, deadline)
    while not step(*args):
        if time.monotonic() >= end:
            return False
    return True


def _even_out(workers: Sequence["_Worker"]) -> None:
    """Give the chains of a run that was cut short the same number of draws, equally far apart."""
    for worker in workers:
        worker.thin_to(max(each.thin for each in workers))
    held = min(worker.held for worker in workers)
    for worker in workers:
        worker.blocks, worker.held = [_join(worker.blocks, slice(held))], held


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _stack(workers: Sequence["_Worker"], kept: slice) -> Block:
    """Chains x draws x ... for each name."""
    joined = _join([block for worker in workers for block in worker.blocks])
    return {
        name: values.reshape(len(workers), -1, *values.shape[1:])[:, kept] for name, values in joined.items()
    }


def _judge(workers: Sequence["_Worker"], watch: Sequence[str], ess: float) -> tuple[slice, Diagnostics]:
    """The draws that are left after the burn-in, and their diagnostics.

    The burn-in is a fixed share, or lasts until every chain has arrived. The share is smaller for a large
    `ess`, since a start fades no slower because more draws are wanted.
    """
    traces = {name: np.stack([worker.trace(name) for worker in workers]) for name in watch}
    share = _BURN_IN * min(1.0, 1000 / ess)
    kept = slice(max(int(share * workers[0].held), *map(_arrival, traces.values())), None)
    return kept, diagnose({name: trace[:, kept] for name, trace in traces.items()}, ess)


def _arrival(trace: NDArray[Any]) -> int:
    """The draw by which every chain has entered the range of the run's second half.

    Ranks hide a few draws from far outside it, so R-hat would let a slow start through.
    """
    later = trace[:, trace.shape[1] // 2 :]
    return int(((trace >= later.min()) & (trace <= later.max())).argmax(axis=1).max())


def _is_within_reach(diagnostics: Diagnostics, room: float) -> bool:
    """A slow run's effective draws are poorly known, so the more room is left, the more it is forgiven.

    One long excursion can hide most of them, so early on it is enough that the chains overlap.
    """
    need = max(diagnostics.target_ess, _AGREEING_DRAWS) / diagnostics.ess
    return (need / 1.5) ** (1 / 1.3) < room or (room > 3 and diagnostics.rhat < 1.3)


def _need(diagnostics: Diagnostics) -> float:
    """The factor by which the run looks too short, with a little to spare."""
    return _MARGIN * max(diagnostics.shortfall, (diagnostics.rhat - 1) / (RHAT_LIMIT - 1))


def _join(blocks: Sequence[Block], chosen: slice = slice(None)) -> Block:
    """The `chosen` draws of the blocks laid end to end, each copied once."""
    ends = np.cumsum([0, *(len(next(iter(block.values()))) for block in blocks)])
    draws, joined = np.arange(ends[-1])[chosen], {}
    places = np.searchsorted(draws, ends)
    for name, first in blocks[0].items():
        widths = {block[name].shape[1:] for block in blocks}
        shape = (len(draws), *map(max, zip(*widths, strict=True)))
        joined[name] = np.empty(shape, first.dtype) if len(widths) == 1 else np.full(shape, np.nan)
        for block, start, low, high in zip(blocks, ends, places, places[1:], strict=False):
            if low < high:
                part = block[name][draws[low] - start :: chosen.step][: high - low]
                joined[name][(slice(low, high), *map(slice, part.shape[1:]))] = part
    return joined


class _Worker:
    """A chain and the evenly thinned draws that it has made."""

    def __init__(self, chain: Chain) -> None:
        self.blocks: list[Block] = []
        self.held = 0
        self.thin = 1
        self.sweeps = 0
        self.is_warm = False
        self._chain = chain
        self._warming = chain.warm_up()
        self._warm_work = 0.0

    def warm_up(self) -> bool:
        """One step. Returns whether the chain is warm, or must wait for the others."""
        try:
            return next(self._warming) is MEET
        except StopIteration:
            self.is_warm = True
            return True
        finally:
            self._warm_work = self._chain.work

    def extend(self, wanted: int, thin: int) -> bool:
        """One step towards holding `wanted` draws that are `thin` sweeps apart. Returns whether it does."""
        self.thin_to(thin)
        if self.held < wanted:
            sweep_work = (self._chain.work - self._warm_work) / self.sweeps if self.sweeps else math.inf
            draws = int(min(wanted - self.held, max(1, _TURN_SECONDS / max(sweep_work * thin, 1e-9))))
            self.blocks.append(self._chain.advance(draws, thin))
            self.held += draws
            self.sweeps += draws * thin
        return self.held >= wanted

    def thin_to(self, thin: int) -> None:
        if thin > self.thin:
            step = thin // self.thin
            chosen = slice((self.held - 1) % step, None, step)
            self.blocks = [_join(self.blocks, chosen)]
            self.held, self.thin = math.ceil(self.held / step), thin

    def room(self, work_cap: float) -> float:
        """The factor by which the run may still grow."""
        return (work_cap - self._warm_work) / max(self._chain.work - self._warm_work, 1e-9)

    def trace(self, name: str) -> NDArray[Any]:
        return np.concatenate([block[name] for block in self.blocks])
