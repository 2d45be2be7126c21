import sys
from itertools import product

import numpy as np
import pytest
import torch
from scipy.optimize import isotonic_regression
from sklearn.ensemble import RandomForestClassifier

from monai_ext import methods as M
from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.engines.workflow import load_config
from monai_ext.errors import InputError
from monai_ext.inference.bundles import find_bundle
from monai_ext.methods.base import targets
from monai_ext.methods.rnet import corrupt
from monai_ext.methods.sdf import clamped_error
from monai_ext.methods.surface_regression import column_maximum, shortest_path, soft_argmax
from monai_ext.networks.blocks import fold_norms
from monai_ext.networks.forest import Forest
from monai_ext.networks.graph_search import optimal_surfaces
from monai_ext.networks.ordering import order_by_precision, order_top_down
from monai_ext.transforms import BScans, SignedDistance

METHODS = [getattr(M, name) for name in M.__all__ if name not in ("Method", "Prediction")]
NETWORKS = [method for method in METHODS if method is not M.ForestGraph]


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_precision_ordering_is_weighted_isotonic_regression(count):
    generator = torch.Generator().manual_seed(count)
    rows = 300 + 5 * torch.randn(2, count, 30, generator=generator)
    sigma = torch.randn(2, count, 30, generator=generator).exp()
    ordered = order_by_precision(rows, sigma)
    assert (ordered.diff(dim=1) >= 0).all()
    for column in range(30):
        expected = isotonic_regression(rows[1, :, column], weights=sigma[1, :, column] ** -2).x
        np.testing.assert_allclose(ordered[1, :, column], expected, atol=1e-3)


def test_top_down_ordering_is_the_published_recursion():
    rows = torch.randn(3, 6, 20, generator=torch.Generator().manual_seed(0))
    expected = rows.clone()
    for index in range(1, 6):
        expected[:, index] = expected[:, index - 1] + (rows[:, index] - expected[:, index - 1]).relu()
    torch.testing.assert_close(order_top_down(rows), expected)


@pytest.mark.parametrize("bundle", ["sdf", "psdf", "mcdo", "deep_ensemble"])
@pytest.mark.parametrize("clamp", [29, torch.inf])
def test_a_perfect_sdf_returns_its_boundary_at_any_depth(bundle, clamp):
    method = load_config(find_bundle(bundle), "inference").get_parsed_content("network_def")
    rows = torch.tensor([30.25, 120.5, 248.0, 400.1, 465.7]).expand(1, 8, 5)
    distances = SignedDistance()(rows, 496).clamp(-clamp, clamp)
    found = method.decode(distances if bundle == "sdf" else distances.repeat(1, 2, 1, 1)).boundaries
    torch.testing.assert_close(found, rows, atol=0.01, rtol=0)


def test_clamping_keeps_a_gradient_where_the_prediction_is_wrongly_beyond_it():
    predicted = torch.tensor([50.0, 50.0, -50.0], requires_grad=True)
    clamped_error(predicted, torch.tensor([100.0, 3.0, 100.0]), 29).abs().sum().backward()
    assert predicted.grad.tolist() == [0, 1, -1]


def test_surface_decoders():
    rows = 20.5 + torch.arange(12.0) * 0.5
    logits = -((torch.arange(48.0)[:, None] - rows) ** 2)[None, None] / 4
    torch.testing.assert_close(soft_argmax(logits)[0, 0], rows)
    logits[0, 0, 2, 6] = 1
    assert column_maximum(logits)[0, 0, 6] == 2
    assert (shortest_path(logits)[0, 0] - rows).abs().max() <= 0.5


def test_split_votes_give_the_dominant_mode_and_a_large_sigma():
    method = M.OrderedPSDF(["a"], smoothing=0)
    output = torch.zeros(1, 5, 100, 2)
    output[0, 0], output[0, 2], output[0, 4] = -30, -3, 20
    output[0, 0, 20], output[0, 1, 20] = 0, 0.3
    output[0, 0, 70, 1] = -0.5
    rows, sigma, *_ = method.decode(output)
    torch.testing.assert_close(rows[0, 0], torch.tensor([40.8, 40.8]))
    assert sigma[0, 0, 0] < 0.5 < 3 < sigma[0, 0, 1]


@pytest.mark.parametrize("method", NETWORKS)
def test_missing_labels_give_finite_gradients_and_folding_changes_nothing(method):
    torch.manual_seed(0)
    network = method(["a", "b", "c"])
    boundaries = torch.tensor([20.0, 30.0, 90.0]).view(1, 3, 1).repeat(5, 1, 64)
    boundaries[:, :, :20] = boundaries[0] = torch.nan
    labels = BScans.of(torch.rand(5, 64, 64), boundaries)
    network.loss(network(labels.image[:, None]), labels).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    with torch.no_grad():
        before = network.eval()(labels.image[:1, None])
        fold_norms(network)
        torch.testing.assert_close(network(labels.image[:1, None]), before, atol=0.02, rtol=0.01)


def banded_scans(generator, count):
    """Noisy B-scans of 64 x 32 with one bright, sloping band, whose edges are the two boundaries."""
    start, slope, thickness = torch.rand(3, count, 1, 1, generator=generator)
    top = 10 + 24 * start + (slope - 0.5) * torch.linspace(-4, 4, 32)
    rows = torch.cat((top, top + 8 + 10 * thickness), 1)
    below = (torch.arange(64.0)[:, None] + 0.5 - rows[:, :, None]).clamp(0, 1)
    return BScans.of(below[:, 0] - below[:, 1] + 0.1 * torch.randn(count, 64, 32, generator=generator), rows)


def error_on_unseen_scans(method):
    scans = banded_scans(torch.Generator().manual_seed(1), 8)
    with torch.no_grad():
        found = method.eval().decode(method(scans.image[:, None])).boundaries
    return float((found - targets(scans, found.shape[2])[0]).abs().mean())


SMALL = {
    M.OrderedPSDF: {"widths": (8, 16)},
    M.DeepEnsemble: {"members": 2},
    M.MonteCarloDropout: {"samples": 3},
    **{method: {"width": 8, "rows": 64} for method in (M.SurfaceRegression, M.LayerSum, M.ThicknessRegression)},
}


@pytest.mark.parametrize("method", [method for method in NETWORKS if method is not M.RNet])
def test_each_network_learns(method):
    torch.manual_seed(0)
    # Direct regression is the slowest to learn, here as in the paper. The best constant guess is 6 rows off.
    steps, limit = (90, 4.5) if issubclass(method, M.Regression) else (50, 3)
    network = method(["a", "b"], **SMALL.get(method, {}))
    optimizer = torch.optim.Adam(network.parameters(), 0.02 if method is M.OrderedPSDF else 0.007, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        scans = banded_scans(torch.default_generator, 4)
        optimizer.zero_grad()
        network.loss(network(scans.image[:, None]), scans).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
        optimizer.step()
        schedule.step()
    assert error_on_unseen_scans(network) < limit


def test_rnets_corruption_has_defects_of_either_sign():
    torch.manual_seed(0)
    change = corrupt(torch.zeros(4, 9, 64, 64))
    local_means = torch.nn.functional.avg_pool2d(change, 8)
    assert local_means.max() > 0.5 and local_means.min() < -0.5
    assert local_means.abs().median() < 0.1


def test_the_forest_learns():
    torch.manual_seed(0)
    method, scans = M.ForestGraph(["a", "b"], trees=4, leaves=50), banded_scans(torch.default_generator, 24)
    method.forest.grow(range(4), *method.samples(scans), seed=0)
    method.fit_limits(scans.boundaries)
    assert error_on_unseen_scans(method) < 0.5


def test_the_stored_forest_votes_as_scikit_learn_does():
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 5)).astype(np.float32)
    classes = np.where(features[:, 0] * features[:, 1] > 0.1, 3, features[:, 2] > 0)
    fitted = RandomForestClassifier(3, max_depth=6, max_leaf_nodes=20, random_state=0).fit(
        features[:400], classes[:400]
    )
    forest = Forest(4, trees=5, leaves=20, depth=6)
    for index, estimator in enumerate(fitted.estimators_):
        forest.store(index, estimator.tree_, [0, 1, 3])
    found = forest(torch.from_numpy(features[400:]))
    np.testing.assert_allclose(found[:, [0, 1, 3]], fitted.predict_proba(features[400:]), atol=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_the_graph_search_finds_what_trying_everything_finds(seed):
    cost, step_cost = np.random.default_rng(seed).random((2, 5, 3)), 0.1 * (seed % 2)
    max_step, gaps = np.array([1, 2]), np.array([[seed % 3, 2]])
    surfaces = np.array(list(product(range(5), repeat=6))).reshape(-1, 2, 3)
    steps, gap = np.abs(np.diff(surfaces, axis=2)), surfaces[:, 1] - surfaces[:, 0]
    allowed = (steps <= max_step[:, None]).all((1, 2)) & ((gap >= gaps[0, 0]) & (gap <= gaps[0, 1])).all(1)
    total = cost[np.arange(2)[:, None], surfaces, np.arange(3)].sum((1, 2)) + step_cost * steps.sum((1, 2))
    best = surfaces[np.where(allowed, total, np.inf).argmin()]
    np.testing.assert_array_equal(optimal_surfaces(cost, max_step, gaps, step_cost), best)


def test_the_graph_search_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "maxflow", None)
    with pytest.raises(InputError, match=r"\.\[graph\]"):
        optimal_surfaces(np.zeros((1, 5, 3)), np.array([1]), np.zeros((0, 2), int))


def test_sizes_match_the_papers():
    def millions(network):
        return sum(parameter.numel() for parameter in network.parameters()) / 1e6

    assert millions(M.SurfaceRegression(DUKE_BOUNDARIES)) == pytest.approx(0.93, abs=0.01)
    with torch.device("meta"):
        assert 60 < millions(M.ProbabilisticSDF(["ILM", "RPE", "BM"], size="paper")) < 80
