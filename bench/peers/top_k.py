"""PyTorch's times for the cases and the survey of bench/top_k.cu."""

import sys
from typing import Any

import arrays
import timing


def prepare(torch: Any, token: str, x: Any) -> arrays.Work:
    k = int(token.split("_")[1])
    return lambda: torch.topk(x, k)


def main() -> None:
    if sys.argv[1:]:
        arrays.report_tokens("PyTorch topk", prepare)
        return
    torch = timing.require("torch")
    events = timing.torch_events(torch)
    torch.manual_seed(0)

    array = torch.rand(1 << 26, device="cuda")
    timing.report("top_k_64m", "PyTorch topk", lambda: torch.topk(array, 100), events)

    rows = torch.rand(256, 131072, device="cuda")
    timing.report("top_k_rows", "PyTorch topk", lambda: torch.topk(rows, 50), events)


if __name__ == "__main__":
    main()
