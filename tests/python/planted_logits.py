"""Samplers and cross-entropies. Some are right in other ways than ours, and the rest have one fault each."""

import torch
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper


def _kept(logits, temperature, top_k, top_p, min_p, *, more_k=0, drops_crossing=False, jointly=False):
    """The weights, by id. Of equal logits, the last ranks first."""
    ranked, ids = (each.flip(-1) for each in logits.float().sort(stable=True))
    ranks = torch.arange(ranked.shape[1], device=ids.device)
    top_k = torch.where((top_k > 0) & (temperature > 0), top_k + more_k, torch.where(temperature > 0, 2**30, 1))
    every = ((ranked - ranked[:, :1]) / torch.where(temperature > 0, temperature, 1)[:, None]).exp()
    weights = every * (ranks < top_k[:, None])
    sums = weights.cumsum(-1) - (0 if drops_crossing else weights)
    in_nucleus = sums < top_p[:, None] * (every if jointly else weights).sum(-1, keepdim=True)
    kept = (in_nucleus | (top_p[:, None] >= 1)) & (weights >= min_p[:, None]) | (ranks == 0)
    return torch.zeros_like(weights).scatter(1, ids, weights * kept)


def _by_id(weights, uniform, *, right=True):
    sums = weights.double().cumsum(-1)
    return torch.searchsorted(sums, uniform[:, None] * sums[:, -1:], right=right).int()


def _sampler(draw=_by_id, change=lambda given: {}, **fault):
    def sample(logits, uniform, temperature, top_k, top_p, min_p):
        given = {"logits": logits, "temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
        return draw(_kept(**given | change(given), **fault), uniform)

    return sample


def _with(name, change):
    return _sampler(change=lambda given: {name: change(given[name])})


def _only_the_best(logits):
    return torch.where(logits >= logits.topk(64).values[:, -1:], logits, -torch.inf)


in_id_order = _sampler()
own_random_numbers = _sampler(lambda p, _uniform: (p / torch.empty_like(p).exponential_()).argmax(-1).int())


def logits_warpers(logits, uniform, temperature, top_k, top_p, min_p):
    """transformers' own, which keep every tie of top_k. They take one setting for all rows."""
    rows = []
    for row, t, k, p, m in zip(
        logits.double(), *(each.tolist() for each in (temperature, top_k, top_p, min_p)), strict=True
    ):
        scores = row[None] / (t or 1)
        for warper in (TopKLogitsWarper((k or len(row)) if t else 1), TopPLogitsWarper(p), MinPLogitsWarper(m)):
            scores = warper(None, scores)
        rows.append(scores.softmax(-1))
    return _by_id(torch.cat(rows), uniform)


always_greedy = _with("temperature", torch.zeros_like)
ignores_temperature = _with("temperature", torch.sign)
never_greedy = _with("temperature", lambda t: torch.where(t > 0, t, 1))
ignores_top_k = _with("top_k", torch.zeros_like)
ignores_top_p = _with("top_p", torch.ones_like)
ignores_min_p = _with("min_p", torch.zeros_like)
takes_the_first_rows_filters = _with("top_k", lambda k: k[:1].expand_as(k))
has_64_candidates = _with("logits", _only_the_best)
one_too_many = _sampler(more_k=1)
one_too_few = _sampler(change=lambda given: {"top_k": given["top_k"] - (given["top_k"] > 1).int()})
drops_the_crossing_token = _sampler(drops_crossing=True)
filters_jointly = _sampler(jointly=True)
evenly_among_the_kept = _sampler(lambda weights, uniform: _by_id(weights > 0, uniform))
draws_a_masked_token_at_0 = _sampler(lambda weights, uniform: _by_id(weights, uniform, right=False))
overruns_near_1 = _sampler(lambda weights, uniform: _by_id(weights, uniform + 2**-24))


def _cross_entropy(*, heeds_ignored=True, has_slope=True, smooths_gradient=True, has_max=True, last_tile=0):
    def loss_and_gradient(logits, targets, grad_scale, ignore_index, label_smoothing, softcap):
        z = softcap * (logits.float() / softcap).tanh() if softcap else logits.float()
        cols = z.shape[1]
        is_target = (torch.arange(cols, device=z.device) == targets[:, None]) & (targets[:, None] < cols - last_tile)
        z_less_max = z - z.amax(-1, keepdim=True) if has_max else z
        log_p = z_less_max - z_less_max.exp().sum(-1, keepdim=True).log()
        labels = is_target * (1 - label_smoothing) + label_smoothing / cols
        gradient = (log_p.exp() - (labels if smooths_gradient else is_target.float())) * grad_scale
        if softcap and has_slope:
            gradient = gradient * (1 - (z / softcap).square())
        counts = (targets[:, None] != ignore_index) | (not heeds_ignored)
        return (gradient * counts).to(logits.dtype), -torch.where(counts & (labels > 0), labels * log_p, 0).sum(-1)

    return loss_and_gradient


by_the_formula = _cross_entropy()
trains_on_ignored_rows = _cross_entropy(heeds_ignored=False)
lacks_the_softcaps_slope = _cross_entropy(has_slope=False)
smooths_only_the_loss = _cross_entropy(smooths_gradient=False)
has_no_max = _cross_entropy(has_max=False)
misses_the_last_target = _cross_entropy(last_tile=1)
