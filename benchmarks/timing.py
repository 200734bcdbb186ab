"""Clocks that the benchmarks share."""

import gc
import time


def timed(function, *arguments, **options):
    """A call's result, and the CPU seconds of all its threads."""
    return timed_by(time.process_time, function, *arguments, **options)


def timed_by(clock, function, /, *arguments, **options):
    start = clock()
    result = function(*arguments, **options)
    return result, clock() - start


def freeze_imports():
    """Keep the garbage collector from charging a short job for a walk over every library's objects."""
    gc.collect()
    gc.freeze()
