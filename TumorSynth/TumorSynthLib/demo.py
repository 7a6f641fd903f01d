"""A healthy scan that needs no download."""

from importlib.util import find_spec
from pathlib import Path

from .domain.errors import TumorSynthError
from .domain.tumor import Tumor

DEMO_TUMOR = Tumor(center=(-28, 12, 24), radii=(26, 17, 11), seed=8)


def demo_scan_path() -> Path:
    """The ICBM152 2009a T1 template inside nilearn's wheel. Importing nilearn would take seconds."""
    package = find_spec("nilearn")
    if package is None or package.origin is None:
        raise TumorSynthError("The sample scan comes with nilearn; install it with: pip install nilearn")
    return Path(package.origin).parent / "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
