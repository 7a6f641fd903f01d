"""Scans as users have them: any format, with or without a skull, and some that must be refused."""

import gzip
import shutil

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from TumorSynthLib import Scan, TumorSynthError, Volume
from TumorSynthLib.compute.resampling import resample_volume
from TumorSynthLib.domain.names import contrast_named_by
from TumorSynthLib.domain.tumor import ball_volume_mm3
from TumorSynthLib.files.volumes import read_volume
from TumorSynthTraining.evaluation.measures.shapes import dice

# The contrast, its file, and the reference mask with the value above which it is brain.
HEADS = {
    "studyforrest": ("t1", "dicom", None, 0),
    "derived_coronal": ("t1", "t1.nrrd", None, 0),
    "torchio_fpg": ("flair", "flair.nii.gz", "ref_labels.nii.gz", 3),
    "swiss_atlas": ("t1", "t1.mha", "ref_mask.mha", 0),
    **{f"ixi{n}": ("t1", "t1.nii.gz", "ref_labels.nii.gz", 0) for n in ("012", "132", "335", "527")},
}


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha", "a.mgz", "A B é.NII.GZ"])
def test_every_format_gives_the_same_volume(small_t1, small_template, tmp_path, name):
    if name.endswith(("nrrd", "mha")):
        sitk.WriteImage(sitk.ReadImage(small_t1), tmp_path / name)
    else:
        nibabel.save(nibabel.load(small_t1), tmp_path / name)
    volume = read_volume(tmp_path / name)
    assert volume.grid.matches(small_template.grid)
    assert np.array_equal(volume.array, small_template.array)


def test_scaling_big_endian_meters_and_a_trailing_axis_are_undone(small_template, tmp_path):
    header = nibabel.Nifti1Header(endianness=">")
    affine = np.diag([0.001, 0.001, 0.001, 1]) @ small_template.affine
    image = nibabel.Nifti1Image(small_template.array[..., None].astype(">i2"), affine, header, dtype=np.int16)
    image.header.set_slope_inter(0.5, 10)
    image.header.set_xyzt_units("meter")
    image.to_filename(tmp_path / "a.nii")
    volume = read_volume(tmp_path / "a.nii")
    assert volume.grid.matches(small_template.grid)
    assert np.array_equal(volume.array, small_template.array * 0.5 + 10)


def test_a_header_that_claims_an_absurd_size_is_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 9000 9000 9000\nendian: little\nencoding: raw\n\n"
    )
    for name in ("a.nii.gz", "a.nrrd"):
        with pytest.raises(TumorSynthError, match="over the limit"):
            read_volume(tmp_path / name)


def test_a_flipped_bit_is_noticed(small_t1, tmp_path):
    content = bytearray(gzip.compress(gzip.decompress(small_t1.read_bytes()), compresslevel=0))
    content[len(content) // 2] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(TumorSynthError, match="Cannot read"):
        read_volume(tmp_path / "a.nii.gz")


def test_a_time_series_is_refused(tmp_path):
    nibabel.Nifti1Image(np.zeros((4, 4, 4, 3), np.int16), np.eye(4)).to_filename(tmp_path / "a.nii")
    with pytest.raises(TumorSynthError, match="not a single 3D volume"):
        read_volume(tmp_path / "a.nii")


def test_a_dicom_series_with_a_missing_slice_is_refused(data, tmp_path):
    for path in sorted((data / "healthy/studyforrest/dicom").iterdir())[:12]:
        shutil.copyfile(path, tmp_path / path.name)
    assert read_volume(tmp_path).array.shape[2] == 12
    sorted(tmp_path.iterdir())[5].unlink()
    with pytest.raises(TumorSynthError, match="unevenly spaced"):
        read_volume(tmp_path)


@pytest.mark.parametrize("name", HEADS)
def test_a_head_gets_a_tumor_and_keeps_its_skull(synthesizer, data, name):
    contrast, file, reference, above = HEADS[name]
    scan = Scan.load(**{contrast: data / "healthy" / name / file})
    found = scan.brain_mask
    if reference:
        truth = read_volume(data / "healthy" / name / reference)
        assert (
            dice(
                found.array,
                resample_volume(Volume(truth.array > above, truth.affine), found.grid).numpy() > 0.5,
            )
            >= 0.95
        )
    tumor = synthesizer.random_tumors(scan, 1)[0]
    result = synthesizer.add(scan, tumor)
    assert result.record.volumes_ml.whole == pytest.approx(ball_volume_mm3(tumor.radii[0]) / 1000, rel=0.05)
    before, after = scan.volumes[contrast].canonical(), result.volumes[contrast].canonical()
    outside = resample_volume(found, before.grid).numpy() < 0.49
    assert np.array_equal(after.array[outside], before.array[outside])
    assert before.array[outside].max() > 0


def test_contrasts_that_are_not_aligned_are_refused(template):
    shifted = Volume(template.array, template.grid.lattice((0, 12, 0), 1).affine)
    with pytest.raises(TumorSynthError, match="T2 is not aligned with the T1"):
        Scan({"t1": template, "t2": shifted})


@pytest.mark.parametrize("content", ["zeros", "noise", "noise in a ball", "flat ball", "ramp in a ball"])
def test_an_image_without_a_brain_is_refused(content):
    position = np.indices((80,) * 3) - 40
    ball, noise = np.linalg.norm(position, axis=0) < 34, np.random.default_rng(0).uniform(1, 2, (80,) * 3)
    arrays = {"zeros": 0 * noise, "noise": noise, "noise in a ball": noise * ball, "flat ball": 1.0 * ball}
    with pytest.raises(TumorSynthError, match="brain"):
        Scan({"t1": Volume(arrays.get(content, (position.sum(0) + 200) * ball), np.diag([2, 2, 2, 1]))})


@pytest.mark.parametrize(
    ("text", "contrast"),
    [
        ("5: T2 FLAIR ax", "flair"),
        ("t1_mprage_sag", "t1"),
        ("AX T1 POST", "t1c"),
        ("T1 T2 ratio", None),
        ("t1_mask", None),
    ],
)
def test_a_description_names_one_contrast_or_none(text, contrast):
    assert contrast_named_by(text) == contrast
