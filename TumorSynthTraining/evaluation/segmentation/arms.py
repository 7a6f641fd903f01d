"""What each segmenter trains on. Importing this loads no torch."""

from dataclasses import dataclass

REAL_SHARE = 0.4  # Kim et al. keep 5,000 of 12,500 slices...
ADDED_RATIO = 1.5  # ...and add 7,500.
FEW_PATIENTS = 5


@dataclass(frozen=True)
class Arm:
    """
    patients: "share" (REAL_SHARE of them), "few" or "all".
    added: "paste", or one of GENERATORS.
    real: whether those patients' own scans are trained on. Else they only lend their healthy hemispheres.
    repeated: whether it is run with several seeds.
    """

    patients: str = "share"
    added: str | None = None
    conventional: bool = False
    real: bool = True
    repeated: bool = False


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

ARMS = {
    "real": Arm(repeated=True),
    "conventional": Arm(conventional=True, repeated=True),
    "paste": Arm(added="paste"),
    **{name: Arm(added=name) for name, (method, _) in GENERATORS.items() if method != "volumetric"},
    "volumetric": Arm(added="volumetric", repeated=True),
    "volumetric+conventional": Arm(added="volumetric", conventional=True, repeated=True),
    "own+conventional": Arm(added="own", conventional=True, repeated=True),
    "all": Arm("all", repeated=True),
    "all+conventional": Arm("all", conventional=True, repeated=True),
    "five": Arm("few"),
    "five+volumetric": Arm("few", "volumetric"),
    "synthetic": Arm(added="volumetric", real=False),
}


def baseline_of(name: str) -> str | None:
    """The arm that differs from this one only by what it adds."""
    arm = ARMS[name]
    if arm.conventional and name != "conventional":
        return "conventional"
    baseline = "five" if arm.patients == "few" else "real"
    return None if name == baseline else baseline
