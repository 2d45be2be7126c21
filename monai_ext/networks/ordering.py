"""Layers that put (N, boundaries, A-scans) rows in top-down order."""

import torch
from torch import Tensor


def order_top_down(rows: Tensor) -> Tensor:
    """He et al.'s topology guarantee, s[m] = s[m-1] + ReLU(s[m] - s[m-1]), which is a running maximum."""
    return rows.cummax(1).values


def order_by_precision(rows: Tensor, sigma: Tensor) -> Tensor:
    """The ordered rows nearest to `rows` in units of `sigma`: where two cross, the less certain gives way.

    This is weighted isotonic regression in closed form: the largest over starts j <= i of the smallest over
    ends k >= i of the weighted mean of rows j to k.
    """
    weight = sigma.double() ** -2
    zero = torch.zeros_like(weight[:, :1])
    weights, sums = (torch.cat((zero, values.cumsum(1)), 1) for values in (weight, weight * rows))
    count = rows.shape[1]
    means = ((sums[:, None, 1:] - sums[:, :-1, None]) / (weights[:, None, 1:] - weights[:, :-1, None])).float()
    smallest = means[:, :, -1]
    ordered = []
    for index in reversed(range(count)):
        smallest = smallest[:, : index + 1].minimum(means[:, : index + 1, index])
        ordered.append(smallest.amax(1))
    return torch.stack(ordered[::-1], 1)
