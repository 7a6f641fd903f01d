"""What the numbers of a label map are taken for."""

import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from folders import contents
from scipy import ndimage

from TumorSynthLib import Scan, TumorSynthError, Volume
from TumorSynthLib.cli import main
from TumorSynthLib.cohorts.discovery import find_scans
from TumorSynthLib.domain.labels import EDEMA, ENHANCING, NECROSIS, NON_ENHANCING, decode_labels, nested_regions
from TumorSynthLib.files.label_maps import read_label_map
from TumorSynthLib.files.volumes import read_volume


@pytest.fixture(scope="module")
def distance(small_template):
    points = small_template.grid.to_ras(np.indices(small_template.array.shape).T)
    return np.linalg.norm(points - (-27, 5, 25), axis=-1).T


def save(array, template, path):
    nibabel.Nifti1Image(array.astype(np.uint8), template.affine).to_filename(path)
    return path


def write_segmentation(path, layers, segments):
    image = sitk.GetImageFromArray(
        np.stack([layer.T for layer in layers], -1).squeeze().astype(np.uint8), len(layers) > 1
    )
    for number, fields in enumerate(segments):
        for key, value in zip(("Name", "Layer", "LabelValue"), fields, strict=False):
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(image, path)
    return path


def run(*words):
    return main([str(word) for word in words])


def test_segments_count_by_name_on_one_layer_or_several(distance, tmp_path):
    whole, core, inner = (distance < radius for radius in (14, 9, 5))
    files = [
        ([whole * 1 + core + inner], [("Edema", 0, 1), ("Enhancing tumor", 0, 2), ("necrotic core", 0, 3)]),
        ([inner, 7 * whole, core], [("NCR", 0, 1), ("peritumoral oedema", 1, 7), ("ET", 2, 1)]),
        ([whole, core, inner], [("edema",), ("enhancing",), ("necrosis",)]),
    ]
    for layers, segments in files:
        labels = read_label_map(write_segmentation(tmp_path / "a.seg.nrrd", layers, segments), "msd")
        assert np.array_equal(nested_regions(labels.array), [whole, core, inner])


def test_a_segment_of_no_region_is_refused_unless_it_is_an_outline_or_unnamed(distance, tmp_path):
    path = write_segmentation(tmp_path / "a.seg.nrrd", [distance < 9], [("Tumor", 0, 1)])
    with pytest.raises(TumorSynthError, match=r"'Tumor'.*names no region"):
        read_label_map(path, "brats2023")
    assert np.array_equal(read_label_map(path, "outline").array > 0, distance < 9)
    write_segmentation(path, [distance < 9], [("Segment_1", 0, 1)])
    assert read_label_map(path, "msd").array.max() == EDEMA


def test_a_mask_of_one_value_needs_its_scheme_named_whatever_its_file_is_called(distance, small_template, tmp_path):
    with pytest.raises(TumorSynthError, match=r"only the value 2.*outline"):
        decode_labels(Volume(2 * (distance < 9), small_template.affine), None)
    (scan,) = find_scans(save(distance < 9, small_template, tmp_path / "a-seg.nii").parent)
    with pytest.raises(TumorSynthError, match="only the value 1"):
        scan.read_labels(None)
    assert scan.read_labels("brats2023").array.max() == NECROSIS


def test_an_outline_grows_a_core_and_is_repeated_by_its_recorded_scheme(distance, small_t1, small_template, tmp_path):
    add = ["add", "--t1", small_t1, "--labels", save(255 * (distance < 16), small_template, tmp_path / "mask.nii")]
    assert run(*add, "--label-scheme", "outline", "--seed", 3, "--out", tmp_path / "a") == 0
    whole, core, necrosis = nested_regions(read_volume(tmp_path / "a/seg.nii.gz").array)
    assert np.array_equal(whole, distance < 16) and not (core & ~ndimage.binary_erosion(whole)).any()
    assert [core.sum() / whole.sum(), necrosis.sum() / whole.sum()] == pytest.approx([0.31, 0.08], abs=0.01)
    assert run(*add, "--repeat", tmp_path / "a/tumor.json", "--out", tmp_path / "b") == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    with pytest.raises(TumorSynthError, match="cannot tell the regions"):
        Scan.load(t1=small_t1, labels=tmp_path / "mask.nii", label_scheme="outline")


def test_a_hosts_scheme_is_recorded_and_repeated(distance, small_t1, small_template, tmp_path, capsys):
    old = save((distance < 9) * 1 + (distance < 5), small_template, tmp_path / "old.nii")
    add, circles = ["add", "--t1", small_t1], ["--center", 28, 10, 22, "--radii", 6, 4, 2]
    assert run(*add, "--host-labels", old, "--label-scheme", "msd", *circles, "--out", tmp_path / "a") == 0
    assert json.loads((tmp_path / "a/tumor.json").read_text())["host_label_scheme"] == "msd"
    again = [*add, "--repeat", tmp_path / "a/tumor.json", "--out", tmp_path / "b"]
    assert (run(*again), run(*again, "--host-labels", old)) == (1, 0)
    assert "--host-labels" in capsys.readouterr().err and contents(tmp_path / "a") == contents(tmp_path / "b")


def test_our_own_label_map_tells_its_scheme(small_t1, tmp_path):
    circles = ["--center", 28, 10, 22, "--radii", 6, 0, 0]
    assert run("add", "--t1", small_t1, *circles, "--out-label-scheme", "msd", "--out", tmp_path) == 0
    assert set(np.unique(read_label_map(tmp_path / "seg.nii.gz", None).array)) == {0, EDEMA}


def test_pediatric_files_need_their_scheme_named(small_template, tmp_path):
    (scan,) = find_scans(
        save(np.arange(8).reshape(2, 2, 2) % 5, small_template, tmp_path / "BraTS-PED-00001-000-seg.nii").parent
    )
    with pytest.raises(TumorSynthError, match="do not tell"):
        scan.read_labels(None)
    assert scan.read_labels("brats-ped").array.ravel()[1:5].tolist() == [ENHANCING, NON_ENHANCING, NECROSIS, EDEMA]
