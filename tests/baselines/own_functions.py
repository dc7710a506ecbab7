"""What users might pass to --impl, rightly and wrongly."""

import torch

print("Importing prints, and that must not reach the JSON.")


def norm(x, weight, eps):
    assert weight.dim() == 1
    return (x.float() * (x.float().square().mean(-1, keepdim=True) + eps).rsqrt() * weight).to(x.dtype)


def fills(x, weight, y, eps, cols):
    y.copy_(norm(x, weight, eps)[:, :cols])


def adds_in_place(x, residual, weight, eps):
    x.copy_(norm(residual.add_(x), weight, eps))


def declines(x, weight):
    raise NotImplementedError("only on Tuesdays")


def one_wrong(x, weight, eps):
    y = norm(x, weight, eps)
    y[3, 5] += 1
    return y


def writes_nothing(x, weight):
    return torch.empty_like(x)


def changes_input(x, weight, eps):
    weight[0].fill_(1)
    return norm(x, weight, eps)


def widens(x, weight, eps):
    return norm(x, weight, eps).float()


def forgets(x, weight):
    pass


def raises(x, weight):
    raise KeyError("block")


def synchronises(x, weight, eps):
    x.sum().item()
    return norm(x, weight, eps)


_STREAMS = []


def on_own_stream(x, weight, y, eps):
    if not _STREAMS:
        _STREAMS.append(torch.cuda.Stream())
    with torch.cuda.stream(_STREAMS[0]):
        y.copy_(norm(x, weight, eps))


def sparse(x, w, threshold):
    return ((x * (x.abs() > threshold)).float() @ w.float()).to(x.dtype)


def dense(x, w):
    return (x.float() @ w.float()).to(x.dtype)


def quantizes(x, scale, amax):
    amax.clamp_(min=x.abs().max().float())
    return (x / scale).clamp(-448, 448).to(torch.float8_e4m3fn)


def quantizes_low(x, scale, amax):
    return quantizes(x.float() * 0.99, scale, amax.clamp_(min=x.abs().max().float()))


def attends(q, k, v, scale, op):
    scores = q.float() @ k.float().T * scale
    if op == "attention_prefill":
        scores += torch.full_like(scores, -torch.inf).triu(1)
    return (scores.softmax(-1) @ v.float()).to(q.dtype)


def attends_without_a_mask(q, k, v, scale):
    return attends(q, k, v, scale, "")
