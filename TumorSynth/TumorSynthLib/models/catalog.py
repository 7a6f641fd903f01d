"""The models that ship inside the package. Importing this loads no torch."""

import hashlib
from pathlib import Path

MODEL_SUFFIX = ".tsmodel"
DEFAULT_MODEL = "volumetric"
NETWORKS = {
    "volumetric": ("shape", "paint", "fill"),
    "paper": ("binary", "grade", "inpaint"),
    "cbgan": ("cbgan",),
    "pix2pix": ("pix2pix",),
}


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob(f"*{MODEL_SUFFIX}"))}


def shipped_model_with(sha256: str) -> str | None:
    """The name of the shipped model with this checksum. Earlier releases' stay, for what users made with them."""
    named = shipped_models().items()
    return next((name for name, path in named if hashlib.sha256(path.read_bytes()).hexdigest() == sha256), None)
