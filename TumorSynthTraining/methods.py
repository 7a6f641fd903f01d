"""Each method's networks, with their shares of the training time."""

from .tasks.fill import FillTask
from .tasks.paint import PaintTask
from .tasks.paper import BinaryTask, GradeTask, InpaintTask
from .tasks.release03 import Paint03, Shape03
from .tasks.shape import ShapeTask
from .tasks.task import Task
from .tasks.whole_scan import CBGANTask, Pix2PixTask

TASKS: dict[str, dict[type[Task], float]] = {
    "volumetric": {ShapeTask: 0.25, PaintTask: 0.65, FillTask: 0.1},
    "paper": {BinaryTask: 0.2, GradeTask: 0.2, InpaintTask: 0.6},
    "cbgan": {CBGANTask: 1},
    "pix2pix": {Pix2PixTask: 1},
}
# These can only be exported, so none is ever instantiated.
RETIRED: dict[str, list[type[Task]]] = {"volumetric-0.3": [Shape03, Paint03, FillTask]}  # type: ignore[type-abstract]
