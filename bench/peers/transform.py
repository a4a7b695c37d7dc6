"""PyTorch's times for the broadcast rows in the survey of bench/transform.cu."""

from typing import Any

import arrays


def prepare(torch: Any, _token: str, x: Any) -> arrays.Work:
    bias = torch.rand(x.shape[1], device="cuda")
    y = torch.empty_like(x)
    return lambda: torch.add(x, bias, out=y)


if __name__ == "__main__":
    arrays.report_tokens("PyTorch add", prepare)
