"""Several boxes in one pass of the paint network. The logic is the same on any device."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from TumorSynthLib.passes import SharedPasses


def paint_together(sizes, fitting):
    passes = []

    def network(image, noise, context):
        if len(image) > fitting:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
        passes.append(len(image))
        time.sleep(0.1)  # The other threads arrive meanwhile.
        return image + context.view(-1, 1, 1, 1, 1)

    shared = SharedPasses(network)

    def paint(number, size):
        image = torch.rand(1, 1, size, size - 8, 8)
        output = shared(image, torch.rand(1, 1, size // 2, size // 2 - 4, 4), torch.tensor([[float(number)]]))
        return torch.equal(output, image + number)

    with ThreadPoolExecutor(len(sizes)) as pool:
        assert all(pool.map(paint, range(len(sizes)), sizes))
    return passes


def test_waiting_boxes_of_a_like_size_share_a_pass_and_each_gets_its_own_output():
    passes = paint_together([16, 24, 32, 40, 24, 64, 16], fitting=8)
    assert sum(passes) == 7
    assert max(passes) > 1


def test_a_pass_that_does_not_fit_is_halved_with_a_warning(caplog):
    assert max(paint_together([16] * 8, fitting=2)) <= 2
    assert "ran out of memory" in caplog.text


def test_a_single_box_that_does_not_fit_is_an_error_for_the_caller():
    with pytest.raises(torch.cuda.OutOfMemoryError):
        paint_together([16] * 3, fitting=0)
