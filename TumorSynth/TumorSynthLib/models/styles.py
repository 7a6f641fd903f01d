"""A style: a few numbers, measured in one training patient, that a tumor draws together."""

from dataclasses import dataclass

# Where a palette is given, in SDs of its region's main variation.
PALETTE_KNOTS = (-2.4, -1.6, -0.8, 0.0, 0.8, 1.6, 2.4)


@dataclass(frozen=True)
class Look:
    """How a region's intensities vary about its level, in all contrasts at once.

    palette: (knot, contrast), the intensities along the main variation, such as from debris to fluid.
    second: (contrast), the next variation, for one SD.
    along_depth: how the main variation follows each of the region's two `depths`.
    fine_share: how much of the rest of it lies in detail of a few millimeters.
    """

    palette: list[list[float]]
    second: list[float]
    along_depth: list[float]
    fine_share: float


@dataclass(frozen=True)
class Style:
    """
    radii: of the patient's main focus.
    form: of the core and its rim, as the shape network takes it.
    lopsidedness: the distance between the centroids of core and whole tumor, in outer radii.
    fingers: the log of the whole tumor's area over a ball's.
    looks: of necrosis, edema and enhancing tumor.
    """

    kind: str
    radii: tuple[float, float, float]
    form: list[float]
    lopsidedness: float
    fingers: float
    looks: list[Look]
