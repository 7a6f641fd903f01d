"""Adds synthetic gliomas, with exact segmentations, to healthy brain MRI.

scan = Scan.load(t1="t1.nii.gz")
result = Synthesizer().add(scan, Tumor(center=(-25, 10, 20), radii=(25, 16, 9), seed=1))
result.save("out")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .domain.errors import TumorSynthError
from .domain.tumor import Tumor
from .domain.versions import __version__

if TYPE_CHECKING:
    from .domain.volume import Volume
    from .scans.scan import Scan
    from .synthesis.result import Result
    from .synthesis.synthesizer import Synthesizer

__all__ = ["Result", "Scan", "Synthesizer", "Tumor", "TumorSynthError", "Volume", "__version__"]
_LAZY = {
    "Result": "synthesis.result",
    "Scan": "scans.scan",
    "Synthesizer": "synthesis.synthesizer",
    "Volume": "domain.volume",
}


def __getattr__(name: str) -> Any:
    # Slicer imports every module at start-up and `--help` must be quick, so torch loads on first use.
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
