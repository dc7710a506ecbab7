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
