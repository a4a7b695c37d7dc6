"""Times several cases of a peer, so that one which fails costs only its own row."""

import csv
import statistics
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple

import timing

Work = Callable[[], object]

GRAPH_CALLS = 100

torch = timing.require("torch")


class Case(NamedTuple):
    peer: str
    work: Work
    short: bool = False  # then it is replayed from a graph, to leave out Python's own time


def replay_us(work: Work) -> float:
    """Microseconds per call, as by timing::graph."""
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        for _ in range(GRAPH_CALLS):
            work()

    def lap() -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        return float(1e3 * start.elapsed_time(stop) / GRAPH_CALLS)

    return statistics.median(lap() for _ in range(timing.ROUNDS))


def report_each(recorded: dict[str, Callable[[], Case]], surveyed: Callable[[str], Case]) -> None:
    """Arguments name recorded cases or rows of the survey. With none, times the recorded cases."""
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    for name in sys.argv[1:] or recorded:
        try:
            peer, work, short = recorded[name]() if name in recorded else surveyed(name)
            if short:
                row = [name, peer, f"{replay_us(work):.3f}"]
                csv.writer(sys.stdout, lineterminator="\n").writerow(row)
            else:
                timing.report(name, peer, work, timing.torch_events(torch))
        except Exception:
            print(f"the peer failed on {name}:\n{traceback.format_exc(-3)}", file=sys.stderr)
        sys.stdout.flush()


TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
