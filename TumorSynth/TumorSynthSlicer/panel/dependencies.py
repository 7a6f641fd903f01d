"""Offers to install what an action needs, when it is first used."""

import importlib
import importlib.metadata
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

import slicer.packaging
from slicer.i18n import tr as _

from TumorSynthLib.domain.errors import first_line

from ..synthesis.needs import PACKAGES, Need, NotInstalledError

RESOURCES = Path(__file__).parents[2] / "Resources"
TORCH_VERSION = ">=2.2,<2.17"


def require(*needs: Need) -> None:
    """Raises if the user declines, and then asks again at the next call."""
    # torch comes first: pip would otherwise pull in a build that may not fit the graphics driver.
    if {"tumor", "skull"} & set(needs) and not slicer.packaging.pip_check("torch" + TORCH_VERSION):
        _installTorch()
    missing = {need: [each for each in PACKAGES[need] if not slicer.packaging.pip_check(each)] for need in needs}
    if packages := [package for need in needs for package in missing[need]]:
        lines = [f"- {_purpose(need).format(', '.join(missing[need]))}" for need in needs if missing[need]]
        question = _("TumorSynth needs:\n{lines}\n\nInstall from PyPI? No package that Slicer has is changed.")
        if not slicer.util.confirmOkCancelDisplay(question.format(lines="\n".join(lines)), "TumorSynth"):
            raise NotInstalledError(_declined())
        _install(packages)


def _purpose(need: Need) -> str:
    return {
        "tumor": _("{}, to read the model"),
        "skull": _("{}, to find the brain in a head, with what that needs: pandas, nibabel and a few small packages"),
        "files": _("{}, to read and write files"),
        "sample": _("{}, which holds the sample, with what that needs: pandas, scikit-learn and a few small packages"),
    }[need]


def _install(packages: list[str]) -> None:
    """Every extension shares these packages, and on macOS torch works only with the NumPy that it came with."""
    names = {each.name for each in importlib.metadata.distributions() if each.name}
    with TemporaryDirectory() as folder:
        pins = Path(folder, "constraints.txt")
        pins.write_text("".join(f"{name}==={importlib.metadata.version(name)}\n" for name in names), encoding="utf-8")
        try:
            slicer.packaging.pip_ensure(packages, pins, prompt_install=False, requester="TumorSynth")
        except CalledProcessError as error:
            raise NotInstalledError(_failed(error)) from error
    importlib.invalidate_caches()


def _installTorch() -> None:
    if not hasattr(slicer.modules, "pytorchutils"):
        message = _("TumorSynth needs PyTorch. Install the PyTorch extension in the Extensions Manager.")
        raise NotInstalledError(message)
    from PyTorchUtils import PyTorchUtilsLogic

    try:
        torch = PyTorchUtilsLogic().installTorch(askConfirmation=True, torchVersionRequirement=TORCH_VERSION)
    except CalledProcessError as error:
        raise NotInstalledError(_failed(error)) from error
    if torch is None:
        raise NotInstalledError(_declined())


def _declined() -> str:
    return _(
        "Some Python packages are missing. You can still place circles. The next button that needs them asks again."
    )


def _failed(error: Exception) -> str:
    message = _(
        "Installing failed: check the network or proxy. "
        "The Python console tells if one of Slicer's own packages is too old. {cause}"
    )
    return message.format(cause=first_line(error))
