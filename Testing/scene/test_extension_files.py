import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image

from TumorSynthSlicer.synthesis.needs import PACKAGES

ROOT = Path(__file__).parents[2]
MODULE = ROOT / "TumorSynth"


def test_cmake_lists_exactly_the_files_of_the_module():
    listed = re.findall(r"^  (\S+\.\w+)$", (MODULE / "CMakeLists.txt").read_text(), re.MULTILINE)
    files = [path.relative_to(MODULE) for path in MODULE.rglob("*") if path.is_file()]
    generated = re.compile(r"__pycache__|\.egg-info|(^|/)\.|^CMakeLists")
    assert sorted(listed) == sorted(path.as_posix() for path in files if not generated.search(path.as_posix()))


def test_slicer_finds_one_module():
    assert [path.name for path in MODULE.glob("*.py")] == ["TumorSynth.py"]


def test_the_catalog_entry_agrees_with_cmake_and_its_pictures_exist():
    entry = json.loads((ROOT / "Resources/TumorSynth.json").read_text())
    cmake = (ROOT / "CMakeLists.txt").read_text()
    assert f"set(EXTENSION_DEPENDS {' '.join(entry['build_dependencies'])})" in cmake
    assert f'"{entry["category"]}"' in (MODULE / "TumorSynth.py").read_text()
    icon, screenshot = (Image.open(ROOT / path) for path in re.findall(r"Resources/\S+\.png", cmake))
    with icon, screenshot:
        assert icon.size == (128, 128)


def test_slicer_installs_the_same_versions_as_pip():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # Slicer has the first five, torch comes from its PyTorch extension, and the last three are for the command line.
    elsewhere = ("numpy", "scipy", "SimpleITK", "pydicom", "pillow", "torch", "jinja2", "matplotlib", "tqdm")
    expected = [dependency for dependency in dependencies if not dependency.startswith(elsewhere)]
    assert sorted(package for packages in PACKAGES.values() for package in packages) == expected


def test_every_control_has_a_tooltip():
    widgets = ElementTree.parse(MODULE / "Resources/UI/TumorSynth.ui").iter("widget")
    passive = ("QWidget", "QLabel", "QProgressBar", "ctkCollapsibleButton")
    controls = [widget for widget in widgets if widget.get("class") not in passive]
    assert controls
    assert [each.get("name") for each in controls if each.find("property[@name='toolTip']") is None] == []


def test_every_box_has_a_label_and_every_button_an_icon():
    form = ElementTree.parse(MODULE / "Resources/UI/TumorSynth.ui")
    labeled = {each.text for each in form.iter("cstring")}
    for widget in form.iter("widget"):
        kind, name = widget.get("class"), widget.get("name")
        if re.search("ComboBox|SpinBox|Edit|Slider", kind):
            assert name in labeled
        elif kind in ("QPushButton", "QToolButton"):
            assert {"icon", "arrowType"} & {each.get("name") for each in widget.findall("property")}, name


def test_the_engine_names_options_only_in_parentheses_which_the_panel_leaves_out():
    for path in MODULE.glob("TumorSynthLib/**/*.py"):
        if path.parent.name != "cli":
            assert not re.findall(r'".* --[a-z]+', re.sub(r"\([^()]*--[^()]*\)", "", path.read_text())), path


def test_the_scene_logic_imports_nothing_that_slicer_lacks():
    script = (
        "import sys, TumorSynthSlicer.logic; print(*{'torch', 'nibabel', 'isal', 'msgspec', 'qt'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], cwd=MODULE, capture_output=True, text=True, check=True)
    assert printed.stdout.split() == []


def test_no_package_holds_more_than_14_modules():
    sizes = {path.parent: len(list(path.parent.glob("*.py"))) for path in ROOT.glob("TumorSynth*/**/__init__.py")}
    assert sizes and max(sizes.values()) <= 14, sizes
