"""Offers to install what the engine needs, at first use."""

import importlib
from functools import cache
from pathlib import Path
from subprocess import CalledProcessError

import slicer.packaging
from slicer.i18n import tr as _

from TumorSynthLib import TumorSynthError
from TumorSynthLib.domain.errors import first_line

RESOURCES = Path(__file__).parents[2] / "Resources"
TORCH_VERSION = ">=2.2"


@cache
def ensureEngine() -> None:
    """Raises if the user declines, and then asks again at the next call."""
    # torch comes first: pip would otherwise pull in a build that may not fit the graphics driver.
    if not slicer.packaging.pip_check("torch" + TORCH_VERSION):
        _installTorch()
    ensurePackages(slicer.packaging.load_requirements(RESOURCES / "requirements.txt"))


def ensurePackages(requirements: object) -> None:
    try:
        slicer.packaging.pip_ensure(requirements, requester="TumorSynth")
    except RuntimeError as error:
        raise TumorSynthError(_declined()) from error
    except CalledProcessError as error:
        raise TumorSynthError(_failed(error)) from error
    importlib.invalidate_caches()


def _installTorch() -> None:
    if not hasattr(slicer.modules, "pytorchutils"):
        raise TumorSynthError(_("TumorSynth needs PyTorch. Install the PyTorch extension in the Extensions Manager."))
    from PyTorchUtils import PyTorchUtilsLogic

    try:
        torch = PyTorchUtilsLogic().installTorch(askConfirmation=True, torchVersionRequirement=TORCH_VERSION)
    except CalledProcessError as error:
        raise TumorSynthError(_failed(error)) from error
    if torch is None:
        raise TumorSynthError(_declined())


def _declined() -> str:
    return _("Some Python packages are missing. You can still place circles. Apply and Load sample ask again.")


def _failed(error: Exception) -> str:
    message = _("Installing failed; check the network or proxy, and see the Python console. {cause}")
    return message.format(cause=first_line(error))
