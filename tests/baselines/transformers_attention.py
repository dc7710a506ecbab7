"""transformers' own attention and masks, in float64, as implementations of a contiguous case."""

from types import SimpleNamespace

import torch
from transformers import masking_utils
from transformers.models.deepseek_v3 import modeling_deepseek_v3
from transformers.models.gemma2 import modeling_gemma2
from transformers.models.gpt_oss import modeling_gpt_oss


def _heads(q, k, v, batch, context, q_heads):
    """Each as [sequence, head, token, dim]. transformers knows no expired keys, and so no NaN in them."""
    cached = (each.double().nan_to_num().view(batch, -1, context, each.shape[1]) for each in (k, v))
    return q.double().view(batch, len(q) // batch, q_heads, -1).transpose(1, 2), *cached


def _attend(model, q, k, v, scale, window=None, sinks=None, **options):
    sees = masking_utils.sliding_window_causal_mask_function(window) if window else masking_utils.causal_mask_function
    tokens = torch.arange(k.shape[2], device=q.device)
    mask = torch.where(sees(0, 0, tokens[-q.shape[2] :, None], tokens), 0, -torch.inf)[None, None]
    module = SimpleNamespace(num_key_value_groups=q.shape[1] // k.shape[1], training=False, sinks=sinks)
    return model.eager_attention_forward(module, q, k, v, mask, scaling=scale, **options)[0]


def gemma2(q, k, v, scale, batch, context, q_heads, softcap, window=None, queries=None):
    heads = _heads(q, k, v, batch, context, q_heads)
    return _attend(modeling_gemma2, *heads, scale, window, softcap=softcap).to(q.dtype)


def gpt_oss(q, k, v, scale, batch, context, q_heads, sinks, window=None, queries=None):
    return _attend(modeling_gpt_oss, *_heads(q, k, v, batch, context, q_heads), scale, window, sinks.double()).to(
        q.dtype
    )


def deepseek(q, k, v, scale, batch, context, q_heads, dim, v_dim):
    return _attend(modeling_deepseek_v3, *_heads(q, k, v, batch, context, q_heads), scale).to(q.dtype)


def deepseek_unabsorbed(q, k, scale, batch, context, q_heads, latent, queries=None):
    """Expands the cache through a kv_b for each head. That is orthogonal, so what absorbed it can be undone."""
    wide, row, _ = _heads(q, k, k, batch, context, q_heads)
    drawn = torch.randn(2, q_heads, latent, latent, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    to_keys, to_values = torch.linalg.qr(drawn).Q.to(q.device)
    wide = torch.cat([wide[..., :latent] @ to_keys, wide[..., latent:]], -1)
    keys = torch.cat([row[..., :latent] @ to_keys, row[..., latent:].expand(-1, q_heads, -1, -1)], -1)
    y = _attend(modeling_deepseek_v3, wide, keys, row[..., :latent] @ to_values, scale)
    return torch.einsum("bthv,hlv->bthl", y, to_values).to(q.dtype)
