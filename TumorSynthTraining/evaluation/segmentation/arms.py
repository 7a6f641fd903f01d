"""What each segmenter trains on. Importing this loads no torch."""

from dataclasses import dataclass

REAL_SHARE = 0.4  # Kim et al. keep 5,000 of 12,500 slices...
ADDED_RATIO = 1.5  # ...and add 7,500.
FEW_PATIENTS = 5


@dataclass(frozen=True)
class Arm:
    """
    patients: "none", "few", "share" (REAL_SHARE of them) or "all".
    added: "paste", or one of GENERATORS.
    in_hosts: whether it adds the synthetic cases in healthy heads. Else its cases come from its own patients.
    """

    patients: str = "share"
    added: str | None = None
    in_hosts: bool = False

    @property
    def repeated(self) -> bool:
        """Whether it is run with several seeds. The comparison of generators has one."""
        return self.in_hosts or self.added is None


# Each generator's method, and the parts that it must have been trained without.
GENERATORS: dict[str, tuple[str, set[str]]] = {
    "volumetric": ("volumetric", set()),
    "own": ("volumetric", set()),
    "paper": ("paper", set()),
    "paper-pixel": ("paper", {"content", "adversarial"}),
    "paper-pixel-adversarial": ("paper", {"content"}),
    "paper-pixel-content": ("paper", {"adversarial"}),
    "pix2pix": ("pix2pix", set()),
    "cbgan": ("cbgan", set()),
    "cbgan-no-boundary": ("cbgan", {"boundary"}),
    "cbgan-single": ("cbgan", {"boundary", "coarse-to-fine"}),
}

_REAL_ONLY = {"few": "five", "share": "real", "all": "all"}
ARMS = {
    "synthetic": Arm("none", "volumetric", in_hosts=True),
    **{name: Arm(patients) for patients, name in _REAL_ONLY.items()},
    **{f"{name}+synthetic": Arm(patients, "volumetric", in_hosts=True) for patients, name in _REAL_ONLY.items()},
    **{name: Arm(added=name) for name in ("paste", *GENERATORS)},
}


def baseline_of(name: str) -> str | None:
    """The arm that differs from this one only by what it adds. Synthetic cases alone are held against all patients."""
    arm = ARMS[name]
    return _REAL_ONLY.get(arm.patients, "all") if arm.added else None
