"""How well missing contrasts are estimated from a T1, beside an intensity lookup."""

import numpy as np

from TumorSynthLib import Scan, Synthesizer
from TumorSynthLib.compute.filters import blur
from TumorSynthLib.domain.contrasts import CONTRASTS
from TumorSynthLib.synthesis.missing_contrasts import network_output

from ...data.cache import Case

_T1 = CONTRASTS.index("t1")
_EDGES = np.linspace(-1.4, 1.0, 49)
_MOST_CASES = 100


def fit_lookup(cases: list[Case]) -> np.ndarray:
    """(4, bins): each contrast's median in the training patients' normal tissue, for each T1 intensity."""
    complete = [case for case in cases if case.has_all_contrasts][:_MOST_CASES]
    values = np.hstack([c.array("images")[:, ::4, ::4, ::4][:, c.array("healthy")[::4, ::4, ::4]] for c in complete])
    bins = np.digitize(values[_T1], _EDGES)
    filled = np.unique(bins)
    medians = np.stack([np.median(values[:, bins == each].astype(np.float32), axis=1) for each in filled], 1)
    return np.stack([np.interp(np.arange(len(_EDGES) + 1), filled, row) for row in medians])


def estimation_errors(synthesizer: Synthesizer, scan: Scan, lookup: np.ndarray) -> np.ndarray:
    """(2, 4): the mean absolute error of the network, then of the lookup, in normal tissue and normalized units.

    The network's output is taken before a scanner is drawn, whose noise and vessels cannot match the patient's.
    """
    anatomy = scan.anatomy
    normal = (anatomy.free & (blur(anatomy.brain.float(), 1) > 0.97)).numpy()
    truth = anatomy.images.numpy()[:, normal]
    alone = scan.with_only("t1").anatomy
    images = network_output(alone, synthesizer.filling_model, synthesizer.device, synthesizer.dtype)
    network = images.cpu().numpy()[:, normal]
    network[_T1] = truth[_T1]
    return np.abs(np.stack([network, lookup[:, np.digitize(truth[_T1], _EDGES)]]) - truth).mean(2)
