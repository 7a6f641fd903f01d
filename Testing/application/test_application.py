"""Runs each script in scenarios/ inside the Slicer executable that TUMORSYNTH_SLICER names.

That Slicer needs a display, torch, and the packages in TumorSynthSlicer/synthesis/needs.py.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SLICER = os.environ.get("TUMORSYNTH_SLICER")
OPTIONS = {"console": ["--no-main-window"], "without_torch": ["--modules-to-ignore", "PyTorchUtils"]}
FIRST_MODULES = {"too_old": [HERE / "older_slicer"]}


@pytest.mark.skipif(not SLICER, reason="set TUMORSYNTH_SLICER to a Slicer 5.12 executable to test the panel")
@pytest.mark.parametrize("scenario", sorted(path.stem for path in HERE.glob("scenarios/*.py")))
def test_scenario(scenario, tmp_path, data):
    command = [SLICER, "--testing", "--no-splash", "--additional-module-paths"]
    command += [*FIRST_MODULES.get(scenario, []), HERE.parents[1] / "TumorSynth"]
    command += OPTIONS.get(scenario, [])
    command += ["--python-script", HERE / "driver.py"]
    variables = {
        "SCENARIO": str(HERE / "scenarios" / f"{scenario}.py"),
        "SCENARIO_FOLDER": str(tmp_path),
        "TUMORSYNTH_DATA": str(data),
    }
    finished = subprocess.run(
        command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600
    )
    assert finished.returncode == 0, finished.stdout
    assert "scenario passed" in finished.stdout, finished.stdout
    # Slicer only prints what goes wrong inside an observer or a Qt slot.
    printed = re.sub(r".*seg\.nii\.gz +so per-segment.*", "", finished.stdout)  # Its own reader always says this.
    assert not re.search(r"Traceback|\[VTK\]|Failed to access|Unable to find", printed), printed
