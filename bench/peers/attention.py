"""The times of cuDNN, through PyTorch, and of FlexAttention for the cases of bench_attention."""

import importlib
from typing import Any

from cases import TYPES, Case, report_each, torch

LONG = (2, 16, 8192, 128)  # batch, head, token, dim
WINDOW = 1024
CAP = 30.0


def draw(*shapes: tuple[int, ...], dtype: Any = torch.bfloat16) -> list[Any]:
    return [torch.randn(shape, device="cuda", dtype=dtype) for shape in shapes]


def dense(token: str) -> Case:
    """For a token such as backward_bf16_2x32x8x8192x128_causal. cuDNN, if it takes the problem."""
    operation, dtype, shape, *flags = token.split("_")
    batches, heads, key_heads, tokens, dim = map(int, shape.split("x"))
    queries = (batches, heads, 1 if operation == "decode" else tokens, dim)
    keys = (batches, key_heads, tokens, dim)
    q, k, v, d_o = draw(queries, keys, keys, queries, dtype=TYPES[dtype])
    causal, grouped = "causal" in flags, heads != key_heads
    if grouped and dtype == "f32":  # PyTorch's fused kernel for floats takes no grouped heads
        k, v = (x.repeat_interleave(heads // key_heads, 1) for x in (k, v))
        grouped = False
    qkv = [x.requires_grad_(operation == "backward") for x in (q, k, v)]

    cuda = torch.backends.cuda
    by_cudnn = cuda.can_use_cudnn_attention(cuda.SDPAParams(*qkv, None, 0.0, causal, grouped))
    version = torch.backends.cudnn.version() or 0
    peer = f"cuDNN {version // 10000}.{version // 100 % 100}" if by_cudnn else "PyTorch"
    # The choice is made once, so that it adds nothing to a call.
    for enable in (cuda.enable_flash_sdp, cuda.enable_mem_efficient_sdp, cuda.enable_math_sdp):
        enable(not by_cudnn)

    def attend() -> Any:
        return torch.nn.functional.scaled_dot_product_attention(
            *qkv, is_causal=causal, enable_gqa=grouped
        )

    if operation == "decode":
        return Case(peer, attend, short=2 * k.nbytes < 4e8)
    short = q.numel() * tokens < 2**34
    if operation == "attention":
        return Case(peer, attend, short)
    o = attend()
    return Case(peer, lambda: torch.autograd.grad(o, qkv, d_o, retain_graph=True), short)


def in_window(_batch: Any, _head: Any, query: Any, key: Any) -> Any:
    return (key <= query) & (query - key < WINDOW)


def capped(score: Any, _batch: Any, _head: Any, _query: Any, _key: Any) -> Any:
    return CAP * torch.tanh(score / CAP)


def flex(windowed: bool) -> Case:
    module = importlib.import_module("torch.nn.attention.flex_attention")
    compiled = torch.compile(module.flex_attention, dynamic=False)
    qkv = draw(LONG, LONG, LONG)
    if not windowed:
        return Case("PyTorch FlexAttention", lambda: compiled(*qkv, score_mod=capped))
    blocks = module.create_block_mask(in_window, None, None, LONG[2], LONG[2], device="cuda")
    return Case("PyTorch FlexAttention", lambda: compiled(*qkv, block_mask=blocks))


if __name__ == "__main__":
    report_each(
        {
            "attention_d128": lambda: dense("attention_bf16_2x16x16x8192x128"),
            "attention_d128_causal": lambda: dense("attention_bf16_2x16x16x8192x128_causal"),
            "attention_d64": lambda: dense("attention_bf16_2x32x32x8192x64"),
            "attention_d128_short": lambda: dense("attention_bf16_16x16x16x1024x128"),
            "attention_backward_d128": lambda: dense("backward_bf16_2x16x16x8192x128"),
            "attention_decode": lambda: dense("decode_bf16_16x32x8x8192x128"),
            "attention_window": lambda: flex(windowed=True),
            "attention_soft_cap": lambda: flex(windowed=False),
        },
        dense,
    )
