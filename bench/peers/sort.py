"""PyTorch's times for the sorts of rows in the survey of bench/sort.cu."""

from typing import Any

import arrays


def prepare(torch: Any, _token: str, x: Any) -> arrays.Work:
    return lambda: torch.sort(x, stable=True)


if __name__ == "__main__":
    arrays.report_tokens("PyTorch sort", prepare, small=1 << 22)
