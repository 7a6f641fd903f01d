"""The methods, and the models that ship inside the package. Importing this loads no torch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

MODEL_SUFFIX = ".tsmodel"
DEFAULT_MODEL = "volumetric"
FILL_FOR_03 = Path(__file__).with_name("fill-for-0.3" + MODEL_SUFFIX)  # 0.3's paper models relied on its network.


@dataclass(frozen=True)
class MethodTraits:
    """What a method is made of and can do. One that adds no tumor to a scan redraws whole scans instead."""

    networks: tuple[str, ...]
    adds_tumors: bool = False
    moves_tissue: bool = False
    paints_one_slice: bool = False
    has_atlas: bool = False
    has_kinds: bool = False


METHODS = {
    "volumetric": MethodTraits(
        ("shape", "paint", "fill"), adds_tumors=True, moves_tissue=True, has_atlas=True, has_kinds=True
    ),
    "volumetric-0.3": MethodTraits(("shape", "paint", "fill"), adds_tumors=True, moves_tissue=True),
    "fill-0.3": MethodTraits(("fill",)),
    "paper": MethodTraits(("binary", "grade", "inpaint"), adds_tumors=True, paints_one_slice=True),
    "cbgan": MethodTraits(("cbgan",)),
    "pix2pix": MethodTraits(("pix2pix",)),
}


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def shipped_models() -> dict[str, Path]:
    """Each has the name of its method."""
    return {name: path for name in METHODS if (path := Path(__file__).with_name(name + MODEL_SUFFIX)).is_file()}


def tumor_models() -> list[str]:
    """The shipped models that add a tumor to a scan."""
    return [name for name in shipped_models() if METHODS[name].adds_tumors]


def shipped_model_with(sha256: str) -> str | None:
    return next((name for name, path in shipped_models().items() if checksum(path.read_bytes()) == sha256), None)
