"""With a dependency missing, the module says what to do and still places circles."""

import sys


def run(user):
    from TumorSynthSlicer.panel import dependencies

    # No installed torch can meet this, so the real check fails as it would on a fresh Slicer.
    dependencies.TORCH_VERSION = ">=999"
    user.open_module()
    user.load_sample()
    circles = user.place("Red", (-25, 10, 20))
    assert "PyTorch" in user.message
    user.ui.outerSlider.value = 20
    user.settle()
    assert circles.tumor.radii[0] == 20 and "PyTorch" in user.message
    user.click("applyButton")
    assert "PyTorch" in user.message and "torch" not in sys.modules
