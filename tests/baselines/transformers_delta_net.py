"""transformers' own gated delta net as implementations of a case in fp32, and the same with one fault each."""

import inspect

import torch
from torch.nn import functional
from transformers.models.qwen3_next import modeling_qwen3_next as qwen


def _step_in_slots(step, pool, slots):
    """`step` takes the sequences' states, and gives their outputs and new states."""
    is_real = slots >= 0
    y, states = step(pool[slots.long()])
    pool[slots[is_real].long()] = states[is_real]
    return y.flatten(1) * is_real[:, None]


def convolution(x, conv_weight, state, slots, width):
    def step(states):
        # transformers holds one token more than it needs.
        states = functional.pad(states.transpose(1, 2), (1, 0))
        y = inspect.unwrap(qwen.causal_conv1d_update)(x[..., None], states, conv_weight, activation="silu")
        return y, states[..., 1:].transpose(1, 2)

    return {"y": _step_in_slots(step, state.unflatten(0, (-1, width - 1)), slots)}


def _recurrence(softplus=functional.softplus, change_slots=lambda slots: slots, change_keys=lambda heads: heads, eps=1):
    def delta_rule(q, k, v, a, b, a_log, dt_bias, state, slots, k_heads, v_heads, dim):
        q, k = (change_keys(each.view(len(each), 1, k_heads, dim)) / eps**0.5 for each in (q, k))
        gates = {"g": (-a_log.exp() * softplus(a + dt_bias))[:, None], "beta": b.sigmoid()[:, None]}

        def step(states):
            return inspect.unwrap(qwen.torch_recurrent_gated_delta_rule)(
                q,
                k,
                v.view(len(v), 1, v_heads, -1),
                **gates,
                initial_state=states,
                output_final_state=True,
                use_qk_l2norm_in_kernel=True,
            )

        return {"y": _step_in_slots(step, state.unflatten(0, (-1, v_heads, dim)), change_slots(slots))}

    return delta_rule


recurrence = _recurrence()
softplus_overflows = _recurrence(softplus=lambda x: x.exp().log1p())
ignores_slots = _recurrence(change_slots=lambda slots: torch.arange(len(slots)))
updates_padding = _recurrence(change_slots=lambda slots: slots.clamp(min=0))
tiles_key_heads = _recurrence(change_keys=lambda heads: heads.repeat(1, 1, 3, 1))
has_another_eps = _recurrence(eps=1.01)


def norm(x, gate, weight, dim, eps):
    module = qwen.Qwen3NextRMSNormGated(dim, eps)
    module.weight.data = weight
    return module(x.view(-1, dim), gate.view(-1, dim)).detach()
