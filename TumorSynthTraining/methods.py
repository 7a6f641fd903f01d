"""Each method's networks, with their shares of the training time."""

from .tasks.fill import FillTask
from .tasks.paint import PaintTask
from .tasks.shape import ShapeTask
from .tasks.task import Task

METHODS: dict[str, dict[type[Task], float]] = {
    "volumetric": {ShapeTask: 0.15, PaintTask: 0.7, FillTask: 0.15},
}
