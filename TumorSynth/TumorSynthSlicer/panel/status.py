"""The panel's message line and progress bar."""

import logging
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
        for widget in (ui.progressBar, ui.cancelButton):
            policy = widget.sizePolicy
            policy.setRetainSizeWhenHidden(True)
            widget.setSizePolicy(policy)

    def tell(self, message: str = "") -> None:
        self.message, self.isError = message, False

    def fail(self, error: Exception) -> None:
        if isinstance(error, TumorSynthError | OSError):
            self.message = str(error)
        else:
            logging.error("TumorSynth failed", exc_info=error)
            message = _("Unexpected error: {cause}. Please report it, with the text in the Python console.")
            self.message = message.format(cause=f"{type(error).__name__}: {first_line(error)}")
        self.isError = True

    def show(self, step: Step | None, hint: str, problems: list[str]) -> None:
        ui = self._ui
        ui.progressBar.visible = ui.cancelButton.visible = step is not None
        if step is not None:
            ui.progressBar.setRange(0, step.total)
            ui.progressBar.value = step.done
        errors = [self.message, *problems] if self.isError else problems
        ui.messageLabel.text = "\n".join(errors) or (f"{step.title}..." if step else self.message or hint)
        ui.messageLabel.styleSheet = _ERROR_STYLE if errors else "padding: 5px"
