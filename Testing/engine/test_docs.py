"""The manual's examples run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from TumorSynthLib.cli import main

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("page", "written"), [("usage.md", "one/seg.nii.gz"), ("data-sets.md", "data-set/manifest.csv")]
)
def test_the_examples_run(page, written, small_t1, tmp_path, monkeypatch):
    (tmp_path / "scans/sub-01").mkdir(parents=True)
    for folder in (tmp_path, tmp_path / "scans/sub-01"):
        shutil.copy(small_t1, folder)
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "csv":
            Path("tumors.csv").write_text(code)
            assert main(["batch", "scans", "--tumors", "tumors.csv", "--out", "listed"]) == 0
        else:
            assert [main(shlex.split(line)[1:]) for line in code.splitlines()] == [0] * len(code.splitlines())
    assert Path(written).exists()


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
