"""Runs any sampler's chains on threads until they have converged, or have used up their work."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from unmix.numerics.arguments import number, whole_number
from unmix.samplers.diagnostics import RHAT_LIMIT, Diagnostics, diagnose
from unmix.samplers.progress import Progress

Block = dict[str, NDArray[Any]]
"""Named arrays whose first axis is the draw. Further axes may differ between blocks; NaN pads them."""

MEET = object()
"""A warm-up yields this to wait until every other chain has yielded it too, or has finished."""

CHAINS = 4
MAX_ESS = 1_000_000
_LEAST_DRAWS = 100  # in each chain, before its diagnostics mean anything
_SLICE_SECONDS = 0.1  # how long a chain runs before it looks for Ctrl-C
_AGREEING_DRAWS = 400  # about as many effective draws as a small R-hat takes
_PATIENT_GROWTH = 1.3  # of a round past the cap, so that little is run beyond the need


class Chain(Protocol):
    """One Markov chain. Only one thread uses it at a time."""

    @property
    def work(self) -> float:
        """Nominal CPU seconds spent so far. It is counted, never timed, so that a seed fixes the result."""

    def warm_up(self) -> Iterator[object]:
        """Leave the start and tune the moves, yielding often enough for Ctrl-C to be prompt."""

    def advance(self, draws: int, thin: int) -> Block:
        """Run `draws * thin` sweeps without holding the GIL, and return every `thin`-th state."""


AnyChain = TypeVar("AnyChain", bound=Chain)


@dataclass(frozen=True)
class Run:
    """The options that every sampler shares. Without a seed one is drawn, so that it can be reported."""

    ess: float = 1000
    seed: int | None = None
    effort: float = 1.0
    threads: int | None = None
    progress: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        number("ess", self.ess, least=1, most=MAX_ESS)
        number("effort", self.effort, above=0)
        if self.threads is not None:
            whole_number("threads", self.threads, 1)
        seed = np.random.default_rng().integers(2**31) if self.seed is None else self.seed
        object.__setattr__(self, "seed", whole_number("seed", seed, 0))

    @property
    def settings(self) -> dict[str, Any]:
        """The options that bear on a result, which records them."""
        return {"ess": float(self.ess), "effort": float(self.effort), "seed": self.seed}


def run_chains(
    start: Callable[[int, np.random.Generator], AnyChain],
    watch: Sequence[str],
    run: Run,
    work_cap: float,
    confer: Callable[[Sequence[AnyChain], Callable[[], Block], Diagnostics], None] | None = None,
    patience: float = 1.0,
) -> tuple[Block, Diagnostics]:
    """Sample until every quantity in `watch` has `run.ess` effective draws and a small R-hat.

    `start(index, generator)` makes a chain; even and odd indices should start far apart. A chain stops
    near `work_cap` nominal seconds, which is scaled up by `run.effort` and by an `ess` above 1,000.
    It may take `patience` times that for as long as this looks likely to be enough.
    Between rounds, while all chains rest, `confer` may tune their moves. It gets them, a function that
    gives the draws so far, and their diagnostics. Rounds lengthen geometrically, so tuning dies away.
    Returns arrays of chains x draws x ..., and their diagnostics.
    """
    streams = np.random.default_rng(run.seed).spawn(CHAINS)
    halt = threading.Event()
    chains = [start(index, stream) for index, stream in enumerate(streams)]
    workers = [_Worker(chain, halt) for chain in chains]
    work_cap *= run.effort * max(1.0, run.ess / 1000)
    first = max(_LEAST_DRAWS, math.ceil(1.5 * run.ess / CHAINS))
    progress = Progress(run.progress)
    with ThreadPoolExecutor(min(CHAINS, run.threads or usable_cores())) as pool:

        def everywhere(job: Callable[..., None], *args: int) -> None:
            pending = {pool.submit(job, worker, *args) for worker in workers}
            while pending:
                done, pending = wait(pending, timeout=0.25, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
                progress.show()

        try:
            while not all(worker.is_warm for worker in workers):
                everywhere(_Worker.warm_up)
            wanted, thin = first, 1
            while True:
                everywhere(_Worker.extend, wanted, thin)
                discard, diagnostics = _judge(workers, watch, run.ess)
                progress.latest = diagnostics
                room = min(worker.room(work_cap) for worker in workers)
                furthest = min(worker.room(patience * work_cap) for worker in workers)
                if _is_within_reach(diagnostics, furthest):
                    room = max(room, min(furthest, _PATIENT_GROWTH))
                if diagnostics.converged or room < 1.1:
                    return _stack(workers, slice(discard, None)), diagnostics
                if confer:
                    confer(chains, lambda: _stack(workers), diagnostics)
                wanted = math.ceil(wanted * min(_growth(diagnostics), room))
                while wanted > 4 * first:
                    wanted, thin = math.ceil(wanted / 2), thin * 2
        finally:
            halt.set()
            progress.close()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _stack(workers: Sequence["_Worker"], kept: slice = slice(None)) -> Block:
    """Chains x draws x ... for each name."""
    joined = _join([block for worker in workers for block in worker.blocks])
    return {
        name: values.reshape(len(workers), -1, *values.shape[1:])[:, kept] for name, values in joined.items()
    }


def _judge(workers: Sequence["_Worker"], watch: Sequence[str], ess: float) -> tuple[int, Diagnostics]:
    """How many leading draws to leave out, and the diagnostics of the rest."""
    traces = {name: np.stack([worker.trace(name) for worker in workers]) for name in watch}
    arrival = max(map(_arrival, traces.values()))
    tried = []
    # The leading shares to try leaving out. A start fades no slower because more draws are wanted.
    for share in (0.1 * min(1.0, 1000 / ess), 0.25, 0.5):
        discard = max(int(share * workers[0].held), arrival)
        diagnostics = diagnose({name: trace[:, discard:] for name, trace in traces.items()}, ess)
        tried.append((discard, diagnostics))
        if diagnostics.rhat < RHAT_LIMIT or workers[0].thin == 1:
            break
    return max(tried, key=lambda pair: (pair[1].converged, pair[1].ess))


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


def _growth(diagnostics: Diagnostics) -> float:
    """The factor by which to lengthen the run: a little past the estimated need."""
    need = max(diagnostics.target_ess / diagnostics.ess, (diagnostics.rhat - 1) / (RHAT_LIMIT - 1))
    return min(max(1.15 * need, 1.25), 4.0)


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
                part = block[name][draws[low] - start :: chosen.step]
                joined[name][(slice(low, high), *map(slice, part.shape[1:]))] = part
    return joined


class _Worker:
    """A chain and the evenly thinned draws that it has made."""

    def __init__(self, chain: Chain, halt: threading.Event) -> None:
        self.held = 0
        self.thin = 1
        self.is_warm = False
        self._chain = chain
        self._warming = chain.warm_up()
        self._halt = halt
        self.blocks: list[Block] = []
        self._warm_work = 0.0
        self._sweeps = 0

    def warm_up(self) -> None:
        for signal in self._warming:
            if signal is MEET or self._halt.is_set():
                return
        self._warm_work, self.is_warm = self._chain.work, True

    def extend(self, wanted: int, thin: int) -> None:
        """Hold `wanted` draws that are `thin` sweeps apart."""
        if thin > self.thin:
            step = thin // self.thin
            chosen = slice((self.held - 1) % step, None, step)
            self.blocks = [_join(self.blocks, chosen)]
            self.held, self.thin = math.ceil(self.held / step), thin
        while self.held < wanted and not self._halt.is_set():
            sweep_work = (self._chain.work - self._warm_work) / self._sweeps if self._sweeps else math.inf
            draws = int(min(wanted - self.held, max(1, _SLICE_SECONDS / max(sweep_work * thin, 1e-9))))
            self.blocks.append(self._chain.advance(draws, thin))
            self.held += draws
            self._sweeps += draws * thin

    def room(self, work_cap: float) -> float:
        """The factor by which the run may still grow."""
        return (work_cap - self._warm_work) / max(self._chain.work - self._warm_work, 1e-9)

    def trace(self, name: str) -> NDArray[Any]:
        return np.concatenate([block[name] for block in self.blocks])
