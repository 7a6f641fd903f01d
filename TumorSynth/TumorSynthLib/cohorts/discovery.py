"""Finds the scans in a BIDS, BraTS-style, nnU-Net or folder-per-subject tree."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..domain.contrasts import CONTRASTS, contrast_named_by, role_of
from ..domain.errors import TumorSynthError, first_line
from ..domain.labels import EDEMA, ENHANCING, NECROSIS, SCHEMES
from ..domain.volume import Volume
from ..files.volumes import ITK_SUFFIXES, NIBABEL_SUFFIXES, read_volume

if TYPE_CHECKING:
    import torch

    from ..scans.scan import Scan

BATCH_FILE = "batch.json"

_SUFFIX = re.compile("(" + "|".join(map(re.escape, NIBABEL_SUFFIXES + ITK_SUFFIXES)) + ")$", re.IGNORECASE)
_PATIENT = re.compile(r"(sub-[a-zA-Z0-9]+)|(BraTS-[A-Z]+-\d{5})-\d{3}")


@dataclass
class ScanFiles:
    """One scan's files, by role: a contrast, "labels" or "brain_mask".

    scheme: the label scheme, if the layout tells it.
    channels: for a file that holds several contrasts, each one's place on the fourth axis.
    """

    name: str
    paths: dict[str, list[Path]] = field(default_factory=dict)
    scheme: str | None = None
    channels: dict[str, int] = field(default_factory=dict)

    @property
    def contrasts(self) -> list[str]:
        return [contrast for contrast in CONTRASTS if contrast in self.paths]

    @property
    def is_complete(self) -> bool:
        """Whether it has four contrasts and labels."""
        return {*CONTRASTS, "labels"} <= set(self.paths)

    @property
    def patient(self) -> str:
        """The same for every session of one person."""
        match = _PATIENT.search(self.name)
        return match[1] or match[2] if match else self.name

    def read(self, role: str) -> Volume | None:
        paths = self.paths.get(role, [])
        if len(paths) > 1:
            raise TumorSynthError(f"{self.name} has more than one {role} file: {', '.join(p.name for p in paths)}.")
        return read_volume(paths[0], self.channels.get(role)) if paths else None

    def label_scheme(self, named: str | None) -> str:
        if scheme := named or self.scheme:
            return scheme
        raise TumorSynthError(
            f"The file names of {self.name} do not tell its label scheme; name it ({', '.join(SCHEMES)})."
        )

    def load(self, label_scheme: str | None = None, device: "str | torch.device" = "cpu") -> "Scan":
        from ..scans.scan import Scan

        scheme = self.label_scheme(label_scheme) if "labels" in self.paths else None
        volumes = {contrast: volume for contrast in self.contrasts if (volume := self.read(contrast))}
        return Scan(
            volumes, brain_mask=self.read("brain_mask"), labels=self.read("labels"), label_scheme=scheme, device=device
        )


def find_scans(root: str | os.PathLike[str]) -> list[ScanFiles]:
    """Every scan under `root`, by name. Nothing but DICOM headers is opened."""
    root = Path(root).resolve()
    if not root.is_dir():
        raise TumorSynthError(f"{root} is not a folder.")
    scans = _from_dataset_json(root) if (root / "imagesTr").is_dir() else _from_names(root)
    if not scans:
        raise TumorSynthError(f"No scans found in {root}: names must end in flair, t1, t1c or t2, or follow BIDS.")
    return sorted(scans, key=lambda scan: scan.name)


def _from_names(root: Path) -> list[ScanFiles]:
    folders: dict[Path, list[tuple[str, str, Path]]] = defaultdict(list)
    for path, name in _images(root):
        if named := role_of(name):
            role, prefix = named
            if name.startswith("VSD."):  # BraTS 2015 gives each file a folder.
                folders[path.parent.parent].append(("", role, path))
            elif name.startswith("sub-"):  # BIDS: runs are scans of their own.
                entities = re.findall(r"(?:^|_)((?:sub|ses|run)-[a-zA-Z0-9]+)", name)
                folders[path.parent].append(("_".join(entities), role, path))
            else:
                folders[path.parent].append((prefix, role, path))
    scans = []
    for folder, files in folders.items():
        prefixes = {prefix for prefix, role, _ in files if role in CONTRASTS}
        # A subject's folder is one scan whatever its files' prefixes, unless a role repeats.
        single = len(prefixes) == 1 or (folder != root and len({role for _, role, _ in files}) == len(files))
        found: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for prefix, role, path in files:
            found[min(prefixes, default=prefix) if single else prefix][role].append(path)
        scans += [
            ScanFiles(_scan_name(root, folder, key), dict(roles), _scheme_of(roles)) for key, roles in found.items()
        ]
    return scans


def _images(root: Path) -> Iterator[tuple[Path, str]]:
    """Each image file or DICOM folder, with the name that may tell its role."""
    for parent, folders, files in os.walk(root, followlinks=True):
        folder = Path(parent)
        skipped = ("derivatives", "sourcedata") if "dataset_description.json" in files else ("__MACOSX",)
        folders[:] = [name for name in sorted(folders) if not name.startswith(".") and name not in skipped]
        if folder != root and BATCH_FILE in files:  # A data set written inside its own folder of scans.
            folders.clear()
            continue
        files = sorted(name for name in files if not name.startswith("."))
        yield from ((folder / name, _SUFFIX.sub("", name)) for name in files if _SUFFIX.search(name))
        if dicom := next((name for name in files if name.lower().endswith((".dcm", ".ima"))), None):
            yield folder, folder.name if role_of(folder.name) else _series_role(folder / dicom)


def _series_role(path: Path) -> str:
    """The contrast that a DICOM series' description names, if it names just one."""
    import SimpleITK as sitk

    header = sitk.ImageFileReader()
    header.SetFileName(str(path))
    try:
        header.ReadImageInformation()
    except RuntimeError:
        return ""
    text = " ".join(header.GetMetaData(tag) for tag in ("0008|103e", "0018|1030") if header.HasMetaDataKey(tag))
    with_agent = header.HasMetaDataKey("0018|0010") and header.GetMetaData("0018|0010").strip()
    return contrast_named_by(f"{text} gd" if with_agent else text) or ""


def _scan_name(root: Path, folder: Path, prefix: str) -> str:
    parts = folder.relative_to(root).parts
    if prefix and (not parts or prefix != parts[-1]):
        parts = (*parts, prefix)
    return "/".join(parts) or root.name


def _scheme_of(roles: dict[str, list[Path]]) -> str | None:
    labels = " ".join(path.name for path in roles.get("labels", []))
    if labels.startswith("VSD."):
        return "brats2015"
    if "-seg." in labels:  # BraTS 2024 adds a 4, which is then refused until its scheme is named.
        return "brats2023"
    with_t1ce = any("t1ce" in path.name.lower() for path in roles.get("t1c", []))
    return "brats2021" if with_t1ce or labels.lower().startswith("brats") else None


def _from_dataset_json(root: Path) -> list[ScanFiles]:
    """nnU-Net's layout, with a file per contrast, or the Medical Segmentation Decathlon's, with one 4D file."""
    try:
        dataset = json.loads((root / "dataset.json").read_text(encoding="utf-8-sig"))
        names = dataset.get("channel_names") or dataset["modality"]
        channels = {named[0]: int(index) for index, name in names.items() if (named := role_of(name))}
        scheme = _scheme_named_by(dataset["labels"])
    except (OSError, ValueError, KeyError, AttributeError, TypeError) as error:
        raise TumorSynthError(f"Cannot read {root / 'dataset.json'}: {first_line(error)}") from error
    images = {name: path for path, name in _images(root / "imagesTr")}
    scans = []
    for labels, name in _images(root / "labelsTr"):
        files = {role: images.get(name, images.get(f"{name}_{index:04d}")) for role, index in channels.items()}
        paths = {role: [path] for role, path in files.items() if path} | {"labels": [labels]}
        scans.append(ScanFiles(name, paths, scheme, channels if name in images and len(names) > 1 else {}))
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
