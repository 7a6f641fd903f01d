"""The panel's message line and progress bar."""

import logging
import re
import time
from typing import Any

from slicer.i18n import tr as _

from TumorSynthLib import TumorSynthError
from TumorSynthLib.domain.errors import first_line

from ..synthesis.tasks import Step

_ERROR_STYLE = "background: #fde3e1; color: #8a1c14; padding: 5px; border-radius: 3px"


class Status:
    """The label is plain text, since messages quote the user's node and file names."""

    def __init__(self, ui: Any) -> None:
        self.message = ""
        self.isError = False
        self._ui = ui
        self._counted: list[tuple[int, float]] = []  # The first two counts of a job and its latest, with their times.
        for widget in (ui.progressBar, ui.cancelButton):
            policy = widget.sizePolicy
            policy.setRetainSizeWhenHidden(True)
            widget.setSizePolicy(policy)

    def tell(self, message: str = "") -> None:
        self.message, self.isError = message, False

    def fail(self, error: Exception) -> None:
        if isinstance(error, TumorSynthError | OSError):
            self.message = re.sub(r" \([^()]*--[a-z][^()]*\)", "", str(error))  # Without the command line's options.
        else:
            logging.error("TumorSynth failed", exc_info=error)
            message = _("Unexpected error: {cause}. Please report it, with the text in the Python console.")
            self.message = message.format(cause=f"{type(error).__name__}: {first_line(error)}")
        self.isError = True

    def show(self, step: Step | None, hint: str, problems: list[str], notice: str = "") -> None:
        """notice: stands below whatever else is said."""
        ui = self._ui
        ui.progressBar.visible = ui.cancelButton.visible = step is not None
        if step is not None:
            ui.progressBar.setRange(0, step.total)
            ui.progressBar.value = step.done
        news, left = self.message or hint, self._timeLeft(step)
        lines = [f"{step.title}... {left}".strip() if step and not self.isError else news, *problems, notice]
        ui.messageLabel.text = "\n".join(filter(None, lines))
        ui.messageLabel.styleSheet = _ERROR_STYLE if self.isError or problems else "padding: 5px"

    def _timeLeft(self, step: Step | None) -> str:
        """By the pace after the first step, which also prepares."""
        if step is None or not step.total:
            self._counted = []
            return ""
        if not self._counted or step.done != self._counted[-1][0]:
            self._counted[2:] = [(step.done, time.monotonic())]
        if len(self._counted) < 3:
            return ""
        _start, (first, began), (latest, now) = self._counted
        minutes = (now - began) / (latest - first) * (step.total - latest) / 60
        return _("About {minutes:.0f} min left.").format(minutes=minutes) if minutes > 1 else _("Under a minute left.")
