import pytest

pytest.importorskip("slicer", reason="the scene tests need Slicer's Python, 3.12, and slicer-core")

from core_scene import Application

from TumorSynthSlicer.logic import Logic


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
