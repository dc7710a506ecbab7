"""What PyTorch asks of a custom op. test_ops.py runs this file for one device at a time."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

from kernelmark import ops

E4M3 = torch.float8_e4m3fn
pytestmark = pytest.mark.parametrize("where", ["cpu", "cuda"])


def arguments_of(name, where, rows=3):
    torch.manual_seed(0)

    def new(*shape, dtype=torch.bfloat16):
        return torch.randn(shape, device=where).to(dtype)

    def scales(*shape):
        return torch.rand(shape, device=where) + 0.5

    def whole(values):
        return torch.tensor(values, device=where)

    def words(*shape):
        return torch.randint(-(2**31), 2**31, shape, device=where, dtype=torch.int32)

    def packed(*experts, n, k):
        return ops.repack_w4(words(*experts, k // 8, n), new(*experts, (k + 127) // 128, n) / 32, "gptq")

    x, cache = new(2, rows, 264), (new(6, 2, 16, 64), new(6, 2, 16, 64))
    table, lengths = whole([[4, 0], [2, 5], [1, 3]])[:rows], whole([20, 1, 32])[:rows]
    slots, delta = whole([2, -1, 0])[:rows], [(2, 16), (2, 16), (4, 8), (4,), (4,)]
    if name.endswith("w4a16"):
        return {
            "gemm_w4a16": (x, packed(n=40, k=264), 40, "gptq", None, new(40)),
            "grouped_gemm_w4a16": (new(2 * rows, 264), packed(3, n=40, k=264), whole([rows, 0, rows]), 40, "gptq"),
            "moe_w4a16": (
                new(rows, 72),
                table,
                scales(rows, 2),
                packed(4, n=32, k=72),
                packed(4, n=72, k=16),
                16,
                "gptq",
            ),
        }[name]
    return {
        "repack_w4": (words(72, 5), new(2, 40), "awq", words(2, 5), 64),
        "rmsnorm": (x, new(264), 1e-5),
        "add_rmsnorm": (x, new(*x.shape), new(264)),
        "rmsnorm_bwd": (x, new(264), new(*x.shape)),
        "softmax": (x,),
        "softmax_bwd": (x, new(*x.shape)),
        "swiglu": (x,),
        "gemm": (x, new(40, 264), new(40)),
        "gemm_fp8": (x.to(E4M3), scales(3, 2 * rows), new(136, 264, dtype=E4M3), scales(2, 3), "block", new(136)),
        "quantize": (x, "block"),
        "quantize_with_scale": (x, scales(1), scales(1)),
        "sparse_gemv": (new(264), new(264, 40), 0.5),
        "rope": (new(2, rows, 4, 64), new(2, rows, 2, 64), whole([5, 0, 3])[:rows], scales(8, 32)),
        "attention_decode": (new(rows, 4, 64), *cache, None, table, lengths),
        "attention_prefill": (new(int(lengths.sum()), 4, 64), *cache, None, table, lengths),
        "attention_with_lse": (new(2 * rows, 4, 64), *cache, False, None, table, lengths, None, 2, 9, 5.0, scales(4)),
        "merge_attention": (new(rows, 4, 24), scales(rows, 4), new(rows, 4, 24), scales(rows, 4)),
        "mla_decode": (new(rows, 20, 288), new(6, 16, 288), 256, 0.05, table, lengths),
        "batched_gemm": (new(rows, 4, 72), new(4, 40, 72)),
        "moe_route": (new(2, rows, 24), 3, "sigmoid", scales(24), 4, 2),
        "grouped_gemm": (new(2 * rows, 264), new(3, 40, 264), whole([rows, 0, rows]), None, None, new(3, 40)),
        "moe": (new(rows, 72), table, scales(rows, 2), new(4, 48, 72) / 8, new(4, 72, 24) / 4, "geglu"),
        "sample": (x, scales(2, rows) - 0.5, scales(2, rows), lengths.repeat(2, 1), scales(2, rows) / 2),
        "cross_entropy": (x, whole([[263, -100, 7]] * 2)[:, :rows], scales(1), -100, 0.1, 3.0),
        "causal_conv1d_decode": (new(rows, 72), new(72, 4), new(4, 3, 72), slots),
        "gated_delta_decode": (
            *(new(rows, *shape) for shape in delta),
            scales(4),
            scales(4),
            scales(4, 4, 16, 8),
            slots,
        ),
        "gated_norm": (new(rows, 4, 24), new(rows, 4, 24), new(24)),
        "fused_gemm": (x, new(80, 264) / 8, new(264), "geglu", new(2, rows, 40), new(80)),
        "rope_cache": (
            *(new(rows, heads, 64) for heads in (4, 2, 2)),
            *cache,
            whole([70, -1, 3])[:rows],
            lengths % 8,
            scales(8, 32),
            "neox",
            new(64),
            new(64),
        ),
        "qkv_rope_cache": (
            new(rows, 72),
            new(7 * 64, 72) / 8,
            *cache,
            whole([70, -1, 3])[:rows],
            lengths % 8,
            scales(8, 32),
            "neox",
            new(72),
        ),
        "add_rmsnorm_quantize": (x, new(*x.shape), new(264), "block"),
    }[name]


def outcome(function, arguments):
    """All that it returns, and its arguments afterwards."""
    tensors = [each for each in tree_leaves((function(*arguments), arguments)) if isinstance(each, torch.Tensor)]
    return [each.float() if each.is_floating_point() else each for each in tensors]


def padded(tensor):
    """Its rows are longer than it, and start off a 16-byte boundary."""
    return tensor.new_empty(*tensor.shape[:-1], tensor.shape[-1] + 3)[..., 1:-2].copy_(tensor)


def reversed_strides(tensor):
    order = list(reversed(range(tensor.dim())))
    return tensor.permute(order).contiguous().permute(order)


@pytest.mark.parametrize("view", [padded, reversed_strides])
@pytest.mark.parametrize("name", ops.__all__)
def test_a_view_gives_what_its_copy_does(name, view, where):
    op = getattr(ops, name)
    views = tree_map_only(torch.Tensor, view, arguments_of(name, where))
    assert_close(outcome(op, views), outcome(op, arguments_of(name, where)), rtol=2**-7, atol=2**-7)


@pytest.mark.parametrize("name", ops.__all__)
def test_its_schema_and_fake_are_true_and_it_compiles_whole(name, where):
    op = getattr(ops, name)
    has_fp8 = name == "gemm_fp8"  # The schema's test compares inputs in a way that FP8 lacks.
    torch.library.opcheck(
        op, arguments_of(name, where), test_utils=["test_faketensor", *["test_schema"] * (not has_fp8)]
    )
    torch.compiler.reset()
    compiled = torch.compile(lambda *arguments: op(*arguments), fullgraph=True, dynamic=True, backend="aot_eager")
    assert_close(outcome(compiled, arguments_of(name, where)), outcome(op, arguments_of(name, where)), rtol=0, atol=0)


@pytest.mark.parametrize("name", sorted(set(ops.__all__) - {"sparse_gemv", "repack_w4"}))
def test_no_tokens_are_no_error(name, where):
    assert outcome(getattr(ops, name), arguments_of(name, where, rows=0))[0].numel() == 0


def test_inductor_compiles_a_layer_and_its_gradients(where):
    def layer(x, weight):
        return ops.softmax(ops.rmsnorm(2 * x, weight)).square().sum()

    def stock(x, weight):
        return functional.rms_norm(2 * x, weight.shape, weight, 1e-6).softmax(-1).square().sum()

    leaves = [each.float().requires_grad_() for each in arguments_of("rmsnorm", where)[:2]]
    expected = torch.autograd.grad(stock(*leaves), leaves)
    for function in (layer, torch.compile(layer, fullgraph=True)):
        assert_close(torch.autograd.grad(function(*leaves), leaves), expected, rtol=1e-4, atol=1e-6)


def test_a_bias_and_a_checkpoints_block_scales_count(where):
    x, w, bias = arguments_of("gemm", where)
    assert_close(ops.gemm(x, w, bias), functional.linear(x.double(), w.double(), bias.double()).bfloat16())
    x, x_scale, w, w_scale, scaling, bias = arguments_of("gemm_fp8", where)
    left = x.double() * x_scale.T.repeat_interleave(128, 1)[:, :264].view(x.shape)
    right = w.double() * w_scale.repeat_interleave(128, 0).repeat_interleave(128, 1)[:136, :264]
    y = ops.gemm_fp8(x, x_scale, w, w_scale, scaling, bias)
    assert_close(y.double(), left @ right.T + bias, rtol=2**-8, atol=0.03)


def test_gpt_oss_blocks_repack_as_they_are_stored(where):
    blocks = torch.full((2, 8, 3, 16), 0xA7, dtype=torch.uint8, device=where)  # 6 and -1 by turns.
    scales = torch.tensor([127, 125], dtype=torch.uint8, device=where)[:, None, None].expand(2, 8, 3)
    x = torch.tensor([1, 2], dtype=torch.float16, device=where).repeat(2, 48)
    w = ops.repack_w4(blocks, scales, "mxfp4", dtype=x.dtype)
    y = ops.grouped_gemm_w4a16(x, w, torch.ones(2, dtype=torch.int32, device=where), 8, "mxfp4")
    assert y.tolist() == [[192] * 8, [48] * 8]


def test_an_activation_order_is_refused_by_name_unless_it_changes_nothing(where):
    arguments, in_order = arguments_of("repack_w4", where), torch.arange(72, device=where) // 64
    assert torch.equal(ops.repack_w4(*arguments, in_order), ops.repack_w4(*arguments))
    with pytest.raises(ValueError, match="an activation order"):
        ops.repack_w4(*arguments, in_order.flip(0))


def test_a_row_too_wide_for_a_fused_norm_is_refused_by_name(where):
    x = torch.ones(1, 16392, dtype=torch.float16, device=where)
    assert ops.fused_gemm(x, x / 8).tolist() == [[2048]]  # 2049 rounds to even.
    with pytest.raises(ValueError, match="up to 16384 elements"):
        ops.fused_gemm(x, x, x[0])


def test_a_prefix_and_the_rest_merge_into_attention_over_both(where):
    q, k, v = arguments_of("attention_decode", where)[:3]
    k, v, sinks = k[:3], v[:3], torch.ones(4, device=where)
    prefix = ops.attention_with_lse(q, k[:, :, :5], v[:, :, :5], prefill=False, sinks=sinks)
    y, lse = ops.merge_attention(*prefix, *ops.attention_with_lse(q, k[:, :, 5:], v[:, :, 5:], prefill=False))
    scores = torch.einsum("bhd,bhkd->bhk", q.float(), k.float().repeat_interleave(2, 1)) / 8
    assert_close(lse, functional.pad(scores, (0, 1), value=1).logsumexp(-1))
    assert_close(y, ops.attention_decode(q, k, v, sinks=sinks), rtol=2**-6, atol=2**-6)


def test_the_pages_before_a_window_may_be_freed(where):
    q, k, v, _, table, lengths = arguments_of("attention_decode", where)
    y = ops.attention_decode(q, k, v, None, table, lengths, window=4)
    table[0, 0] = table[2, 0] = -1
    assert torch.equal(ops.attention_decode(q, k, v, None, table, lengths, window=4), y)


@pytest.mark.parametrize("name", ops.__all__)
def test_a_graph_on_another_stream_replays_it_on_new_values(name, where):
    if where == "cpu":
        pytest.skip("only a GPU has graphs")
    op, arguments = getattr(ops, name), arguments_of(name, where)
    static = tree_map_only(torch.Tensor, torch.zeros_like, arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = op(*static)
    for target, source in zip(static, arguments, strict=True):
        if isinstance(target, torch.Tensor):
            target.copy_(source)
    graph.replay()
    assert_close(outcome(lambda *_: outputs, static), outcome(op, arguments), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "place", "change", "message"),
    [
        ("rmsnorm", 1, lambda t: t[:-1], r"weight must have the shape \(264,\), not \(263,\)"),
        ("rmsnorm", 1, lambda t: t.float(), "weight must be torch.bfloat16, not torch.float32"),
        ("rmsnorm", 1, lambda t: t.to("meta"), "weight must be on"),
        ("swiglu", 0, lambda t: t[..., 1:], "must be even"),
        ("gemm", 0, lambda t: t.float(), "x must be torch.float16 or torch.bfloat16"),
        ("gemm", 1, lambda t: t.T, "w must have the shape"),
        ("gemm_fp8", 1, lambda t: t.T, r"x_scale must have the shape \(3, 6\)"),
        ("gemm_fp8", 4, lambda _: "column", "scaling must be one of tensor, row, block"),
        ("gemm_w4a16", 0, lambda t: t.half(), "w is not what repack_w4 makes for torch.float16"),
        ("gemm_w4a16", 4, lambda _: 32, "w is not what repack_w4 makes"),
        ("gemm_w4a16", 4, lambda _: 48, "group 32, 64, a multiple of 128, or -1"),
        ("repack_w4", 4, lambda _: 32, r"scales must have the shape \(3, 40\)"),
        ("repack_w4", 2, lambda _: "nf4", "format must be one of gptq, gptq_v2, awq, mxfp4"),
        ("moe_w4a16", 5, lambda _: 24, "inter must be a multiple of 16"),
        ("moe", 4, lambda t: t[:, 8:], r"down must have the shape \(4, 72, 24\)"),
        ("moe", 5, lambda _: "relu", "act must be one of swiglu, geglu, clamped"),
        ("moe_route", 1, lambda _: 13, "top must be from 1"),
        ("grouped_gemm", 1, lambda t: t[:, 1:], "n to be a multiple of 8"),
        ("rope", 3, lambda t: t[:, 1:], "an even rotary"),
        ("attention_decode", 0, lambda t: t[1:], "one query for each sequence"),
        ("attention_decode", 0, lambda t: t[:, 1:], "a multiple of the KV heads"),
        ("attention_decode", 2, lambda t: t[..., 8:], "the head size must be a multiple of 16"),
        ("attention_with_lse", 8, lambda _: 3, "`queries` rows for each sequence"),
        ("attention_with_lse", 11, lambda t: t.half(), "sinks must be torch.float32"),
        ("mla_decode", 1, lambda t: t.to(E4M3), "an FP8 cache needs k_scale"),
        ("batched_gemm", 1, lambda t: t[:, 1:], "multiples of 8"),
        ("fused_gemm", 0, lambda t: t.new_empty(2**15 + 1, 264), "up to 32768 rows"),
        ("sample", 1, lambda t: t[0], r"uniform must have the shape \(2, 3\)"),
        ("sample", 0, lambda t: t.new_empty(2, 3, 2**19 + 1), "at most 524288 columns"),
        ("cross_entropy", 4, lambda _: 10.0, "label_smoothing must be from 0 to 1"),
        ("causal_conv1d_decode", 2, lambda t: t.mT, r"state must have the shape \(4, 3, 72\)"),
        ("gated_delta_decode", 2, lambda t: t[:, 1:], "a multiple of the key heads"),
        ("gated_delta_decode", 7, lambda t: t.bfloat16(), "state must be torch.float32"),
    ],
)
def test_a_bad_argument_is_named(name, place, change, message, where):
    arguments = list(arguments_of(name, where))
    arguments[place] = change(arguments[place])
    with pytest.raises(ValueError, match=message):
        getattr(ops, name)(*arguments)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("rope", 2),
        ("attention_decode", 4),
        ("attention_decode", 5),
        ("causal_conv1d_decode", 3),
        ("gated_delta_decode", 8),
    ],
)
def test_on_the_host_an_index_out_of_range_is_named(name, place, where):
    if where != "cpu":
        pytest.skip("to read a GPU's indices would synchronise")
    arguments = list(arguments_of(name, where))
    arguments[place] = arguments[place] + 100
    with pytest.raises(ValueError, match="must be from 0 to"):
        getattr(ops, name)(*arguments)
