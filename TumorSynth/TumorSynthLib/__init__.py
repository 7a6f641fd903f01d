"""Adds synthetic gliomas, with exact segmentations, to healthy brain MRI.

scan = Scan.load(t1="t1.nii.gz")
result = Synthesizer().add(scan, Tumor(center=(-25, 10, 20), radii=(25, 16, 9), seed=1))
result.save("out")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import TumorSynthError
from .tumor import Tumor

if TYPE_CHECKING:
    from .result import Result
    from .scan import Scan
    from .synthesizer import Synthesizer
    from .volume import Volume

__version__ = "0.3.0"
__all__ = ["Result", "Scan", "Synthesizer", "Tumor", "TumorSynthError", "Volume"]


def __getattr__(name: str) -> Any:
    # Slicer imports every module at start-up and `--help` must be quick, so torch loads on first use.
    if name in __all__:
        return getattr(import_module(f".{name.lower()}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
