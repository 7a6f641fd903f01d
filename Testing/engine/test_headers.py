"""Where a file says that its voxels lie."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from dicom import write_frames
from hypothesis import given, settings
from hypothesis import strategies as st

from TumorSynthLib import Scan, Tumor, TumorSynthError, Volume
from TumorSynthLib.batch import Batch
from TumorSynthLib.files.volumes import read_volume

BLOCK = Volume(
    np.arange(120, dtype=np.int16).reshape(4, 5, 6), nibabel.affines.from_matvec(np.diag([1, 2, 3]), [7, 8, 9])
)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        (
            "a.nrrd",
            "NRRD0004\ntype: short\ndimension: 3\nsizes: 4 5 6\nspacings: 2 2 2\nendian: little\nencoding: raw\n\n",
        ),
        ("a.mha", "ObjectType = Image\nNDims = 3\nDimSize = 4 5 6\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"),
        ("a.hdr", None),
    ],
)
def test_a_file_without_orientation_is_refused(tmp_path, name, header):
    if header is None:
        nibabel.AnalyzeImage(BLOCK.array, BLOCK.affine).to_filename(tmp_path / name)
    else:
        (tmp_path / name).write_bytes(header.encode() + BLOCK.array.tobytes())
    with pytest.raises(TumorSynthError, match="no orientation"):
        read_volume(tmp_path / name)


def test_a_nifti_pair_stray_bits_in_the_units_and_an_upper_case_suffix_are_read(tmp_path):
    pair = nibabel.Nifti1Pair(BLOCK.array, BLOCK.affine)
    pair.header["xyzt_units"] = 130
    pair.to_filename(tmp_path / "a.hdr")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.hdr"), tmp_path / "b.mha")
    for path in (tmp_path / "a.hdr", (tmp_path / "b.mha").rename(tmp_path / "C.MHA")):
        volume = read_volume(path)
        assert volume.grid.matches(BLOCK.grid) and np.array_equal(volume.array, BLOCK.array)


@settings(max_examples=8)
@given(st.permutations(range(6)))
def test_the_frames_of_one_dicom_file_are_put_in_order(tmp_path_factory, order):
    write_frames(BLOCK, path := tmp_path_factory.mktemp("frames") / "a.dcm", list(order))
    volume = read_volume(path)
    assert volume.grid.matches(BLOCK.grid) and np.array_equal(volume.array, BLOCK.array)


@pytest.mark.parametrize("order", [[0, 1, 2, 4, 5], [0, 0, 1, 1, 2, 2]], ids=["missing", "two echoes"])
def test_uneven_frames_are_refused(tmp_path, order):
    write_frames(BLOCK, tmp_path / "a.dcm", order)
    with pytest.raises(TumorSynthError, match="unevenly spaced"):
        read_volume(tmp_path / "a.dcm")


@pytest.mark.parametrize("code", ["scanner", "aligned", "mni"])
def test_where_qform_and_sform_differ_the_output_overlays_the_input_in_every_reader(
    synthesizer, small_template, tmp_path, code
):
    image = nibabel.Nifti1Image(small_template.array, None)
    image.set_sform(small_template.affine, code)
    image.set_qform(nibabel.affines.from_matvec(np.eye(3), [12, 20, -15]) @ small_template.affine, "scanner")
    image.to_filename(source := tmp_path / "a.nii")
    synthesizer.add(Scan.load(t1=source), Tumor((-25, 10, 20), (6, 4, 2))).save(tmp_path / "out")
    for path in (tmp_path / "out/t1.nii.gz", tmp_path / "out/seg.nii.gz"):
        assert np.allclose(nibabel.load(path).affine, small_template.affine)
        assert sitk.ReadImage(path).GetOrigin() == pytest.approx(sitk.ReadImage(source).GetOrigin())


def test_nan_never_reaches_a_data_set(small_template, tmp_path):
    array = np.where(small_template.array > 0, small_template.array, np.nan).astype(np.float32)
    list(Batch(Scan({"t1": Volume(array, small_template.affine)}), tmp_path, count=1).run())
    written = read_volume(next(tmp_path.glob("*/*-t1n.nii.gz"))).array
    assert np.array_equal(written == 0, np.isnan(array)) and np.isfinite(written).all()
