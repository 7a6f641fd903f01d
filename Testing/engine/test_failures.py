"""What happens when a network, the solver or a preparation goes wrong."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from scipy import sparse

from TumorSynthLib import Scan, Synthesizer, Tumor, TumorSynthError
from TumorSynthLib.cli import main
from TumorSynthLib.cohorts.hosts import ScanCache
from TumorSynthLib.compute.torchscript import load_traced
from TumorSynthLib.methods.mass_effect import _pressure
from TumorSynthLib.models.catalog import checksum, shipped_models

TUMOR = Tumor((-28, 10, 22), (6, 4, 2))


def with_output_bias(bias, path):
    """The shipped model, with a paint network that adds `bias` to its output."""
    with zipfile.ZipFile(shipped_models()["volumetric"]) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    network, saved, manifest = load_traced(files["paint.pt"]).float(), io.BytesIO(), json.loads(files["manifest.json"])
    network.state_dict()["out.bias"].fill_(bias)
    torch.jit._serialization.save(network, saved)
    manifest["networks"]["paint"]["sha256"] = checksum(saved.getvalue())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {"paint.pt": saved.getvalue(), "manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


def test_what_overflows_half_precision_is_painted_again_in_float32(small_template, tmp_path):
    synthesizer = Synthesizer(with_output_bias(1e5, tmp_path / "large.tsmodel"), "cpu")
    synthesizer.dtype = torch.float16
    result = synthesizer.add(Scan({"t1": small_template}), TUMOR)
    assert result.record.precision == "float32"


def test_a_result_that_is_not_finite_is_never_written(small_t1, tmp_path, capsys):
    model = with_output_bias(np.nan, tmp_path / "broken.tsmodel")
    assert main(["add", "--t1", str(small_t1), "--model", str(model), "--out", str(tmp_path / "out")]) == 1
    assert "not finite" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_the_flow_is_solved_on_where_the_quick_solution_is_poor_and_refused_where_there_is_none():
    def along_a_line(leak, wanted):
        middle = np.r_[1, np.full(len(wanted) - 2, 2.0), 1] + leak
        system = sparse.diags_array([middle, *[-np.ones(len(wanted) - 1)] * 2], offsets=[0, 1, -1]).todia()
        pressure = _pressure(system, wanted, sparse.diags_array(1 / middle))
        return np.linalg.norm(system @ pressure - wanted) / np.linalg.norm(wanted)

    assert along_a_line(1e-6, np.r_[np.ones(100), -np.ones(100)]) <= 0.25
    with pytest.raises(TumorSynthError, match="cannot be solved"), np.errstate(all="ignore"):
        along_a_line(0, np.ones(200))


@pytest.mark.parametrize(("error", "preparations"), [(KeyboardInterrupt, 2), (MemoryError, 2), (TumorSynthError, 1)])
def test_the_cache_remembers_only_that_a_host_is_bad(error, preparations):
    cache, calls = ScanCache(2), []

    def prepare():
        calls.append(None)
        raise error

    for _ in range(2):
        with pytest.raises(error):
            cache.get("host", prepare)
    assert len(calls) == preparations


def test_finding_a_brain_on_the_cpu_never_asks_for_cuda_nor_gives_torch_a_path(data):
    code = f"""
import io, torch
from TumorSynthLib import Scan
def refuse(): raise SystemExit("asked for CUDA")
torch.cuda.is_available, load, sources = refuse, torch.jit._serialization.load, []
torch.jit._serialization.load = lambda source, **options: sources.append(type(source)) or load(source, **options)
Scan.load(t1={str(data / "healthy/ixi012/t1.nii.gz")!r})
assert sources == [io.BytesIO] * 2
"""
    subprocess.run([sys.executable, "-c", code], check=True)
