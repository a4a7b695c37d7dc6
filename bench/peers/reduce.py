"""PyTorch's times for the sums along an axis in the survey of bench/reduce.cu."""

from typing import Any

import arrays


def prepare(torch: Any, token: str, x: Any) -> arrays.Work:
    axis = 1 if "_rows_" in token else 0
    sums = torch.sum(x, axis)
    return lambda: torch.sum(x, axis, out=sums)


if __name__ == "__main__":
    arrays.report_tokens("PyTorch sum", prepare)
