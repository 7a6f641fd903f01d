"""Each network's default setup, and the switches that the command line shows. Importing this loads no torch."""

from dataclasses import dataclass

from TumorSynthLib.models.manifest import Setup

# With an L1 loss a mask network draws ovals until it has memorized its slices, so it gets few enough for that.
_MASKS = Setup(width=64, slices=400)
PRESETS = {
    **dict.fromkeys(("shape", "paint", "fill"), Setup(width=16)),
    **dict.fromkeys(("binary", "grade"), _MASKS),
    **dict.fromkeys(("inpaint", "cbgan", "pix2pix"), Setup(width=64)),
}
ABLATIONS = {"inpaint": ("pixel", "content", "adversarial"), "cbgan": ("boundary", "coarse-to-fine")}
DEPARTURES: dict[str, tuple[str, ...]] = {
    "cbgan": ("tissues", "pixel"),
    "pix2pix": ("tissues",),
}
CROPS = dict.fromkeys(("binary", "grade", "inpaint"), (96, 128, 256)) | {"cbgan": (128, 256), "pix2pix": (256,)}
VGG_16 = "timm/vgg16.tv_in1k"


@dataclass(frozen=True, kw_only=True)
class TaskSetup(Setup):
    """With what only training needs, and no file stores."""

    content_weights: str = VGG_16
