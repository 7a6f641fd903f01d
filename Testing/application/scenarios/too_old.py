"""A Slicer before 5.12 starts cleanly, and the module says what it needs."""

import slicer


def run(user):
    slicer.util.selectModule("TumorSynth")
    labels = slicer.util.findChildren(slicer.util.getModuleWidget("TumorSynth").parent, className="QLabel")
    assert any("needs Slicer 5.12" in label.text for label in labels)
    slicer.util.selectModule("Data")
