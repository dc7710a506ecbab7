"""The kernel library as PyTorch custom ops, also in `torch.ops.kernelmark`: docs/ops.md."""

from kernelmark.ops.attention import attention_decode, attention_prefill, rope
from kernelmark.ops.experts import grouped_gemm, moe, moe_route
from kernelmark.ops.matmul import gemm, gemm_fp8, quantize, quantize_with_scale, sparse_gemv
from kernelmark.ops.rows import add_rmsnorm, rmsnorm, rmsnorm_bwd, softmax, softmax_bwd, swiglu

__all__ = [
    "add_rmsnorm",
    "attention_decode",
    "attention_prefill",
    "gemm",
    "gemm_fp8",
    "grouped_gemm",
    "moe",
    "moe_route",
    "quantize",
    "quantize_with_scale",
    "rmsnorm",
    "rmsnorm_bwd",
    "rope",
    "softmax",
    "softmax_bwd",
    "sparse_gemv",
    "swiglu",
]
