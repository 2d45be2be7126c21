import json

import numpy as np
import pytest
import torch
from PIL import Image

import monai_ext
from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.data.batches import RandomBatches
from monai_ext.data.examples import Example
from monai_ext.data.manifest import Manifest
from monai_ext.data.phantom import make_phantom
from monai_ext.data.teaching import SPACING, label_scan
from monai_ext.data.teaching.lines import DOUBT_RANGE, fit_lines, smooth
from monai_ext.data.teaching.views import Views
from monai_ext.engines import BScanTrainer, SelfTraining
from monai_ext.engines.weights import read_weights
from monai_ext.errors import InputError
from monai_ext.methods import OrderedPSDF
from monai_ext.networks.bridging import bridge
from monai_ext.resources import shipped
from monai_ext.scan import Scan, Surfaces
from monai_ext.transforms import AddMirroredd, RandAtrophy, RandDrusen, RandNeovascular
from tests.bundle_runs import train

X = np.arange(400)
NAMES = ["ILM", "IS-OS", "OS-RPE", "BM"]
LINES = np.array([40, 100, 110, 118])[:, None] + 0.05 * X


def views(rows, sigma=1):
    rows = np.broadcast_to(rows, (4, *rows.shape[-2:]))
    return Views(rows, np.full(rows.shape, sigma), np.zeros((4, len(X)), bool), None)


def test_the_spline_is_the_least_squares_one():
    random = np.random.default_rng(0)
    values, weight = random.normal(size=(2, 30)) ** 2
    bend = np.diff(np.eye(30), 2, axis=0)
    expected = np.linalg.solve(np.diag(weight) + 3**4 * bend.T @ bend, weight * values)
    np.testing.assert_allclose(smooth(values, weight, 3), expected, atol=1e-6)


def test_where_views_disagree_a_line_is_bridged_and_in_doubt():
    rows = np.stack([LINES] * 4)
    rows[:2, 0, 200:210] += 30
    lines, doubt = fit_lines(views(rows), NAMES, {})
    np.testing.assert_allclose(lines, LINES, atol=1)
    assert (doubt[0, 100], doubt[0, 205]) == DOUBT_RANGE


def test_bm_does_not_climb_into_a_scar_even_if_all_views_do():
    rows = LINES.copy()
    rows[1:3, 150:250] -= 40
    rows[3, 180:220] -= 25
    np.testing.assert_allclose(fit_lines(views(rows), NAMES, {})[0][3], LINES[3], atol=0.5)


@pytest.mark.parametrize(
    ("wall", "sigma"),
    [(300 * (1 - np.linspace(-1, 1, len(X)) ** 2), 3), (-35 * np.exp(-(((X - 200) / 40) ** 2)), 1)],
    ids=["myopic bowl", "plain dome"],
)
def test_bm_follows_the_shape_of_the_eye(wall, sigma):
    rows = LINES + wall
    np.testing.assert_allclose(fit_lines(views(rows, sigma), NAMES, {})[0][3], rows[3], atol=1)


@pytest.mark.parametrize(
    ("roof", "floor", "ipl_inl", "inl_opl", "opl_onl"),
    [
        (62, 130, 60, 129.5, 131),  # Fills the middle layers.
        (45, 130, 44.5, 129.5, 131),  # Reaches into the ganglion cells.
        (78, 130, 60, 77.5, 77.5),  # Leaves room for the INL.
        (110, 130, 60, 90, 100),  # Crossed by no line.
    ],
)
def test_inner_lines_go_round_a_cyst(roof, floor, ipl_inl, inl_opl, opl_onl):
    rows = np.array([20, 30, 60, 90, 100, 150, 160, 168])[:, None] + 0.0 * X
    cyst = np.zeros((200, len(X)), bool)
    cyst[roof:floor, 150:250] = True
    cyst[:, 199:202] = False  # A thin wall parts it in two.
    lines, _ = fit_lines(views(rows), DUKE_BOUNDARIES, {}, cyst)
    np.testing.assert_allclose(lines[2:5, 200], [ipl_inl, inl_opl, opl_onl], atol=0.5)
    np.testing.assert_allclose(lines[:, :130], rows[:, :130], atol=0.5)


def test_an_outline_of_subretinal_fluid_lifts_the_photoreceptors():
    fluid = np.zeros((200, len(X)), bool)
    fluid[85:115, 150:250] = True
    lines, _ = fit_lines(views(LINES), NAMES, {"SRF": fluid})
    assert (lines[1, 160:240] < 85).all()
    np.testing.assert_allclose(lines[:, :130], LINES[:, :130], atol=0.5)


def test_fluid_labels_follow_what_is_known_of_the_scan():
    """The teacher calls a dark and a bright patch fluid, and the ellipsoid zone has a gap."""
    depth = np.arange(200)[:, None] + np.zeros((1, 128))
    image = np.select([depth < 40, depth < 100, depth < 118], [10, 90, 220], 60).astype(np.uint8)
    image[60:75, 20:40] = image[60:75, -40:-20] = 10
    image[100:110, 50:78] = 90
    found = np.zeros((1, *image.shape), bool)
    found[0, 60:75, 20:108] = True
    rows = np.broadcast_to(LINES[None, :, :1], (1, 4, 128))

    def labels(**known):
        scan = Scan(image[None], SPACING)
        return next(label_scan(lambda _: Surfaces.from_labels(rows, NAMES, found), scan, NAMES, **known))

    unlabelled = labels(lesions={})
    assert [unlabelled.fluid[place] for place in ((67, 30), (67, 64), (90, 64))] == [1, -1, 0]
    assert (unlabelled.doubt[1, 10], unlabelled.doubt[1, 64]) == DOUBT_RANGE
    assert not labels(lesions={}, dry=True).fluid.any()
    drawn = np.zeros_like(found)
    drawn[0, 62:70, 22:30] = True
    assert np.array_equal(labels(lesions={"IRF": drawn}).fluid, drawn[0])


def test_sources_are_drawn_by_weight_whatever_their_size():
    def example(source, value):
        rows = torch.ones(1, 8)
        return Example(torch.full((8, 8), value, dtype=torch.uint8), rows, None, 0 * rows[0], 0 * rows, source)

    examples = [example("few", 255), *[example("many", 0)] * 50]
    batches = RandomBatches(examples, AddMirroredd(), 400, torch.device("cpu"), {"few": 3}).set_random_state(0)
    assert next(iter(batches)).image.mean() == pytest.approx(0.75, abs=0.06)


def test_bridging_removes_an_unsure_spike_and_keeps_a_sure_one():
    line = 50 + 2 * torch.arange(60.0).expand(1, 2, -1)
    rows, sigma = line.clone(), torch.full_like(line, 0.5)
    rows[..., 30:33] -= 20
    sigma[:, 0, 30:33] = 9
    bridged = bridge(rows, sigma, width=6, unsure=2.5)
    torch.testing.assert_close(bridged[:, 0], line[:, 0], atol=0.2, rtol=0)
    torch.testing.assert_close(bridged[:, 1], rows[:, 1], atol=0.1, rtol=0)


@pytest.mark.parametrize(("repulsion", "knows_fluid", "row"), [(0, True, 80.5), (1, True, 100.5), (1, False, 80.5)])
def test_votes_inside_fluid_give_way_to_those_at_its_floor(repulsion, knows_fluid, row):
    """Cells 30-49 are a cyst with a vote each, and its floor, cell 50, has a little more than one."""
    output = torch.zeros(1, 5, 64, 16)
    logits, _, _, fluid, visible = output[0]
    logits[:], fluid[:], visible[:] = -30, -15, 15
    logits[30:50], logits[50], fluid[30:50] = 0, 0.1, 15
    method = OrderedPSDF(["OPL-ONL"], fluid_repulsion=repulsion)
    method.knows_fluid.fill_(knows_fluid)
    np.testing.assert_allclose(method.decode(output).boundaries, row, atol=0.01)


def test_synthetic_lesions_keep_bm_and_unknown_fluid(small_phantom):
    scan, truth = small_phantom
    unknown = np.full(scan.image.shape, -1)
    edited = RandNeovascular(fluid_chance=1).set_random_state(0)(scan.image / 255, truth.boundaries, unknown)
    np.testing.assert_allclose(edited.boundaries[:, -1], truth.boundaries[:, -1], atol=1e-3)
    wet = edited.fluid > 0.9
    subretinal = (edited.y > edited.boundaries[:, 5, None]) & (edited.y < edited.boundaries[:, 6, None])
    assert wet.any() and subretinal[wet].all() and (edited.fluid[:, -1] == -1).all()
    faded = RandAtrophy(fading=(1, 1))(scan.image / 255, truth.boundaries)
    assert faded.doubt.amax((0, 2)).nonzero().tolist() == [[DUKE_BOUNDARIES.index("IS-OS")]]
    with pytest.raises(ValueError, match="no setting 'hieght'"):
        RandDrusen(hieght=(1, 2))


@pytest.fixture
def lab(tmp_path):
    """A lab's pictures with no boundaries drawn, and a function that writes their manifest."""
    for seed, folder in enumerate(("any", "any", "dry", "outlined")):
        scan, truth = make_phantom(shape=(1, 160, 96), spacing=(3.87, 11.3, 120), cysts=int(folder != "dry"), seed=seed)
        for place, picture in ((folder, scan.image[0]), ("masks", truth.fluid[0] * np.uint8(7))):
            (tmp_path / place).mkdir(exist_ok=True)
            Image.fromarray(picture).save(tmp_path / place / f"{seed}.png")

    def write(**changes):
        training = [
            {"images": "any/*.png", "spacing": 3.87},
            {"images": "dry", "dry": True, "source": "healthy"},
            {"images": "outlined", "lesions": "masks"},
        ]
        fields = {"format_version": 2, "boundaries": DUKE_BOUNDARIES, "training": training, "lesion_values": {"IRF": 7}}
        (tmp_path / "manifest.json").write_text(
            json.dumps({**fields, "sources": {"healthy": {"weight": 2}}, **changes})
        )
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 1}, '"label" is missing'),
        ({"sources": {}}, 'the source "healthy" is not among'),
        ({"sources": {"healthy": {"weight": 0}}}, 'source healthy: "weight" is 0'),
        ({"sources": {"healthy": {"licence": "$1"}}}, "does not start with"),
        ({"lesion_values": None}, '"lesion_values" is missing'),
        ({"lesion_values": {"cyst": 1}}, "IRF, SRF"),
        ({"training": [{"images": "any/*.tif"}]}, r"any/\*.tif: listed in"),
        ({"training": [{"images": "any", "lesions": "dry"}]}, "dry/0.png: not found"),
        ({"validation": [{"image": "any/1.png"}]}, "in both training and validation"),
    ],
)
def test_a_faulty_manifest_names_its_fault(lab, changes, message):
    folder = lab(**changes)
    with pytest.raises(InputError, match=message):
        Manifest(folder / "manifest.json", folder).checked("training")


def test_a_lab_adapts_the_model_with_no_drawing_and_can_resume(lab, monkeypatch):
    folder = lab()
    start = shipped("bundles") / "ordered_psdf_duke/models/model.pt"
    options = {"checkpoint": start, "max_epochs": 4, "epoch_length": 1, "label_rounds": 2, "batch_size": 2}
    whole = train("ordered_psdf", folder, folder / "whole", learning_rate=1e-4, **options)
    assert not list(whole.glob("checkpoints/model_labels/*"))
    assert "model-labelled" in (whole / "configs/metadata.json").read_text()
    scan, truth = make_phantom(shape=(1, 200, 160), spacing=(3.87, 11.3, 120), seed=9)
    result = monai_ext.segment(scan, whole)
    assert np.abs(result.boundaries - truth.boundaries).mean() < 2 and result.fluid is not None

    step = BScanTrainer._iteration

    def interrupted(self, engine, batch):
        if self.state.epoch == 4:
            raise KeyboardInterrupt
        return step(self, engine, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(BScanTrainer, "_iteration", interrupted)
        train("ordered_psdf", folder, folder / "resumed", learning_rate=1e-4, **options)
    monkeypatch.setattr(SelfTraining, "_label", None)  # The stored labels must serve.
    resumed = train("ordered_psdf", folder, folder / "resumed", learning_rate=1e-4, **options)
    torch.testing.assert_close(*(read_weights(run / "models/model.pt") for run in (whole, resumed)), atol=0, rtol=0)


def test_the_shipped_manifest_trains_on_no_test_scan(oct_data):
    manifest = Manifest("clinic", oct_data)
    images = [entry["image"] for split in ("training", "validation") for entry in manifest.listed[split]]
    clinic = [image for image in images if not image.startswith("duke_dme/")]
    assert len(set(clinic)) == len(clinic) == 1229
    assert all(image.split("/")[1] == "train" for image in clinic)
    assert {image[-6:-4] for image in images if image not in clinic} == {"06", "07", "08", "09", "10"}
