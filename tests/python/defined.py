"""Ops as users might define them, with right and wrong implementations."""

import torch

import kernelmark as km


def _biased_operands(m, n, k):
    return {"x": km.Input(m, k), "w": km.Weight(n, k), "bias": km.Weight(n, dtype="fp32"), "y": km.Output(m, n)}


@km.define(_biased_operands, shapes=[{"m": 5, "n": 72, "k": 1000}], flops=lambda m, n, k: 2 * m * n * k)
def biased(x, w, bias):
    return x @ w.T + bias


@biased.implementation
def in_fp32(x, w, bias):
    return (x.float() @ w.float().T + bias).to(x.dtype)


@biased.implementation
def drops_a_term(x, w, bias):
    return in_fp32(x[:, 1:], w[:, 1:], bias)


@biased.implementation
def sums_in_16_bits(x, w, bias):
    parts = (in_fp32(a, b, 0) for a, b in zip(x.split(100, 1), w.split(100, 1), strict=True))
    return sum((part.bfloat16() for part in parts), bias.bfloat16()).to(x.dtype)


def _per_head(model, tokens):
    return {"heads": {"tokens": tokens, "heads": model.heads, "dim": model.head_dim}}


def _gather_operands(tokens, heads, dim):
    return {
        "state": km.InOut(tokens, heads, dim),
        "table": km.Weight(7, dim),
        "index": km.Input(tokens, heads, dtype=torch.int32, low=0, high=6),
        "steps": km.Output(tokens, heads, dim, dtype="int32"),
    }


@km.define(_gather_operands, shapes=_per_head, gain=8)
def gather_add(state, table, index, gain):
    return {"steps": (table[index] * gain).floor(), "state": state + table[index]}


@gather_add.implementation
def in_place(state, table, index, steps, gain, heads):
    assert state.shape[1] == heads
    state += table[index]
    steps.copy_((table[index] * gain).floor())


@gather_add.implementation
def one_step_off(state, table, index, steps, gain, heads):
    in_place(state, table, index, steps, gain, heads)
    steps[0, 0, 1].add_(1)


def _step_operands(rows, cols):
    return {"x": km.Input(rows, cols), "y": km.Output(rows, cols)}


@km.define(_step_operands, shapes="softmax")
def staircase(x):
    """Many a 16-bit x lies right on a step."""
    return (16 * x).floor()


@staircase.implementation
def rounds_up(x):
    return (16 * x).ceil() - 1
