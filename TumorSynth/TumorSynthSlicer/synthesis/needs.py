"""The Python packages that each action needs, beyond torch and those that come with Slicer."""

from typing import Literal

from TumorSynthLib import TumorSynthError

type Need = Literal["tumor", "skull", "files", "sample"]

PACKAGES: dict[Need, list[str]] = {
    "tumor": ["msgspec>=0.18.6"],
    "skull": ["deepbet>=1.0.2"],
    "files": ["filelock>=3.12", "isal>=1.6", "nibabel>=5.2"],
    "sample": ["nilearn>=0.10"],
}


class NotInstalledError(TumorSynthError):
    """The user declined, or installing failed."""
