"""Each main call, once. CI runs these on torch 2.2 with NumPy 2 as well, the newest pair that Slicer gets on macOS."""

import numpy as np
import pytest

from TumorSynthLib import Scan, Synthesizer, Tumor
from TumorSynthLib.batch import Batch
from TumorSynthLib.domain.labels import EDEMA, ENHANCING, NECROSIS

TUMOR = Tumor((-28, 10, 22), (18, 12, 7), seed=1)


@pytest.mark.parametrize("model", ["volumetric", "paper"])
def test_the_rim_enhances_and_edema_is_bright(four_contrasts, model, tmp_path):
    result = Synthesizer(model, "cpu").add(four_contrasts, TUMOR)
    result.save(tmp_path, displacement=True)

    def level(scan, contrast, label):
        return np.median(scan.volumes[contrast].array[result.labels.array == label])

    others = (level(result, "t1c", NECROSIS), level(result, "t1c", EDEMA), level(four_contrasts, "t1c", ENHANCING))
    assert level(result, "t1c", ENHANCING) > 1.1 * max(others)
    assert level(result, "flair", EDEMA) > 1.15 * level(four_contrasts, "flair", EDEMA)


def test_outlining_growing_painting_and_a_batch(synthesizer, small_t1, tmp_path):
    scan = Scan.load(t1=small_t1)
    *_, last = synthesizer.grow(scan, TUMOR, steps=2)
    assert set(np.unique(synthesizer.outline(scan, TUMOR).array)) == {0, 1, 2, 3}
    assert np.array_equal(synthesizer.paint(scan, last.labels).labels.array, last.labels.array)
    assert [outcome.error for outcome in Batch(scan, tmp_path, count=1).run()] == [None]


def test_the_brain_is_found_in_a_head(data):
    mask = Scan.load(t1=data / "healthy/ixi012/t1.nii.gz").brain_mask
    assert 1100 < np.count_nonzero(mask.array) * mask.grid.voxel_mm3 / 1000 < 1800
