"""A data set, made case by case so that it can be canceled."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from ..translation import tr as _
from .tasks import Step, Task

if TYPE_CHECKING:
    from TumorSynthLib.batch import Outcome


def makingBatch(*arguments: Any, **options: Any) -> Task[list["Outcome"]]:
    """Takes what `Batch` takes."""

    def plan() -> tuple[Iterator["Outcome"], int, int]:
        from TumorSynthLib.batch import Batch

        batch = Batch(*arguments, **options)
        return batch.run(), len(batch) - len(batch.pending()), len(batch)

    cases, done, total = yield Step(_("Finding the scans"), plan)
    outcomes: list[Outcome] = []
    step = partial(Step, _("Making the data set"), partial(next, cases, None), total=total, afterCancel=cases.close)
    while outcome := (yield step(done=done + len(outcomes))):
        outcomes.append(outcome)
    return outcomes
