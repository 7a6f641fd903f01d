import io
import multiprocessing
import os
import subprocess
import sys
import tarfile
import zlib
from pathlib import Path

import pytest
from hypothesis import settings

from TumorSynthLib.demo import demo_scan_path

# Two files run at once, and threads that wait for a busy core cost more than they gain.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# The hub's client overflows if the environment gives it a timeout of weeks.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "3600"

# Each data worker would otherwise import torch anew.
multiprocessing.set_forkserver_preload(["TumorSynthLib.dataset", "TumorSynthLib.monai_transform"])

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share slow fixtures stay on one worker: those of a file, and all of training."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("training" if item.path.parent.name == "training" else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def one_pass_of_the_fill_network_for_each_input():
    """It takes seconds, and many tests fill in the same scan."""
    from TumorSynthLib.compute.tensors import to_array
    from TumorSynthLib.synthesis import missing_contrasts

    network_output, outputs = missing_contrasts.network_output, {}

    def remembered(anatomy, model, device, dtype):
        voxels = (zlib.crc32(to_array(each.contiguous())) for each in (anatomy.images, anatomy.brain, anatomy.healthy))
        key = (*voxels, *anatomy.measured, model.manifest.networks["fill"].sha256, device, dtype)
        outputs[key] = outputs.pop(key) if key in outputs else network_output(anatomy, model, device, dtype)
        if len(outputs) > 8:
            del outputs[next(iter(outputs))]
        return outputs[key].clone()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(missing_contrasts, "network_output", remembered)
        yield


@pytest.fixture(scope="session")
def anatomies():
    from TumorSynthLib.cohorts.hosts import ScanCache

    return ScanCache(5)


@pytest.fixture(autouse=True)
def one_anatomy_for_equal_scans(request, anatomies, monkeypatch):
    """Most tests load one of a few scans, and preparing it takes several times as long as their tumor."""
    import torch

    from TumorSynthLib.domain.volume import fingerprint
    from TumorSynthLib.scans.anatomy import Anatomy

    measure = Anatomy.measure

    def remembered(volumes, reference, brain_mask, tumor_mask, estimated):
        voxels = fingerprint(filter(None, (*volumes.values(), brain_mask, tumor_mask)))
        layouts = ((name, volume.array.strides) for name, volume in volumes.items())
        key = (voxels, *layouts, reference.affine.tobytes(), estimated, torch.get_num_threads())
        return anatomies.get(key, lambda: measure(volumes, reference, brain_mask, tumor_mask, estimated))

    if not request.node.get_closest_marker("prepares_anew"):
        monkeypatch.setattr(Anatomy, "measure", remembered)


@pytest.fixture(scope="session")
def data():
    if "TUMORSYNTH_DATA" not in os.environ:
        pytest.skip("real-data test: TUMORSYNTH_DATA is not set")
    return Path(os.environ["TUMORSYNTH_DATA"]).resolve()


@pytest.fixture(scope="session")
def synthesizer():
    from TumorSynthLib import Synthesizer

    return Synthesizer(device="cpu")


@pytest.fixture(scope="session")
def template():
    """A healthy, stripped uint8 T1 at 1 mm. It is read-only, so a test fails if anything writes to its input."""
    from TumorSynthLib.files.volumes import read_volume

    volume = read_volume(demo_scan_path())
    volume.array.flags.writeable = False
    return volume


@pytest.fixture(scope="session")
def template_scan(template):
    from TumorSynthLib import Scan

    return Scan({"t1": template})


@pytest.fixture(scope="session")
def four_contrasts(synthesizer, template_scan):
    return synthesizer.fill_missing(template_scan)


@pytest.fixture(scope="session")
def small_template(template):
    """The template at 2 mm, for tests that read and write many files."""
    from TumorSynthLib import Volume

    return Volume(template.array[::2, ::2, ::2].copy(), template.grid.lattice(0, 1, 2).affine)


@pytest.fixture(scope="session")
def small_t1(small_template, tmp_path_factory):
    from TumorSynthLib.files.nifti import write_volume

    path = tmp_path_factory.mktemp("small") / "t1.nii.gz"
    write_volume(small_template, path, note="")
    return path


class Release:
    """The code and models of release 0.3.0, from git, to write files as it did."""

    def __init__(self, folder):
        archive = subprocess.run(["git", "archive", "3b31d50"], cwd=Path(__file__).parents[1], capture_output=True)
        if archive.returncode:
            pytest.skip("needs the repository's history")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        self.folder, self.models = folder, folder / "TumorSynth/TumorSynthLib/models"

    def run(self, module, *commands, setup="pass"):
        """Calls `main` of the module for each command, all in one process."""
        lines = [[str(word) for word in command] for command in commands]
        code = f"import sys; sys.path[:0] = ['TumorSynth', '.']; from {module} import main; {setup}\n"
        code += f"assert 'TumorSynthLib.catalog' in sys.modules; sys.exit(any(main(line) for line in {lines!r}))"
        subprocess.run([sys.executable, "-c", code], cwd=self.folder, check=True)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))
