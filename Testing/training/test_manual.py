"""The examples of docs/training.md run as written, but for their size."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from TumorSynthLib.cli import main
from TumorSynthTraining.methods import TASKS

SMALLER = {
    "train": ["--steps", 1, "--workers", 0],
    "export": ["--allow-untrained"],
    "augment": ["--count", 1],
    "realism": ["--tumors", 2],
    "segmentation": ["--steps", 2, "--width", 2, "--seeds", 1],
}


@pytest.mark.slow
def test_the_examples_run(run, patients, cache, others, small_t1, tmp_path, monkeypatch):
    for task in (task for tasks in TASKS.values() for task in tasks):
        monkeypatch.setattr(task, "validation_batches", 1)
    monkeypatch.chdir(tmp_path)
    for name, folder in {"labeled": patients, "cache": cache, "held-out": others}.items():
        shutil.copytree(folder, name)
    shutil.copy(small_t1, "t1.nii.gz")
    page = (Path(__file__).parents[2] / "docs/training.md").read_text("utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, {})
            continue
        for words in map(shlex.split, code.splitlines()):
            smaller = [option for word in words[3:5] for option in SMALLER.get(word, [])]
            smaller += ["--width", 4] * (words[3] == "train" and "--from" not in words)
            assert (main(words[1:]) if words[0] == "tumorsynth" else run(*words[3:], *smaller)) == 0, words
    assert all(
        Path(path).exists()
        for path in ("case/seg.nii.gz", "segmentation/report.md", "more/Augmented-00000", "slices/other-hosts.png")
    )
