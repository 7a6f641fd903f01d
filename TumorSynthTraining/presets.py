"""Settings that the command line shows. Importing this loads no torch."""

from dataclasses import dataclass

WIDTHS = {"volumetric": 16, "paper": 64, "cbgan": 64, "pix2pix": 64}
SWITCHES = {"paper": ("pixel", "content", "adversarial"), "cbgan": ("boundary", "coarse-to-fine")}
VGG_19 = "timm/vgg19.tv_in1k"


@dataclass(frozen=True)
class Setup:
    """What a network is built from. `without` holds `SWITCHES`."""

    width: int
    without: tuple[str, ...] = ()
    content_weights: str = VGG_19
