import shutil

import monai
import pytest
import torch

from TumorSynthLib import TumorSynthError
from TumorSynthLib.compute.randomness import fresh_stream
from TumorSynthLib.dataset import TumorDataset
from TumorSynthLib.monai_transform import RandTumord

LOAD = monai.transforms.LoadImaged("image", ensure_channel_first=True)


def label_sums(loader, epochs):
    return [tuple(batch["label"].flatten().nonzero().sum(0).tolist()) for _ in range(epochs) for batch in loader]


@pytest.mark.parametrize(
    "options",
    [{}, pytest.param({"persistent_workers": True, "multiprocessing_context": "spawn"}, marks=pytest.mark.slow)],
)
def test_the_dataset_repeats_no_tumor_across_workers_or_epochs(small_t1, options):
    loader = torch.utils.data.DataLoader(TumorDataset(small_t1.parent, repeats=2), num_workers=2, **options)
    assert len(set(label_sums(loader, epochs=2))) == 4


def test_torchs_seed_repeats_an_item(small_t1, small_template):
    dataset, items = TumorDataset(small_t1.parent), []
    for _ in range(2):
        torch.manual_seed(0)
        items.append(dataset[0])
    assert items[0]["image"].shape == items[0]["label"].shape == (1, *small_template.array.shape)
    assert torch.equal(items[0]["image"], items[1]["image"])
    assert items[0]["image"][items[0]["label"] > 0].min() > 0


def test_the_transform_is_not_cached_and_repeats_no_tumor(small_t1):
    crop = monai.transforms.CropForegroundd(["image", "label"], source_key="image")
    pipeline = monai.transforms.Compose([LOAD, RandTumord("image", contrasts=["t1"]), crop])
    cached = monai.data.CacheDataset([{"image": small_t1}] * 2, pipeline, progress=False)
    assert len(set(label_sums(monai.data.DataLoader(cached, num_workers=2), epochs=2))) == 4


def test_the_transform_keeps_geometry_and_input_and_merges_labels(small_t1):
    torch.manual_seed(0)
    loaded, transform = LOAD({"image": small_t1}), RandTumord("image", contrasts=["t1"])
    before = loaded["image"].clone()
    once = transform(loaded)
    twice = transform(once)
    assert torch.equal(loaded["image"], before)
    assert torch.equal(once["label"].affine, before.affine)
    old = once["label"] > 0
    assert torch.equal(twice["label"][old], once["label"][old])
    assert twice["label"][~old].any()
    assert not RandTumord("image", contrasts=["t1"], prob=0)(loaded)["label"].any()


def test_hosts_with_other_contrasts_are_refused_as_channels(small_t1, tmp_path):
    for name in ("a_t1", "b_t2"):
        shutil.copy(small_t1, tmp_path / f"{name}.nii.gz")
    with pytest.raises(TumorSynthError, match="same contrasts"):
        TumorDataset(tmp_path)
    assert len(TumorDataset(tmp_path, exclude=["*_t2*"])) == 1


def test_both_give_labels_in_the_named_scheme(small_t1):
    for options in ({"label_scheme": "brats2021"}, {"label_scheme": "msd", "out_label_scheme": "brats2021"}):
        torch.manual_seed(1)
        made = (
            TumorDataset(small_t1.parent, **options)[0],
            RandTumord("image", contrasts=["t1"], **options)(LOAD({"image": small_t1})),
        )
        assert [item["label"].unique().tolist() for item in made] == [[0, 1, 2, 4]] * 2
    skipping = RandTumord("image", contrasts=["t1"], label_scheme="brats2021", out_label_scheme="brats2023", prob=0)
    assert torch.equal(skipping(made[1])["label"], made[1]["label"].clamp_max(3))


def test_composes_seed_repeats_the_transform_and_so_does_torchs_until_then(small_t1):
    loaded = LOAD({"image": small_t1})

    def label(seed):
        pipeline = monai.transforms.Compose([RandTumord("image", contrasts=["t1"], mass_effect=0)])
        seed(pipeline)
        return pipeline(loaded)["label"]

    for seed in (lambda _: torch.manual_seed(0), lambda pipeline: pipeline.set_random_state(5)):
        assert torch.equal(label(seed), label(seed))


def draw_after_the_same_seed(rank, folder):
    torch.manual_seed(0)
    (folder / str(fresh_stream().integers(2**62))).touch()


@pytest.mark.slow
def test_ranks_that_mp_spawn_starts_draw_other_seeds(tmp_path):
    torch.multiprocessing.spawn(draw_after_the_same_seed, (tmp_path,), nprocs=2)
    assert len(list(tmp_path.iterdir())) == 2
