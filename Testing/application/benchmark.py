"""Times what a user waits for, on the sample scan. Run it as a scenario: see driver.py."""

import time

import numpy as np
import qt
import slicer


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def report(title, user, action):
    """Also gives the longest time for which the window could not answer."""
    ticks, timer = [time.perf_counter()], qt.QTimer()
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start(5)
    action()
    user.settle()
    timer.stop()
    ticks.append(time.perf_counter())
    print(f"{title}: {ticks[-1] - ticks[0]:.2f} s, longest pause {np.diff(ticks).max():.2f} s")


def run(user):
    user.open_module()
    user.load_sample()
    logic = user.logic
    report("first preview", user, lambda: logic.addCircles((-28, 12, 24), (28, 19, 12), seed=1))
    circles = logic.circles[0]
    report("next preview", user, lambda: circles.update(seed=2))

    user.ui.previewCheckBox.checked = False
    views = [user.slice_widget(name).sliceView() for name in ("Red", "Green", "Yellow")]
    views.append(slicer.app.layoutManager().threeDWidget(0).threeDView())
    logic.centerViews()
    drags = {
        "radius": lambda step: circles.setRadius(0, 26 + step / 5),
        "center": lambda step: circles.update(center=(-28, 12 - step, 24)),
    }
    for name, move in drags.items():
        seconds = []
        for step in range(10):
            with slicer.util.RenderBlocker():
                took = timed(lambda: (move(step), logic.outline()))  # noqa: B023
                drawn = [timed(view.renderWindow().Render) for view in views]
            seconds.append((took, sum(drawn[:3]), drawn[3]))
        outline, slices, in_3d = np.median(seconds, axis=0) * 1000
        print(
            f"{name} drag, median: outline {outline:.0f} ms, drawing the slices {slices:.0f} ms, and 3D {in_3d:.0f} ms"
        )
    user.ui.previewCheckBox.checked = True
    user.settle()

    report("Apply", user, user.ui.applyButton.click)
    report("growth series", user, user.ui.growButton.click)
    report("estimating three contrasts, and preview", user, user.ui.fillMissingCheckBox.click)
    print(slicer.app.applicationVersion, user.ui.deviceLabel.text)
