"""What a model knows of its patients' scanners."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ContrastLook:
    """How one patient's normal brain looks in one contrast. Signals are over that of white matter.

    brightest: the signal that one voxel in 500 exceeds. On T1c that is blood.
    noise: the SD deep in white matter, after `high_pass`.
    smoothing: for each axis, the share of its two neighbors' noise that a voxel takes on.
    shading: the SD of white matter's smooth trend.
    """

    csf: float
    gray: float
    brightest: float
    noise: float
    smoothing: tuple[float, float, float]
    shading: float


@dataclass(frozen=True)
class ScannerTable:
    """A row for each training patient, with the contrasts that they have."""

    patients: list[dict[str, ContrastLook]]
