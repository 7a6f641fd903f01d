"""Makes random tumors the user's way, and keeps the measures that need no patient to compare with."""

from collections import Counter

from TumorSynthLib import Result, Scan, Synthesizer
from TumorSynthLib.compute.randomness import stream

from .measures.anatomy import least_jacobian
from .measures.circles import Obedience, circle_figures, foci_of, obedience


class RandomCases:
    def __init__(self, synthesizer: Synthesizer, seed: int) -> None:
        self._synthesizer, self._rng = synthesizer, stream(seed, "realism")
        self._foci: list[Obedience] = []
        self._jacobians: list[float] = []
        self._kinds: Counter[str] = Counter()
        self._grown_together = 0

    def __len__(self) -> int:
        return len(self._jacobians)

    def share_of(self, total: int, hosts_left: int) -> int:
        """How many to make in the next host, so that what is left of `total` is spread evenly. At least one."""
        return max(1, -(-(total - len(self)) // hosts_left))

    def make(self, host: Scan, fill_missing: bool = False) -> Result:
        synthesizer, seed = self._synthesizer, int(self._rng.integers(2**31))
        scan = synthesizer.fill_missing(host, seed) if fill_missing else host
        tumors = synthesizer.random_tumors(scan, seed)
        result = synthesizer.add(scan, tumors)
        if foci := foci_of(result.labels, tumors):
            self._foci += [
                obedience(focus, tumor, synthesizer.outline(scan, tumor))
                for focus, tumor in zip(foci, tumors, strict=True)
            ]
        self._grown_together += not foci
        self._jacobians.append(least_jacobian(result.displacement()))
        self._kinds.update(kinds_of(result))
        return result

    def figures(self) -> dict[str, float]:
        return {
            "random tumors": len(self),
            "with foci grown together, not measured": self._grown_together,
            **circle_figures(self._foci),
            "smallest Jacobian": min(self._jacobians),
            **{f"{kind} foci": count for kind, count in sorted(self._kinds.items())},
        }


def kinds_of(result: Result) -> list[str]:
    """Of its foci. Some methods have no kinds."""
    return [tumor.kind for tumor in result.record.tumors or () if tumor.kind]
