"""The kernel library as PyTorch custom ops, also in `torch.ops.kernelmark`: docs/ops.md."""

from kernelmark.ops.attention import (
    attention_decode,
    attention_prefill,
    attention_with_lse,
    merge_attention,
    mla_decode,
    rope,
)
from kernelmark.ops.delta_net import causal_conv1d_decode, gated_delta_decode, gated_norm
from kernelmark.ops.experts import grouped_gemm, moe, moe_route
from kernelmark.ops.fused import add_rmsnorm_quantize, fused_gemm, qkv_rope_cache, rope_cache
from kernelmark.ops.logits import cross_entropy, sample
from kernelmark.ops.matmul import batched_gemm, gemm, gemm_fp8, quantize, quantize_with_scale, sparse_gemv
from kernelmark.ops.rows import add_rmsnorm, rmsnorm, rmsnorm_bwd, softmax, softmax_bwd, swiglu
from kernelmark.ops.w4a16 import gemm_w4a16, grouped_gemm_w4a16, moe_w4a16, repack_w4

__all__ = [
    "add_rmsnorm",
    "add_rmsnorm_quantize",
    "attention_decode",
    "attention_prefill",
    "attention_with_lse",
    "batched_gemm",
    "causal_conv1d_decode",
    "cross_entropy",
    "fused_gemm",
    "gated_delta_decode",
    "gated_norm",
    "gemm",
    "gemm_fp8",
    "gemm_w4a16",
    "grouped_gemm",
    "grouped_gemm_w4a16",
    "merge_attention",
    "mla_decode",
    "moe",
    "moe_route",
    "moe_w4a16",
    "qkv_rope_cache",
    "quantize",
    "quantize_with_scale",
    "repack_w4",
    "rmsnorm",
    "rmsnorm_bwd",
    "rope",
    "rope_cache",
    "sample",
    "softmax",
    "softmax_bwd",
    "sparse_gemv",
    "swiglu",
]
