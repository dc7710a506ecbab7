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

    x, cache = new(2, rows, 264), (new(6, 2, 16, 64), new(6, 2, 16, 64))
    table, lengths = whole([[4, 0], [2, 5], [1, 3]])[:rows], whole([20, 1, 32])[:rows]
    return {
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
        "moe_route": (new(2, rows, 24), 3, "sigmoid", scales(24), 4, 2),
        "grouped_gemm": (new(2 * rows, 264), new(3, 40, 264), whole([rows, 0, rows]), None, None, new(3, 40)),
        "moe": (new(rows, 72), table, scales(rows, 2), new(4, 48, 72) / 8, new(4, 72, 24) / 4, "geglu"),
    }[name]


def outcome(function, arguments):
    """All that it returns, and its arguments afterwards."""
    tensors = [each for each in tree_leaves((function(*arguments), arguments)) if isinstance(each, torch.Tensor)]
    return [each.float() for each in tensors]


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


@pytest.mark.parametrize("name", sorted(set(ops.__all__) - {"sparse_gemv"}))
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
        ("moe", 4, lambda t: t[:, 8:], r"down must have the shape \(4, 72, 24\)"),
        ("moe", 5, lambda _: "relu", "act must be one of swiglu, geglu, clamped"),
        ("moe_route", 1, lambda _: 13, "top must be from 1"),
        ("grouped_gemm", 1, lambda t: t[:, 1:], "n to be a multiple of 8"),
        ("rope", 3, lambda t: t[:, 1:], "an even rotary"),
        ("attention_decode", 0, lambda t: t[1:], "one query for each sequence"),
        ("attention_decode", 0, lambda t: t[:, 1:], "a multiple of the KV heads"),
    ],
)
def test_a_bad_argument_is_named(name, place, change, message, where):
    arguments = list(arguments_of(name, where))
    arguments[place] = change(arguments[place])
    with pytest.raises(ValueError, match=message):
        getattr(ops, name)(*arguments)


@pytest.mark.parametrize(("name", "place"), [("rope", 2), ("attention_decode", 4), ("attention_decode", 5)])
def test_on_the_host_an_index_out_of_range_is_named(name, place, where):
    if where != "cpu":
        pytest.skip("to read a GPU's indices would synchronise")
    arguments = list(arguments_of(name, where))
    arguments[place] = arguments[place] + 100
    with pytest.raises(ValueError, match="must be from 0 to"):
        getattr(ops, name)(*arguments)
