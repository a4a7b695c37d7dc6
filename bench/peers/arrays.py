"""Times PyTorch on the survey rows of the operations on arrays. A token ends in its shape."""

import math
import sys
from collections.abc import Callable
from typing import Any

import timing

CALLS_IN_A_GRAPH = 100

Work = Callable[[], object]


def shape_of(token: str) -> list[int]:
    """[3, 500] for `sum_rows_f32_3x500`."""
    return [int(extent) for extent in token.rpartition("_")[2].split("x")]


def report_tokens(
    peer: str, prepare: Callable[[Any, str, Any], Work], small: int = 1 << 24
) -> None:
    """Times `prepare(torch, token, x)` for each argument, where x holds uniform floats.

    Up to `small` items the calls are replayed in a graph, as `bench::timing_for` has it.
    """
    for token in sys.argv[1:]:
        torch = timing.require("torch")
        torch.manual_seed(0)
        shape = shape_of(token)
        work = prepare(torch, token, torch.rand(shape, device="cuda"))
        events = timing.torch_events(torch)
        if math.prod(shape) <= small:
            work()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                for _ in range(CALLS_IN_A_GRAPH):
                    work()
            work = graph.replay
            events = events._replace(
                milliseconds=lambda start, stop: start.elapsed_time(stop) / CALLS_IN_A_GRAPH
            )
        timing.report(token, peer, work, events)
