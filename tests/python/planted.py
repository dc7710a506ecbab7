"""The planted faults of tests/programs/faulty_*.cpp, as Python kernels."""

import ctypes
import functools
import itertools
import time

import torch

from kernelmark import ops


def _beside(tensor, index):
    """One element at any distance from the tensor's start, where PyTorch's own views would refuse to look."""
    address, size = tensor.data_ptr() + index * tensor.element_size(), tensor.element_size()
    storage = torch._C._construct_storage_from_data_pointer(address, tensor.device, size)
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(storage, 0, (1,))


def _with_room(like):
    """Outside the check nothing guards a new tensor, and a stray write must not damage the heap."""
    is_guarded = torch._C._len_torch_dispatch_stack() > 0
    return torch.empty_like(like) if is_guarded else like.new_empty(like.numel() + 512)[256:-256].view(like.shape)


def right(x, weight, y, eps):
    y.copy_(ops.rmsnorm(x, weight, eps))


def writes_nothing(x, weight, y):
    pass


def returns_unwritten(x, weight):
    return torch.empty_like(x)


def one_wrong(x, weight, eps):
    y = ops.rmsnorm(x, weight, eps)
    y[-1, -1].fill_(784)
    return y


def one_nan(x, weight, eps):
    y = ops.rmsnorm(x, weight, eps)
    y[0, 5].fill_(torch.nan)
    return y


def past_end(x, weight, y, eps):
    right(x, weight, y, eps)
    _beside(y, y.numel()).zero_()


def before_start(x, weight, y, eps):
    right(x, weight, y, eps)
    _beside(y, -1).zero_()


def past_own_end(x, weight, eps):
    y = _with_room(x)
    past_end(x, weight, y, eps)
    return y


def before_own_start(x, weight, eps):
    y = _with_room(x)
    before_start(x, weight, y, eps)
    return y


def past_workspace(x, weight, eps):
    _beside(_with_room(weight), len(weight)).zero_()
    return ops.rmsnorm(x, weight, eps)


def changes_input(x, weight, y, eps):
    right(x, weight, y, eps)
    x[0, 3].fill_(784)


def overwrites_input(x, weight, eps):
    return x.copy_(ops.rmsnorm(x, weight, eps))


def drops_eps(x, weight):
    return ops.rmsnorm(x, weight, 0)


_FIRST = {}


def keeps_first_weights(x, weight, eps):
    return ops.rmsnorm(x, _FIRST.setdefault("weight", weight), eps)


def returns_one_buffer(x, weight, eps):
    return _FIRST.setdefault("y", torch.empty_like(x)).copy_(ops.rmsnorm(x, weight, eps))


def hangs(x, weight):
    time.sleep(600)


_LAUNCHES = itertools.count()


def fails_late(x, weight, eps):
    if next(_LAUNCHES) > 6000:
        raise RuntimeError("worn out")
    return ops.rmsnorm(x, weight, eps)


def synchronises(x, weight, y, eps):
    right(x, weight, y, eps)
    torch.cuda.current_stream().synchronize()


_own_stream = functools.cache(torch.cuda.Stream)


def on_own_stream(x, weight, y, eps):
    with torch.cuda.stream(_own_stream()):
        right(x, weight, y, eps)


def on_default_stream(x, weight, y, eps):
    with torch.cuda.stream(torch.cuda.default_stream()):
        right(x, weight, y, eps)


def illegal_access(x, weight, y, eps):
    if x.is_cpu:
        ctypes.memset(0, 0, 1)
    _beside(y, 2**42).fill_(1)


def drops_a_term(x, x_scale, w, w_scale, scaling):
    return ops.gemm_fp8(x[:, :-1], x_scale, w[:, :-1], w_scale, scaling)


def ignores_blocks(x, x_scale, w, w_scale):
    return ops.gemm_fp8(x, x_scale[0, 0], w, w_scale[0, 0], "tensor")


def right_gemm(x, x_scale, w, w_scale, scaling):
    return ops.gemm_fp8(x, x_scale, w, w_scale, scaling)


def right_quantize(x, scaling):
    return ops.quantize(x, scaling)


def one_step_off(x, scaling):
    q, scale = ops.quantize(x, scaling)
    q.view(torch.uint8)[1, 2].bitwise_xor_(1)
    return q, scale


def one_ulp_off(x, scaling):
    q, scale = ops.quantize(x, scaling)
    scale.view(-1).view(torch.int32)[1].add_(1)
    return q, scale


def right_decode(q, k, v, page_table, lengths, scale, kv_heads, page, dim):
    k, v = (each.view(-1, kv_heads, page, dim) for each in (k, v))
    return ops.attention_decode(q.view(len(q), -1, dim), k, v, scale, page_table, lengths)


def drops_a_page(q, k, v, page_table, lengths, scale, kv_heads, page, dim):
    shorter = torch.cat((lengths[:1] - page, lengths[1:]))
    return right_decode(q, k, v, page_table, shorter, scale, kv_heads, page, dim)


def shares_a_table(q, k, v, page_table, lengths, scale, kv_heads, page, dim):
    return right_decode(q, k, v, page_table[:1].expand_as(page_table), lengths, scale, kv_heads, page, dim)


def scales_a_little_off(q, k, v, page_table, lengths, scale, kv_heads, page, dim):
    return right_decode(q, k, v, page_table, lengths, 1.02 * scale, kv_heads, page, dim)


def right_variants(q, k, v, scale, window, sinks, softcap, k_scale, v_scale):
    """A decode step of one contiguous sequence and one KV head."""
    keys, values = k[-window:].float() * k_scale, v[-window:].float() * v_scale
    scores = softcap * torch.tanh(q.float().view(len(sinks), -1) @ keys.T * scale / softcap)
    return (torch.cat((scores, sinks[:, None]), 1).softmax(1)[:, :-1] @ values).to(q.dtype)


def one_key_too_many(q, k, v, scale, window, sinks, softcap, k_scale, v_scale):
    return right_variants(q, k, v, scale, window + 1, sinks, softcap, k_scale, v_scale)


def one_key_too_few(q, k, v, scale, window, sinks, softcap, k_scale, v_scale):
    return right_variants(q, k, v, scale, window - 1, sinks, softcap, k_scale, v_scale)


def counts_sinks_twice(q, k, v, scale, window, sinks, softcap, k_scale, v_scale):
    return right_variants(q, k, v, scale, window, torch.logaddexp(sinks, sinks), softcap, k_scale, v_scale)


def drops_the_sinks(q, k, v, scale, window, sinks, softcap, k_scale, v_scale):
    return right_variants(q, k, v, scale, window, sinks - torch.inf, softcap, k_scale, v_scale)


def drops_the_cap(q, k, v, scale, window, sinks, softcap, k_scale, v_scale):
    return right_variants(q, k, v, scale, window, sinks, 1e9, k_scale, v_scale)


def swaps_the_scales(q, k, v, scale, window, sinks, softcap, k_scale, v_scale):
    return right_variants(q, k, v, scale, window, sinks, softcap, v_scale, k_scale)


def knows_no_window(q, k, v, scale, sinks, softcap, k_scale, v_scale):
    return right_variants(q, k, v, scale, len(k), sinks, softcap, k_scale, v_scale)


def takes_values_from_the_end(q, k, scale, latent):
    return ((q.float().view(-1, k.shape[1]) @ k.float().T * scale).softmax(1) @ k[:, -latent:].float()).to(q.dtype)
