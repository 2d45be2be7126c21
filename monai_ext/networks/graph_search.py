"""All surfaces of a B-scan at once, as one minimum cut (Li et al. 2006, Garvin et al. 2008)."""

import numpy as np

from monai_ext.errors import InputError

UNCUTTABLE = 1e9


def optimal_surfaces(cost: np.ndarray, max_step: np.ndarray, gaps: np.ndarray, step_cost: float = 0.0) -> np.ndarray:
    """The (K, columns) whole rows with the least total cost that keep within the limits.

    Args:
        cost: (K, rows, columns) for a surface to pass through each pixel.
        max_step: (K,) rows that each surface may move between neighbouring columns.
        gaps: (K - 1, 2) least and greatest rows from each surface to the next. The least must fit in the image.
        step_cost: added for each row that a surface moves between neighbouring columns.
    """
    try:
        import maxflow
    except ModuleNotFoundError:
        raise InputError('forest_graph needs PyMaxflow: in the clone, run pip install ".[graph]"') from None

    count, rows, _ = cost.shape
    graph = maxflow.GraphFloat(cost.size, 5 * cost.size)
    # A node is on the source's side if its surface is at its row or below, so each column's costs telescope.
    nodes = graph.add_grid_nodes(cost.shape)
    weight = np.diff(cost, axis=1, prepend=0).astype(float)
    weight[:, 0] = -UNCUTTABLE
    for upper, (least, _) in enumerate(gaps):
        weight[upper, rows - least :] = UNCUTTABLE
    graph.add_grid_tedges(nodes, np.maximum(-weight, 0), np.maximum(weight, 0))

    def link(start: np.ndarray, end: np.ndarray, forward: float = UNCUTTABLE, backward: float = 0.0) -> None:
        graph.add_edges(start.ravel(), end.ravel(), np.full(start.size, forward), np.full(start.size, backward))

    def implies(start: np.ndarray, end: np.ndarray, offset: int) -> None:
        """A surface at or below a row of `start` puts that of `end` at or below that row plus `offset`."""
        shared = max(rows - abs(offset), 0)
        link(start[max(-offset, 0) :][:shared], end[max(offset, 0) :][:shared])

    for surface, own in enumerate(nodes):
        implies(own, own, -1)
        implies(own[:, 1:], own[:, :-1], -max_step[surface])
        implies(own[:, :-1], own[:, 1:], -max_step[surface])
        link(own[:, 1:], own[:, :-1], step_cost, step_cost)
        if surface < count - 1:
            least, greatest = gaps[surface]
            implies(own, nodes[surface + 1], least)
            implies(nodes[surface + 1], own, -greatest)
    graph.maxflow()
    return (~graph.get_grid_segments(nodes)).sum(1) - 1
