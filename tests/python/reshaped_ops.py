"""The ops of kernelmark.ops whose arguments are not just the harness's matrices."""

from kernelmark import ops, repacked


def gemm_fp8(x, x_scale, w, w_scale, y, scaling):
    return ops.gemm_fp8(x, x_scale, w, w_scale, scaling, out_dtype=y.dtype)


def quantize(x, scaling, format="e4m3", scale=None, amax=None):
    return ops.quantize_with_scale(x, scale, amax, format) if scaling == "tensor" else ops.quantize(x, scaling, format)


def rope(q, positions, cos_sin, dim, style, k=None):
    q = q.view(len(q), -1, dim)
    outputs = ops.rope(q, q[:, :0] if k is None else k.view(len(k), -1, dim), positions, cos_sin, style)
    return outputs[0] if k is None else outputs


def _heads(q, k, v, kv_heads, slots, dim):
    return q.view(len(q), -1, dim), k.unflatten(0, (-1, kv_heads, slots)), v.unflatten(0, (-1, kv_heads, slots))


def attention_decode(
    q,
    k,
    v,
    scale,
    kv_heads,
    context,
    dim,
    page=None,
    page_table=None,
    lengths=None,
    v_dim=None,
    queries=1,
    window=0,
    softcap=0,
    sinks=None,
    k_scale=None,
    v_scale=None,
):
    variants = (queries, window, softcap, sinks, k_scale, v_scale)
    return ops.attention_decode(*_heads(q, k, v, kv_heads, page or context, dim), scale, page_table, lengths, *variants)


def attention_prefill(
    q,
    k,
    v,
    scale,
    kv_heads,
    context,
    dim,
    page=None,
    page_table=None,
    lengths=None,
    q_starts=None,
    v_dim=None,
    queries=0,
    window=0,
    softcap=0,
    sinks=None,
    k_scale=None,
    v_scale=None,
):
    variants = (queries, window, softcap, sinks, k_scale, v_scale)
    return ops.attention_prefill(
        *_heads(q, k, v, kv_heads, page or context, dim), scale, page_table, lengths, q_starts, *variants
    )


def mla_decode(q, k, scale, context, latent, page=None, page_table=None, lengths=None, queries=1, k_scale=None):
    cache = k.unflatten(0, (-1, page or context))
    return ops.mla_decode(q.view(len(q), -1, k.shape[1]), cache, latent, scale, page_table, lengths, queries, k_scale)


def batched_gemm(x, w_heads, heads):
    return ops.batched_gemm(x.unflatten(1, (heads, -1)), w_heads.unflatten(0, (heads, -1)))


def _repack(qweight, scales, x, weights, qzeros=None, group=None):
    return ops.repack_w4(qweight, scales, weights, qzeros, group, dtype=x.dtype)


@repacked(_repack)
def gemm_w4a16(x, packed, n, weights, group=None):
    return ops.gemm_w4a16(x, packed, n, weights, group)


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


def _repack_experts(gate_up, gate_up_scale, down, down_scale, experts):
    pairs = ((gate_up, gate_up_scale), (down, down_scale))
    return [ops.repack_w4(*_by_expert(experts, *pair), "mxfp4") for pair in pairs]


@repacked(_repack_experts)
def moe_mxfp4(x, ids, weights, packed, inter, act, gate_up_bias, down_bias, group=None):
    return ops.moe_w4a16(x, ids, weights, *packed, inter, "mxfp4", group, act, gate_up_bias, down_bias)


@repacked(
    lambda w, w_scale, w_zeros, experts, group=None: ops.repack_w4(
        *_by_expert(experts, w, w_scale), "awq", *_by_expert(experts, w_zeros), group
    )
)
def grouped_gemm_awq(x, packed, counts, n, group=None):
    return ops.grouped_gemm_w4a16(x, packed, counts[0], n, "awq", group)


def sample(logits, uniform, temperature, top_k=None, top_p=None, min_p=None):
    return ops.sample(logits, uniform, temperature, top_k, top_p, min_p)


def cross_entropy(logits, targets, grad_scale, label_smoothing, softcap):
    return logits, ops.cross_entropy(logits, targets, grad_scale, -100, label_smoothing, softcap)


def causal_conv1d_decode(x, conv_weight, state, slots, width):
    return state, ops.causal_conv1d_decode(x, conv_weight, state.unflatten(0, (-1, width - 1)), slots)


def gated_delta_decode(q, k, v, a, b, a_log, dt_bias, state, slots, k_heads, v_heads, dim):
    heads = q.unflatten(1, (k_heads, -1)), k.unflatten(1, (k_heads, -1)), v.unflatten(1, (v_heads, -1))
    return state, ops.gated_delta_decode(*heads, a, b, a_log, dt_bias, state.unflatten(0, (-1, v_heads, dim)), slots)


def gated_norm(x, gate, weight, eps, dim):
    return ops.gated_norm(x.unflatten(1, (-1, dim)), gate.unflatten(1, (-1, dim)), weight, eps)


def fused_gemm(x, w, epilogue, eps, norm_weight=None, bias=None, residual=None):
    act = None if epilogue in ("store", "residual") else epilogue
    return ops.fused_gemm(x, w, norm_weight, act, residual, None if bias is None else bias[0], eps)


def rope_cache(
    q,
    k,
    v,
    q_out,
    k_out,
    v_out,
    slots,
    positions,
    cos_sin,
    style,
    eps,
    q_heads,
    kv_heads,
    q_norm=None,
    k_norm=None,
    v_norm=None,
    k_scale=None,
    v_scale=None,
):
    heads = q.unflatten(1, (q_heads, -1)), k.unflatten(1, (kv_heads, -1)), v.unflatten(1, (kv_heads, -1))
    caches = (cache.unflatten(1, (kv_heads, 1, -1)) for cache in (k_out, v_out))
    norms = q_norm, k_norm, v_norm
    q_out.copy_(
        ops.rope_cache(*heads, *caches, slots, positions, cos_sin, style, *norms, k_scale, v_scale, eps).flatten(1)
    )


def qkv_rope_cache(x, w, q_out, k_out, v_out, slots, positions, cos_sin, style, eps, kv_heads, norm_weight=None):
    caches = (cache.unflatten(1, (kv_heads, 1, -1)) for cache in (k_out, v_out))
    q_out.copy_(ops.qkv_rope_cache(x, w, *caches, slots, positions, cos_sin, style, norm_weight, eps=eps).flatten(1))


def add_rmsnorm_quantize(x, residual, weight, scaling, eps):
    return residual, *ops.add_rmsnorm_quantize(x, residual, weight, scaling, eps)
