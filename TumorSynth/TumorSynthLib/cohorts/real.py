"""Labeled patients that join a data set as they are, and decide its channels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..domain.contrasts import CONTRAST_TITLES
from ..domain.errors import TumorSynthError
from .discovery import survey
from .finding.nnunet import NnunetDescription, is_nnunet
from .layouts import check_same_contrasts
from .scan_files import ScanFiles


@dataclass(frozen=True)
class RealPatients:
    """
    channels: their contrasts, in order. None is ever estimated, since their labels would not fit it.
    scheme: that of their labels, if they come as an nnU-Net set.
    """

    scans: list[ScanFiles] = field(default_factory=list)
    channels: tuple[str, ...] = ()
    scheme: str | None = None

    @classmethod
    def under(
        cls,
        root: str | os.PathLike[str] | None,
        tumor_labels: Sequence[str],
        exclude: Sequence[str],
        scheme: str | None,
    ) -> "RealPatients":
        """scheme: of their labels, if the user named it."""
        if root is None:
            return cls()
        found = survey(root, tumor_labels, exclude)
        scans = found.hosts()
        if unlabeled := [scan.name for scan in scans if "labels" not in scan.paths]:
            raise TumorSynthError(
                f"The real patient {unlabeled[0]} has no label map; name it like the scan with _seg at the end, "
                "or exclude the patient."
            )
        check_same_contrasts({scan.name: scan.contrasts for scan in scans}, "A set with real patients", can_fill=False)
        if not is_nnunet(found.root):
            return cls(scans, tuple(scans[0].contrasts))
        description = NnunetDescription.read(found.root)
        if description.others:
            raise TumorSynthError(
                f"The channel {description.others[0]!r} of {found.root} is none of FLAIR, T1, T1c and T2, "
                "so synthetic cases cannot have it."
            )
        if not (scheme := scheme or description.scheme):
            raise TumorSynthError(f"The labels in {found.root / 'dataset.json'} tell no known label scheme; name it.")
        channels = sorted(scans[0].contrasts, key=lambda contrast: description.channels[contrast])
        return cls(scans, tuple(channels), scheme)

    def channels_of(self, hosts: Mapping[str, Sequence[str]]) -> Mapping[str, Sequence[str]]:
        """What the cases of each host are written with, given the contrasts that it has."""
        for name, contrasts in hosts.items():
            if lacking := [CONTRAST_TITLES[each] for each in self.channels if each not in contrasts]:
                raise TumorSynthError(
                    f"The real patients have a {lacking[0]}, which the host {name} lacks; "
                    "fill in the missing contrasts."
                )
        return dict.fromkeys(hosts, self.channels) if self.scans else hosts
