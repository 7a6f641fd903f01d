"""nnU-Net's layout, with a file per contrast, and the Medical Segmentation Decathlon's, with one 4D file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...domain.errors import TumorSynthError, first_line
from ...domain.labels import EDEMA, ENHANCING, NECROSIS, SCHEMES
from ...domain.names import role_of
from ..scan_files import ScanFiles
from .images import Image
from .people import patient_of


@dataclass(frozen=True)
class NnunetDescription:
    """What a dataset.json says. channels: each contrast's number. others: the names of any further ones."""

    channels: dict[str, int]
    others: list[str]
    scheme: str | None

    @classmethod
    def read(cls, root: Path) -> "NnunetDescription":
        try:
            dataset = json.loads((root / "dataset.json").read_text(encoding="utf-8-sig"))
            names = dataset.get("channel_names") or dataset["modality"]
            channels = {named.role: int(index) for index, name in names.items() if (named := role_of(name))}
            others = [name for index, name in names.items() if int(index) not in channels.values()]
            return cls(channels, others, _scheme_named_by(dataset["labels"]))
        except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
            raise TumorSynthError(f"Cannot read {root / 'dataset.json'}: {first_line(error)}") from error


def is_nnunet(root: Path) -> bool:
    return (root / "imagesTr").is_dir()


def nnunet_scans(root: Path, found: list[Image]) -> list[ScanFiles]:
    description = NnunetDescription.read(root)
    channels, scheme = description.channels, description.scheme
    images, label_maps = (
        {image.name: image.path for image in found if image.path.is_relative_to(root / folder)}
        for folder in ("imagesTr", "labelsTr")
    )
    scans = []
    for name, labels in label_maps.items():
        files = {role: images.get(name, images.get(f"{name}_{index:04d}")) for role, index in channels.items()}
        paths = {role: [path] for role, path in files.items() if path} | {"labels": [labels]}
        in_one_file = channels if name in images and len(channels) + len(description.others) > 1 else {}
        scans.append(ScanFiles(name, patient_of([name]) or name, paths, scheme, True, in_one_file))
    return scans


def _scheme_named_by(labels: dict[str, Any]) -> str | None:
    """The scheme that agrees with a dataset.json's label names, or with nnU-Net's nested regions."""
    pairs = [(value, int(key)) if key.isdigit() else (key, value) for key, value in labels.items()]
    table: dict[int, int] = {}
    # From the outermost region inward, so that each inner one takes its values from the one around it.
    for pattern, label in (("whole|edema", EDEMA), ("core|necro|non.?enh", NECROSIS), ("^enh", ENHANCING)):
        for name, values in pairs:
            if re.search(pattern, name, re.IGNORECASE):
                table |= dict.fromkeys(values if isinstance(values, list) else [values], label)
    return next((name for name, scheme in SCHEMES.items() if scheme == table), None)
