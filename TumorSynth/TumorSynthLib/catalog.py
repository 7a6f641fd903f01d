"""The models that ship inside the package. Importing this loads no torch."""

from pathlib import Path

MODEL_SUFFIX = ".tsmodel"
DEFAULT_MODEL = "volumetric"
NETWORKS = ("shape", "paint", "fill")


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / "models").glob(f"*{MODEL_SUFFIX}"))}
