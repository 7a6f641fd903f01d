import pytest

pytest.importorskip("slicer", reason="the scene tests need Slicer's Python, 3.12, and slicer-core")

from core_scene import Application

import TumorSynthLib
from TumorSynthLib.domain.volume import fingerprint
from TumorSynthSlicer.logic import Logic

scans = {}


@pytest.fixture(autouse=True)
def one_preparation_of_each_scan(monkeypatch):
    """It takes seconds, and most tests use the same one."""
    prepare = TumorSynthLib.Scan

    def remembered(volumes, **options):
        if options["brain_mask"] or options["labels"]:
            return prepare(volumes, **options)
        key = (*volumes, fingerprint(volumes.values()))
        scans[key] = scans.get(key) or prepare(volumes, **options)
        return scans[key]

    monkeypatch.setattr(TumorSynthLib, "Scan", remembered)


@pytest.fixture
def application(tmp_path, capfd):
    """Fails the test on what VTK only prints: its own errors, and exceptions inside observers."""
    application = Application(tmp_path)
    yield application
    application.close()
    printed = capfd.readouterr().err
    if "Traceback" in printed or "ERR|" in printed:
        pytest.fail(printed)


@pytest.fixture
def logic(application):
    logic = Logic(application.scene)
    yield logic
    logic.cleanup()


@pytest.fixture
def t1_node(application, logic, small_template):
    node = application.add_volume("Subject 17 T1", small_template)
    logic.setScan(t1=node)
    return node
