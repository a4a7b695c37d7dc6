"""PyTorch's times for the cases of bench/rows.cu."""

from typing import Any

from cases import TYPES, Case, report_each, torch


def spread(dtype: Any, *shape: int) -> Any:
    return (8 * torch.rand(shape, device="cuda") - 4).to(dtype)


def eager(token: str) -> Case:
    """For a token such as layer_norm_bf16_32768x4096."""
    operation, dtype, shape = token.rsplit("_", 2)
    rows, width = map(int, shape.split("x"))
    x, (weight, bias) = spread(TYPES[dtype], rows, width), spread(TYPES[dtype], 2, width)
    weight, bias = weight.clone(), bias.clone()  # so that each is aligned
    work = {
        "softmax": lambda: x.softmax(-1),
        "layer_norm": lambda: torch.nn.functional.layer_norm(x, (width,), weight, bias),
        "rms_norm": lambda: torch.nn.functional.rms_norm(x, (width,), weight, 1e-5),
    }[operation]
    return Case(f"PyTorch {operation}", work, short=rows * width < 2**24)


def compiled_softmax(rows: int, width: int) -> Case:
    x = spread(torch.bfloat16, rows, width)
    # Otherwise the second shape would get a slower kernel that takes any shape.
    compiled = torch.compile(lambda y: y.softmax(-1), dynamic=False)
    return Case("torch.compile", lambda: compiled(x))


if __name__ == "__main__":
    report_each(
        {
            "layer_norm_4096": lambda: eager("layer_norm_bf16_32768x4096"),
            "softmax_4096": lambda: compiled_softmax(32768, 4096),
            "softmax_131072": lambda: compiled_softmax(1024, 131072),
        },
        eager,
    )
