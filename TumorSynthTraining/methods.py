"""Each method's networks, with their shares of the training time."""

from .tasks.fill import FillTask
from .tasks.paint import PaintTask
from .tasks.paper import BinaryTask, GradeTask, InpaintTask
from .tasks.shape import ShapeTask
from .tasks.task import Task
from .tasks.whole_scan import CBGANTask, Pix2PixTask

TASKS: dict[str, dict[type[Task], float]] = {
    "volumetric": {ShapeTask: 0.15, PaintTask: 0.7, FillTask: 0.15},
    "paper": {BinaryTask: 0.2, GradeTask: 0.2, InpaintTask: 0.6},
    "cbgan": {CBGANTask: 1},
    "pix2pix": {Pix2PixTask: 1},
}
