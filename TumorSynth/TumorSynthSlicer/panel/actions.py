"""What the panel hands to its sections."""

from collections.abc import Callable, Mapping
from typing import Any

import qt

from ..synthesis.tasks import Task

# Takes a widget, its signal, and what to do when the user causes that.
Connect = Callable[[qt.QObject, str, Callable[..., object]], None]
# Takes a task, and a function that turns its value into the message to show.
Start = Callable[[Task[Any], Callable[[Any], str]], None]


def addChoices(box: qt.QComboBox, choices: Mapping[str, str | None]) -> None:
    for title, value in choices.items():
        box.addItem(title, value)


def choose(box: qt.QComboBox, value: str | None) -> None:
    values = [box.itemData(index) for index in range(box.count)]
    box.currentIndex = values.index(value) if value in values else -1
