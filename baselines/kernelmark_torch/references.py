"""What the float64 references of several families share."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kernelmark_torch.check import Expected, pieces


def by_rows(*matrices: Tensor) -> Iterator[tuple[int, list[Tensor]]]:
    """The first row of each piece, and that piece of each matrix."""
    for rows in pieces(*matrices[0].shape):
        yield rows.start, [matrix[rows].double() for matrix in matrices]


def product(x: Tensor, w: Tensor, first_col: int = 0) -> Iterator[Expected]:
    """x w, whose terms are bounded by the lengths of their vectors."""
    for cols in pieces(w.shape[1], w.shape[0]):
        right = w[:, cols].double()
        for rows in pieces(x.shape[0], max(right.shape)):
            left = x[rows].double()
            terms = torch.outer(left.norm(dim=1), right.norm(dim=0))
            yield Expected("y", left @ right, terms, x.shape[1], rows.start, first_col + cols.start)
