"""The ops of kernelmark.ops whose arguments are not just the harness's matrices."""

from kernelmark import ops


def gemm_fp8(x, x_scale, w, w_scale, y, scaling):
    return ops.gemm_fp8(x, x_scale, w, w_scale, scaling, out_dtype=y.dtype)


def quantize(x, scaling, format="e4m3", scale=None, amax=None):
    return ops.quantize_with_scale(x, scale, amax, format) if scaling == "tensor" else ops.quantize(x, scaling, format)


def rope(q, positions, cos_sin, dim, style, k=None):
    q = q.view(len(q), -1, dim)
    outputs = ops.rope(q, q[:, :0] if k is None else k.view(len(k), -1, dim), positions, cos_sin, style)
    return outputs[0] if k is None else outputs


def _heads(q, k, v, kv_heads, slots, dim):
    return q.view(len(q), -1, dim), k.view(-1, kv_heads, slots, dim), v.view(-1, kv_heads, slots, dim)


def attention_decode(q, k, v, scale, kv_heads, context, dim, page=None, page_table=None, lengths=None):
    return ops.attention_decode(*_heads(q, k, v, kv_heads, page or context, dim), scale, page_table, lengths)


def attention_prefill(q, k, v, scale, kv_heads, context, dim, page=None, page_table=None, lengths=None, q_starts=None):
    return ops.attention_prefill(*_heads(q, k, v, kv_heads, page or context, dim), scale, page_table, lengths, q_starts)


def moe_route(logits, top, scoring, scale, bias=None, groups=1, keep=1):
    return ops.moe_route(logits, top, scoring, None if bias is None else bias[0], groups, keep, scale=scale)


def _by_expert(experts, *matrices):
    return [None if each is None else each.unflatten(0, (experts, -1)) for each in matrices]


def grouped_gemm(x, w, counts):
    return ops.grouped_gemm(x, *_by_expert(counts.numel(), w), counts[0])


def moe(
    x,
    ids,
    weights,
    gate_up,
    down,
    first_expert,
    experts,
    act="swiglu",
    gate_up_scale=None,
    down_scale=None,
    gate_up_bias=None,
    down_bias=None,
):
    gate_up, down, *scales = _by_expert(experts - int(first_expert), gate_up, down, gate_up_scale, down_scale)
    return ops.moe(x, ids, weights, gate_up, down, act, *scales, gate_up_bias, down_bias, int(first_expert))
