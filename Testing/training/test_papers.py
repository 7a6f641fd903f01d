"""The published networks at full size, and each 2D method from training to new cases."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn
from torch.utils.data import default_collate

from TumorSynthLib import Synthesizer, TumorSynthError
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.domain.labels import nested_regions
from TumorSynthLib.methods.paper.method import grades
from TumorSynthLib.methods.paper.slices import windows_over
from TumorSynthLib.models.model_file import Model
from TumorSynthTraining.augment import AugmentedDataset, Augmenter
from TumorSynthTraining.checkpoints import load_checkpoint
from TumorSynthTraining.data.axial import images_at, masks_at, random_slice
from TumorSynthTraining.data.cache import open_split
from TumorSynthTraining.data.semantic import class_count, deformed, semantic_map
from TumorSynthTraining.evaluation.measures.slices import circularity
from TumorSynthTraining.methods import TASKS
from TumorSynthTraining.networks.cbgan import CoarseToFineGenerator, FourDiscriminators
from TumorSynthTraining.networks.content import ContentFeatures
from TumorSynthTraining.networks.paper import PRINTED_BLOCKS, InpaintDiscriminator, InpaintNetwork, MaskNetwork
from TumorSynthTraining.presets import PRESETS, TaskSetup
from TumorSynthTraining.tasks.paper import InpaintTask, circles_of
from TumorSynthTraining.tasks.task import PublishedTask
from TumorSynthTraining.tasks.whole_scan import CBGANTask

CPU = torch.device("cpu")
TINY = ["--width", 4, "--steps", 2, "--batch-size", 2, "--device", "cpu", "--workers", 0]


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    for task in (PublishedTask, *TASKS["paper"]):
        monkeypatch.setattr(task, "validation_batches", 1)


@pytest.fixture(scope="module")
def vgg_state():
    """Random weights, under the names that torchvision and timm give VGG's layers."""
    layers = {
        "0": nn.Conv2d(3, 64, 3),
        "2": nn.Conv2d(64, 64, 3),
        "5": nn.Conv2d(64, 128, 3),
        "7": nn.Conv2d(128, 128, 3),
    }
    return nn.ModuleDict({"features": nn.ModuleDict(layers)}).state_dict()


@pytest.fixture(scope="module")
def vgg(vgg_state, tmp_path_factory):
    save_file(vgg_state, path := tmp_path_factory.mktemp("vgg") / "vgg.safetensors")
    return str(path)


def shapes_through(layers, *shape):
    features, shapes = torch.empty(2, *shape, device="meta"), []
    for layer in layers.to("meta"):
        features = layer(features)
        shapes.append(tuple(features.shape[1:3]))
    return shapes


def one_step(kind, setup, cache):
    task = kind(CPU, setup)
    example = kind.example(setup, open_split(cache, "train"), np.random.default_rng(0))
    return task, lambda: task.train_step(task.prepared(default_collate([example])))


def test_g_inpaint_and_d_inpaint_have_the_sizes_of_kims_table_2():
    network = InpaintNetwork(PRESETS["inpaint"].width, PRINTED_BLOCKS)
    assert shapes_through(network.image, 5, 256, 256) == [(32, 128), *[(128, 64)] * 4]
    assert shapes_through(network.mask, 1, 256, 256) == [(4, 128), (16, 64)]
    branch = [*[(256, 64)] * 4, (256, 128), (128, 128), (128, 256), (64, 256), (1, 256)]
    assert [shapes_through(each, 144, 64, 64) for each in network.branches] == [branch] * 4
    judged = shapes_through(InpaintDiscriminator(PRESETS["inpaint"].width), 5, 256, 256)
    assert judged == [(32, 128), (64, 64), *[(256, 64)] * 4, (64, 64), (1, 64), (1, 1)]


def test_the_default_networks_have_the_sizes_of_the_authors_code():
    masks = shapes_through(MaskNetwork(PRESETS["binary"].width), 2, 256, 256)
    assert masks == [(32, 256), (64, 128), (128, 64), *[(256, 32)] * 4, (128, 64), (64, 128), (32, 256), (1, 256)]
    branch = shapes_through(InpaintNetwork(PRESETS["inpaint"].width).branches[0], 144, 64, 64)
    assert branch == [*[(256, 64)] * 2, (256, 128), *[(128, 128)] * 2, (128, 256), *[(64, 256)] * 2, (1, 256)]


def test_cbgan_has_the_sizes_of_moks_section_4_2():
    with torch.device("meta"):
        network, judges = CoarseToFineGenerator(64, class_count(())), FourDiscriminators(64, class_count(()))
        judged = judges(torch.empty(2, 4 + class_count(()), 256, 256))
    down = [(64, 128), (128, 64), (256, 32), (512, 16)]
    assert shapes_through(network.coarse, class_count(()), 128, 128) == [*down, *[(1024, 8)] * 5, *down[::-1]]
    assert shapes_through(network.fine_down, class_count(()), 256, 256) == [(32, 256), (64, 128)]
    assert shapes_through(network.fine_up, 64, 128, 128) == [*[(64, 128)] * 3, (32, 256)]
    assert shapes_through(network.fused, 64, 256, 256) == [(64, 256), (64, 256), (4, 256)]
    assert [[layer.shape[1] for layer in layers] for layers in judged] == [[64, 128, 256, 512, 1]] * 4
    assert [layers[0].shape[2] for layers in judged] == [128, 64, 32, 16]


@pytest.mark.parametrize(
    ("method", "kind"), [(method, kind) for method in ("paper", "cbgan", "pix2pix") for kind in TASKS[method]]
)
@pytest.mark.slow
def test_one_step_at_the_published_size_moves_every_layer(method, kind, cache, vgg):
    task, step = one_step(kind, TaskSetup(width=PRESETS[kind.name].width, content_weights=vgg), cache)
    weights = [each for learner in task.learners.values() for each in learner.network.parameters() if each.ndim == 4]
    before = [weight.detach().clone() for weight in weights]
    assert all(loss.isfinite() for loss in step().values())
    assert not any(map(torch.equal, weights, before))


@pytest.mark.parametrize(
    ("kind", "without", "losses"),
    [
        (InpaintTask, (), "pixel content adversarial discriminator"),
        (InpaintTask, ("content", "adversarial"), "pixel"),
        (InpaintTask, ("pixel", "content"), "adversarial discriminator"),
        (CBGANTask, (), "boundary adversarial perceptual discriminator"),
        (CBGANTask, ("boundary", "coarse-to-fine"), "adversarial perceptual discriminator"),
    ],
)
def test_each_ablation_leaves_its_loss_out(kind, without, losses, cache, vgg):
    assert list(one_step(kind, TaskSetup(width=4, without=without, content_weights=vgg), cache)[1]()) == losses.split()


def test_the_content_loss_reads_either_kind_of_file_and_names_a_bad_one(vgg, vgg_state, tmp_path):
    torch.save(vgg_state, tmp_path / "vgg.pth")
    images = torch.rand(1, 4, 8, 8)
    assert torch.equal(ContentFeatures(vgg)(images)[1], ContentFeatures(str(tmp_path / "vgg.pth"))(images)[1])
    (tmp_path / "vgg.pth").write_bytes(b"no weights")
    with pytest.raises(TumorSynthError, match="--content-weights"):
        ContentFeatures(str(tmp_path / "vgg.pth"))


@given(st.integers(0, 1000))
def test_circles_keep_each_grades_area_and_the_centroid(seed):
    labels = np.zeros((96, 96, 1), np.uint8)
    rng = np.random.default_rng(seed)
    for label, side in ((2, 30), (3, 18), (1, 9)):
        (i, j), (height, width) = rng.integers(30, 45, 2), rng.integers(side // 2, side, 2)
        labels[i : i + height, j : j + width] = label
    regions = nested_regions(labels)
    circles = circles_of(regions)
    assert circles.sum((1, 2, 3)).tolist() == pytest.approx(regions.sum((1, 2, 3)), rel=0.04, abs=8)
    assert np.argwhere(circles[0].numpy()).mean(0) == pytest.approx(np.argwhere(regions[0]).mean(0), abs=0.3)
    assert np.array_equal(grades(torch.from_numpy(regions))[0], np.array([0, 1, 0.5, 0.75])[labels])


@given(st.integers(0, 1000), st.sampled_from([96, 128, 256]))
def test_windows_cover_any_tumor(seed, side):
    rng, tumor = np.random.default_rng(seed), torch.zeros(256, 256, dtype=torch.bool)
    for (i, j), (height, width) in zip(rng.integers(0, 200, (3, 2)), rng.integers(1, 56, (3, 2)), strict=True):
        tumor[i : i + height, j : j + width] = True
    windows = windows_over(tumor, side)
    assert all(tumor[window].shape == (side, side) for window in windows) and (side < 256 or len(windows) == 1)
    for window in windows:
        tumor[window] = False
    assert not tumor.any()


def test_circularity_is_1_for_a_disk_and_noise_along_its_edge_earns_little():
    distance = np.linalg.norm(np.indices((80, 80)) - 40, axis=0)
    noisy = distance + np.random.default_rng(0).normal(0, 0.7, distance.shape) < 25
    bar = np.pad(np.ones((10, 60), bool), 5)
    assert [circularity(mask) for mask in (distance < 25, noisy, bar)] == pytest.approx([1, 1, 0.41], abs=0.07)


def test_the_shipped_cbgan_draws_ventricles_and_a_tumor_where_its_source_has_them(patients):
    scan = find_scans(patients)[0].load()
    drawn = Augmenter("cbgan", "cpu")(scan, None)
    inside, labels = scan.volumes["t1"].array > 0, drawn.labels.array
    for name in ("t1", "t2"):
        assert np.corrcoef(drawn.volumes[name].array[inside], scan.volumes[name].array[inside])[0, 1] > 0.7
    assert drawn.volumes["t1c"].array[labels == 3].mean() > 1.2 * drawn.volumes["t1c"].array[labels == 2].mean()


def test_a_training_slice_is_on_the_papers_scale(cache):
    case, index = random_slice(open_split(cache, "train"), np.random.default_rng(0), tumor_only=True)
    labels, brain = masks_at(case, index)
    images = images_at(case, index, brain)
    assert images.shape == (4, 256, 256) and labels.any()
    assert images.min() >= -0.5 and images.max() <= 5
    # These are the z-scores of background and brain in a BraTS volume, if the brain were even.
    odds = 240 * 240 * 155 / case.array("brain").sum() - 1
    assert images[:, 0, 0].tolist() == pytest.approx([-(odds**-0.5)] * 4, rel=0.15)
    assert images[:, brain[..., 0]].median() == pytest.approx(odds**0.5, rel=0.15)
    assert set(semantic_map(labels, brain).unique().tolist()) <= {0, 1, 2, 4, 5}


@given(st.integers(0, 1000), st.sampled_from([1, 40]))
def test_a_deformation_changes_the_shape_and_roughly_keeps_the_size(seed, depth):
    labels = torch.zeros(80, 80, depth, dtype=torch.uint8)
    labels[20:60, 20:60, depth // 8 : depth - depth // 8] = 2
    moved = deformed(labels, 2, np.random.default_rng(seed))
    assert moved.unique().tolist() == [0, 2] and not torch.equal(moved, labels)
    assert 0.6 < moved.count_nonzero() / labels.count_nonzero() < 1.4


def test_the_paper_method_trains_resumes_only_as_it_began_and_exports(run, cache, vgg, tmp_path, capsys):
    train = ["train", cache, "--method", "paper", "--out", tmp_path / "run", "--content-weights", vgg, *TINY]
    train += ["--crop", 96]
    assert run(*train, "--without", "adversarial") == 0
    assert list(load_checkpoint(tmp_path / "run/inpaint/last.ckpt").learners) == ["inpaint"]
    assert (run(*train), run(*train, "--without", "boundary"), run(*train, "--network", "fill")) == (1, 1, 1)
    assert "begun with --without adversarial" in capsys.readouterr().err
    assert (
        run("export", tmp_path / "run", "--cache", cache, "--out", tmp_path / "own.tsmodel", "--allow-untrained") == 0
    )
    assert Model(tmp_path / "own.tsmodel").manifest.networks["inpaint"].without == ("adversarial",)


@pytest.mark.parametrize("method", ["cbgan", "pix2pix"])
def test_augment_turns_labeled_cases_into_new_ones(run, method, cache, patients, tmp_path):
    model = tmp_path / "model.tsmodel"
    crop = ["--crop", 128] * (method == "cbgan")
    assert run("train", cache, "--method", method, "--out", tmp_path / "run", *TINY, *crop) == 0
    assert run("export", tmp_path / "run", "--cache", cache, "--out", model, "--allow-untrained") == 0
    command = ["augment", patients, "--model", model, "--count", 1, "--out", tmp_path / "new"]
    assert (run(*command), run(*command)) == (0, 1)
    (new,), old = find_scans(tmp_path / "new"), find_scans(patients)[0]
    labels, before = new.read("labels"), old.read("labels")
    assert new.contrasts == old.contrasts and labels.grid.matches(before.grid)
    assert 0.2 < ((labels.array > 0) & (before.array > 0)).sum() / (before.array > 0).sum() < 0.98
    assert not new.read("t1").array[old.read("t1").array == 0].any()
    patient = json.loads(next((tmp_path / "new").glob("*/tumor.json")).read_text())["patient"]
    assert f"{patient},{old.name},{old.patient}" in (tmp_path / "new-key.csv").read_text()
    with pytest.raises(TumorSynthError, match="augment"):
        Synthesizer(model)
    if method == "cbgan":
        feed = AugmentedDataset(patients, model)
        first, second = feed[0], feed[0]
        assert first["image"].shape == (4, *labels.array.shape) and not torch.equal(first["label"], second["label"])
