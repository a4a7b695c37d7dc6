"""Times a Python peer as bench/support/bench.cpp times ours, and prints its row for record.py."""

import csv
import importlib
import importlib.util
import statistics
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

ROUNDS = 15
CALLS = 4


class Events(NamedTuple):
    """A package's CUDA events, on its current stream."""

    make: Callable[[], Any]
    milliseconds: Callable[[Any, Any], float]


def torch_events(torch: ModuleType) -> Events:
    return Events(lambda: torch.cuda.Event(enable_timing=True), torch.cuda.Event.elapsed_time)


def cupy_events(cupy: ModuleType) -> Events:
    return Events(cupy.cuda.Event, cupy.cuda.get_elapsed_time)


def require(name: str) -> ModuleType:
    """Imports a module. Without its package, the script ends quietly and its rows are dropped."""
    package = name.partition(".")[0]
    if importlib.util.find_spec(package) is None:
        print(f"the Python package {package} is not installed", file=sys.stderr)
        sys.exit(0)
    return importlib.import_module(name)


def lap(work: Callable[[], object], events: Events) -> float:
    """Microseconds per call. An untimed call goes first, to busy the GPU and fill the cache."""
    start, stop = events.make(), events.make()
    work()
    start.record()
    for _ in range(CALLS):
        work()
    stop.record()
    stop.synchronize()
    return 1e3 * events.milliseconds(start, stop) / CALLS


def report(case: str, peer: str, work: Callable[[], object], events: Events) -> None:
    """Prints `case,peer,peer_us`, with the median time of `work`."""
    median = statistics.median(lap(work, events) for _ in range(ROUNDS))
    csv.writer(sys.stdout, lineterminator="\n").writerow([case, peer, f"{median:.3f}"])
