"""The versioned JSON that TumorSynth keeps in scenes and markups files."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Any

from TumorSynthLib import TumorSynthError
from TumorSynthLib.domain.errors import first_line
from TumorSynthLib.domain.tumor import MAX_MASS_EFFECT, MAX_PROMINENCE, checked_factor, checked_seed
from TumorSynthLib.models.catalog import DEFAULT_MODEL

from ..translation import tr as _

FORMAT_VERSION = 1
_VERSION_KEY = "TumorSynth"


@dataclass(frozen=True)
class Settings:
    """What applies to every tumor of a scene.

    model: the name of a shipped model. Never a path: a model file is code, and scenes get passed around.
    modelChecksum: of the model that last made these tumors, to tell when they will come out differently.
    drawingSeed, drawingProminence: for a drawn tumor; circles have their own.
    estimateSeed: of the estimated contrasts. labelScheme: of numbered labels; if empty, their values tell it.
    oneSlice: with a model of the paper method, only the axial slice through each center.
    """

    massEffect: float = 1.0
    fillMissing: bool = False
    keepDisplacement: bool = False
    drawingSeed: int = 0
    drawingProminence: float = 1.0
    model: str = DEFAULT_MODEL
    modelChecksum: str = ""
    oneSlice: bool = False
    estimateSeed: int = 0
    labelScheme: str = ""

    def __post_init__(self) -> None:
        checked = {
            "massEffect": checked_factor("mass effect", self.massEffect, MAX_MASS_EFFECT),
            "fillMissing": bool(self.fillMissing),
            "keepDisplacement": bool(self.keepDisplacement),
            "drawingSeed": checked_seed(self.drawingSeed),
            "drawingProminence": checked_factor("prominence", self.drawingProminence, MAX_PROMINENCE),
            "model": str(self.model),
            "modelChecksum": str(self.modelChecksum),
            "oneSlice": bool(self.oneSlice),
            "estimateSeed": checked_seed(self.estimateSeed),
            "labelScheme": str(self.labelScheme),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def fromRecord(cls, record: dict[str, Any]) -> "Settings":
        stored = record["settings"]
        return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})


def encode(settings: Settings, **values: Any) -> str:
    return json.dumps({_VERSION_KEY: FORMAT_VERSION, **values, "settings": asdict(settings)})


def isRecord(text: str) -> bool:
    return text.startswith(f'{{"{_VERSION_KEY}":')


def decode[T](text: str, read: Callable[[dict[str, Any]], T]) -> T:
    """What `read` makes of the record in `text`, which may come from any file."""
    try:
        record = json.loads(text)
        if record[_VERSION_KEY] <= FORMAT_VERSION:
            return read(record)
    except (ValueError, KeyError, TypeError) as error:
        message = _("The saved TumorSynth settings are damaged: {cause}")
        raise TumorSynthError(message.format(cause=first_line(error))) from error
    raise TumorSynthError(_("This was saved by a newer TumorSynth. Update the extension to open it."))
