"""PyTorch's times for the scans along an axis in the survey of bench/scan.cu."""

from typing import Any

import arrays


def prepare(torch: Any, token: str, x: Any) -> arrays.Work:
    axis = 1 if "_rows_" in token else 0
    sums = torch.empty_like(x)
    return lambda: torch.cumsum(x, axis, out=sums)


if __name__ == "__main__":
    arrays.report_tokens("PyTorch cumsum", prepare)
