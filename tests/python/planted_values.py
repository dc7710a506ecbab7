"""Kernels that are right on the timed values, and wrong on hard ones. Each is named <op>__<fault>."""

import functools
import inspect

import torch

import kernelmark as km
from kernelmark import ops


def _through_fp16(tensor):
    """Only the range of fp16 tells."""
    return torch.where(tensor.abs() > 65504, tensor * torch.inf, tensor)


def _without(tensor, column, value=0):
    tensor = tensor.clone()
    tensor[..., column].fill_(value)
    return tensor


def _if_large(tensor, column, bound):
    """Drops a column, but only where it dominates, so that no ordinary pass can see it on a short row."""
    return torch.where(tensor.abs() > bound, _without(tensor, column), tensor)


def _plant(op, fault, right, **changes):
    """`right`, on inputs that `changes` have been through."""

    @functools.wraps(right)
    def faulty(**named):
        return right(**named | {name: change(named[name]) for name, change in changes.items()})

    globals()[f"{op}__{fault}"] = faulty


# Softmax, alone and in attention. Each takes scores in fp32, and gives weights.


def _normalised(e):
    return e / e.sum(-1, keepdim=True)


def _online(s):
    """Two halves, merged with no care for one that is wholly masked."""
    parts = [(half, half.amax(-1, keepdim=True)) for half in s.tensor_split([s.shape[-1] // 4], -1)]
    most = torch.maximum(parts[0][1], parts[1][1])
    return _normalised(torch.cat([(half - own).exp() * (own - most).exp() for half, own in parts], -1))


def _dropping(s, column):
    """The sum lacks one column."""
    e = (s - s.amax(-1, keepdim=True)).exp()
    return e / _without(e, column).sum(-1, keepdim=True)


SOFTMAXES = {
    "right": lambda s: s.softmax(-1),
    "no_max": lambda s: _normalised(s.exp()),
    "max_from_0": lambda s: _normalised((s - s.amax(-1, keepdim=True).clamp(min=0)).exp()),
    "max_from_minus_5e4": lambda s: _normalised((s - s.amax(-1, keepdim=True).clamp(min=-5e4)).exp()),
    "max_of_a_part": lambda s: _normalised((s - s[..., :32].amax(-1, keepdim=True)).exp()),
    "clamps": lambda s: torch.where(s > 80, 80, s).softmax(-1),
    "pads_with_0": lambda s: torch.where(
        s.amax(-1, keepdim=True) < -50, torch.nn.functional.pad(s, (0, 1)).softmax(-1)[..., :-1], s.softmax(-1)
    ),
    "nan_on_minus_inf": _online,
    "drops_first": lambda s: _dropping(s, 0),
    "drops_last": lambda s: _dropping(s, -1),
}


def _softmax(weigh):
    return lambda x: weigh(x.float()).to(x.dtype)


def _softmax_bwd(y, dy):
    return ops.softmax_bwd(y, dy)


def _softmax_full(weigh):
    def both(x, dy):
        y = _softmax(weigh)(x)
        return y, ops.softmax_bwd(y, dy)

    return both


def _attention(weigh, *, prefill, masks_k=True, masks_v=True, hides=None):
    """Of one sequence, which the paged cases make shorter than its pages."""

    def attend(q, k, v, page_table, lengths, scale, dim, page):
        k, v = (each.view(-1, page, dim)[page_table[0].long()].flatten(0, 1).float() for each in (k, v))
        tokens = torch.arange(len(k), device=q.device)
        exists = tokens < lengths
        rows = torch.arange(len(q), device=q.device)[:, None] if prefill else lengths - 1
        seen = tokens <= rows
        if hides is not None:
            seen = seen & ((tokens != hides % lengths) | (rows < lengths - 1))
        scores = q.float().view(len(q), -1, dim).transpose(0, 1) @ k.T * scale
        scores = torch.where(seen, scores, -torch.inf) if masks_k else scores + seen.float().log()
        y = weigh(scores) @ (torch.where(exists[:, None], v, 0) if masks_v else v)
        return y.transpose(0, 1).flatten(1).to(q.dtype)

    def attend_causally(q, k, v, page_table, lengths, q_starts, scale, dim, page):
        return attend(q, k, v, page_table, lengths, scale, dim, page)

    return attend_causally if prefill else attend


for _fault, _weigh in SOFTMAXES.items():
    _plant("softmax", _fault, _softmax(_weigh))
    _plant("softmax_full", _fault, _softmax_full(_weigh))
_plant("softmax", "through_fp16", _softmax(SOFTMAXES["right"]), x=_through_fp16)
_plant("softmax_full", "through_fp16", _softmax_full(SOFTMAXES["right"]), dy=_through_fp16)

for _op in ("attention_decode", "attention_prefill"):
    _attend = functools.partial(_attention, prefill=_op == "attention_prefill")
    _right = SOFTMAXES["right"]
    for _fault in ("right", "no_max", "max_from_0", "max_from_minus_5e4", "max_of_a_part", "clamps", "pads_with_0"):
        _plant(_op, _fault, _attend(SOFTMAXES[_fault]))
    _plant(_op, "drops_first", _attend(_right, hides=0))
    _plant(_op, "drops_last", _attend(_right, hides=-1))
    _plant(_op, "reads_k_past_the_length", _attend(_right, masks_k=False))
    _plant(_op, "reads_v_past_the_length", _attend(_right, masks_v=False))
    _plant(_op, "through_fp16", _attend(_right), v=_through_fp16)


# The norms.


def _rmsnorm(x, weight, eps):
    return ops.rmsnorm(x, weight, eps)


def _add_rmsnorm(x, residual, weight, eps):
    x, residual = x.clone(), residual.clone()
    ops.add_rmsnorm(x, residual, weight, eps)
    return x, residual


def _rmsnorm_bwd(x, weight, dy, eps):
    return ops.rmsnorm_bwd(x, weight, dy, eps)


# The rest.


def _swiglu(gate_up):
    return ops.swiglu(gate_up)


def swiglu__overflows(gate_up):
    gate, up = gate_up.float().chunk(2, -1)
    return (gate * gate.exp() / (1 + gate.exp()) * up).to(gate_up.dtype)


def _gemm(x, w):
    return ops.gemm(x, w)


def _sparse_gemv(x, w, threshold):
    return ops.sparse_gemv(x, w, threshold)


def _gemm_fp8(x, x_scale, w, w_scale, scaling):
    return ops.gemm_fp8(x, x_scale, w, w_scale, scaling)


def _quantize(x, scaling):
    return ops.quantize(x, scaling)


def _rope(q, k, positions, cos_sin, dim):
    turned = ops.rope(q.view(len(q), -1, dim), k.view(len(k), -1, dim), positions, cos_sin)
    return [each.flatten(1) for each in turned]


for _op, _right, _input in (
    ("rmsnorm", _rmsnorm, "x"),
    ("add_rmsnorm", _add_rmsnorm, "x"),
    ("rmsnorm_bwd", _rmsnorm_bwd, "x"),
    ("softmax_bwd", _softmax_bwd, "dy"),
    ("swiglu", _swiglu, "gate_up"),
    ("gemm", _gemm, "x"),
    ("sparse_gemv", _sparse_gemv, "x"),
    ("quantize", _quantize, "x"),
    ("rope", _rope, "q"),
):
    _plant(_op, "right", _right)
    _plant(_op, "through_fp16", _right, **{_input: _through_fp16})
    if _op not in ("swiglu", "rope"):
        _bound = 30 if _op == "softmax_bwd" else 5
        _plant(_op, "drops_first", _right, **{_input: functools.partial(_if_large, column=0, bound=_bound)})
        _plant(_op, "drops_last", _right, **{_input: functools.partial(_if_large, column=-1, bound=_bound)})
    if "eps" in inspect.signature(_right).parameters:
        _plant(_op, "loses_the_sign", _right, weight=torch.abs)
        _plant(_op, "drops_eps", _right, eps=lambda _eps: 0.0)
        _plant(_op, "fixes_eps", _right, eps=lambda _eps: 1.5e-6)

_plant("gemm_fp8", "right", _gemm_fp8)
for _fault, _column in (("drops_first", 0), ("drops_last", -1)):
    _plant(
        "gemm_fp8", _fault, _gemm_fp8, x=lambda x, column=_column: _without(x.view(torch.uint8), column).view(x.dtype)
    )


def gemm_fp8__through_fp16(x, x_scale, w, w_scale, scaling):
    return _through_fp16(_gemm_fp8(x, x_scale, w, w_scale, scaling))


# Mixture of experts.


def _moe(x, ids, weights, gate_up, down, experts, gate_up_scale=None, down_scale=None):
    matrices = [
        None if each is None else each.unflatten(0, (experts, -1))
        for each in (gate_up, down, gate_up_scale, down_scale)
    ]
    return ops.moe(x, ids, weights, *matrices[:2], "swiglu", *matrices[2:])


def _grouped_gemm(x, w, counts):
    return ops.grouped_gemm(x, w.unflatten(0, (counts.numel(), -1)), counts[0])


def _one_slot(change):
    """Changes the last slot of the last token."""

    def changed(tensor):
        tensor = tensor.clone()
        tensor[-1, -1:].copy_(change(tensor[-1, -1:]))
        return tensor

    return changed


def _route(
    logits, bias, top, groups, keep, scale, *, best=2, mask=-torch.inf, weighs_bias=False, sigmoid=torch.sigmoid
):
    scores = sigmoid(logits.float())
    grouped = (scores + bias).view(len(logits), groups, -1)
    kept = grouped.topk(best).values.sum(-1).topk(keep).indices
    is_kept = torch.zeros_like(grouped[..., 0]).scatter_(1, kept, 1) > 0
    ids = torch.where(is_kept[..., None], grouped, mask).flatten(1).topk(top, sorted=False).indices
    weights = (scores + bias * weighs_bias).gather(1, ids)
    return ids.int(), weights * scale / (weights.sum(-1, True) + 1e-20)


def _routing(**fault):
    return lambda logits, bias, top, groups, keep, scale: _route(logits, bias, top, groups, keep, scale, **fault)


for _op, _right in (("moe", _moe), ("grouped_gemm", _grouped_gemm)):
    _plant(_op, "right", _right)
    _plant(_op, "through_fp16", _right, x=_through_fp16)
    _plant(_op, "drops_first", _right, x=functools.partial(_if_large, column=0, bound=5))
    _plant(_op, "drops_last", _right, x=functools.partial(_if_large, column=-1, bound=5))
_plant("moe", "wrong_expert", _moe, ids=_one_slot(lambda slot: slot ^ 1))
_plant("moe", "drops_a_row", _moe, ids=_one_slot(lambda slot: slot - 1000))
_plant("moe", "misses_a_weight", _moe, weights=_one_slot(torch.ones_like))
_plant("grouped_gemm", "wrong_expert", _grouped_gemm, counts=lambda counts: counts.flip(1))
_plant("grouped_gemm", "has_a_capacity", _grouped_gemm, counts=lambda counts: counts.clamp(max=4))
_plant("moe_route", "right", _routing())
_plant("moe_route", "ranks_groups_by_their_best", _routing(best=1))
_plant("moe_route", "weighs_the_bias", _routing(weighs_bias=True))
_plant("moe_route", "masks_with_0", _routing(mask=0))
_plant("moe_route", "overflows", _routing(sigmoid=lambda x: x.exp() / (1 + x.exp())))


# 4-bit weights, in MXFP4.


def _gemm_w4a16(x, qweight, scales, n):
    return ops.gemm_w4a16(x, ops.repack_w4(qweight, scales, "mxfp4"), n, "mxfp4")


def _last_scale_from_its_neighbour(scales):
    return torch.cat([scales[:, :-1], scales[:, -2:-1]], 1)


_plant("gemm_w4a16", "right", _gemm_w4a16)
_plant("gemm_w4a16", "through_fp16", _gemm_w4a16, x=_through_fp16)
_plant("gemm_w4a16", "drops_first", _gemm_w4a16, x=functools.partial(_if_large, column=0, bound=5))
_plant("gemm_w4a16", "drops_last", _gemm_w4a16, x=functools.partial(_if_large, column=-1, bound=5))
_plant("gemm_w4a16", "swaps_nibbles", _gemm_w4a16, qweight=lambda w: (w & 0x0F0F0F0F) << 4 | w >> 4 & 0x0F0F0F0F)
_plant("gemm_w4a16", "wrong_group", _gemm_w4a16, scales=_last_scale_from_its_neighbour)
_plant("gemm_w4a16", "caps_scales", _gemm_w4a16, scales=lambda scales: scales.clamp(max=128))


# Ops of a user's, for which the harness guesses the passes.


def _rows(rows, cols):
    return {"x": km.Input(rows, cols), "y": km.Output(rows, cols)}


def _weighted(rows, cols):
    return _rows(rows, cols) | {"weight": km.Weight(cols, low=0.5, high=1.5)}


@km.define(_rows)
def own_softmax(x):
    return x.softmax(-1)


@km.define(_weighted, eps=1e-6)
def own_norm(x, weight, eps):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight


@km.define(_rows, hard_values=False)
def own_bounded(x):
    return x.softmax(-1)


def own_softmax__raises(x):
    if x.isinf().any():
        raise ValueError("x is not finite")
    return x.softmax(-1)


for _fault, _weigh in SOFTMAXES.items():
    _plant("own_softmax", _fault, _softmax(_weigh))
for _name in [name for name in globals() if name.startswith("rmsnorm__")]:
    globals()[_name.replace("rmsnorm", "own_norm")] = globals()[_name]
_plant("own_bounded", "right", _softmax(SOFTMAXES["no_max"]))
