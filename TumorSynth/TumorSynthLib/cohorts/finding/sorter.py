"""Sorts images into scans by their names: first the contrasts, then the masks that belong to them."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from ...domain.contrasts import CONTRASTS
from ...domain.names import Named, role_of
from ..scan_files import ScanFiles
from .bids import Entry, bids_entries, session_of
from .images import Image
from .people import patient_of, without_visit


class Sorter:
    """named_labels: the files that the user says are a tumor's labels. left_out: gains the reasons that it knows."""

    def __init__(
        self, root: Path, images: list[Image], named_labels: Collection[Path], left_out: dict[Path, str]
    ) -> None:
        self._root, self._left_out = root, left_out
        self._in_folder: dict[Path, list[ScanFiles]] = defaultdict(list)
        self._by_prefix: dict[str, list[tuple[Path, ScanFiles]]] = defaultdict(list)
        self._by_patient: dict[str, list[ScanFiles]] = defaultdict(list)
        self._nameless: set[Path] = set()  # Folders whose contrasts' files name nobody.
        self._labels_alone: dict[str, ScanFiles] = {}
        contrasts: dict[Path, list[Entry]] = defaultdict(list)
        masks, unknown = [], []
        for image in images:
            folder, named = root if image.path == root else image.path.parent, role_of(image.name)
            if named and image.name.startswith("VSD."):  # BraTS 2015 gives each file a folder.
                folder, named = folder.parent, Named(named.role, "")
            if image.path in named_labels:
                named = Named("labels", image.name)
            if named is None:
                unknown += [image] * image.may_be_labels
            elif named.role in CONTRASTS:
                contrasts[folder].append((named.prefix, named.role, image.path))
            else:
                masks.append((folder, named, image.path))
        for folder, entries in contrasts.items():
            self._add_scans(folder, entries)
        for folder, named, path in masks:
            self._add_mask(folder, named, path, by_user=path in named_labels)
        for image in unknown:
            folder = image.path.parent
            for scan in self._owners(folder, image.name) or self._in_folder[folder] or self._near(folder, image.name):
                scan.unknown.append(image.path)
        self.scans = [*(scan for scans in self._in_folder.values() for scan in scans), *self._labels_alone.values()]
        for scan in self.scans:
            self._choose(scan)
            scan.scheme = _scheme_of(scan.paths)

    def _add_scans(self, folder: Path, entries: list[Entry]) -> None:
        bids = [entry for entry in entries if entry[0].startswith("sub-")]
        entries = [entry for entry in entries if not entry[0].startswith("sub-")] + bids_entries(bids, self._left_out)
        prefixes, parts = {prefix for prefix, _, _ in entries}, folder.relative_to(self._root).parts
        # A subject's folder is one scan whatever its files' prefixes, unless a role repeats.
        single = len(prefixes) == 1 or (parts and not bids and len({role for _, role, _ in entries}) == len(entries))
        # One person's folder has files that name nobody, or only the folder. A flat one names a person in each.
        personal = not bids and (
            {"", folder.name} & set(map(without_visit, prefixes)) or (single and patient_of(parts))
        )
        if all(not prefix or prefix.isdigit() for prefix in prefixes):
            self._nameless.add(folder)
        scans: dict[str, ScanFiles] = {}
        for prefix, role, path in entries:
            if (key := min(prefixes) if single else prefix) not in scans:
                patient = patient_of(parts if personal else (*parts, key)) or self._root.name
                scans[key] = ScanFiles(self._name(folder, key), patient)
                self._in_folder[folder].append(scans[key])
                self._by_patient[patient].append(scans[key])
            scans[key].paths.setdefault(role, []).append(path)
            for name in {prefix.lower(), session_of(prefix).lower() if bids else ""} - {""}:
                if not any(scan is scans[key] for _, scan in self._by_prefix[name]):
                    self._by_prefix[name].append((folder, scans[key]))

    def _add_mask(self, folder: Path, named: Named, path: Path, by_user: bool) -> None:
        """Gives a label map or brain mask to its scan. Labels that may be a scan's, and may not, stop that scan."""
        beside, owners = self._in_folder[folder], self._owners(folder, named.prefix)
        doubted = beside or self._near(folder, named.prefix)
        if not owners and len(doubted) == 1 and (by_user or (beside and self._names_no_other(folder, named, path))):
            owners = doubted
        if not owners and not beside and len(same := self._by_prefix[named.prefix.lower()]) == 1:
            owners = [same[0][1]]  # As UPenn keeps them, in a folder of their own.
        for scan in owners:
            scan.paths.setdefault(named.role, []).append(path)
        if owners:
            return
        # In a flat folder of many people, labels under a name of their own are those of one more.
        of_another = named.prefix and not by_user and len({scan.patient for scan in beside}) > 1
        if named.role == "labels" and (of_another or not doubted):
            name = self._name(folder, named.prefix)
            alone = self._labels_alone.setdefault(name, ScanFiles(name, patient_of(name.split("/")) or name))
            alone.paths.setdefault("labels", []).append(path)
            return
        self._left_out[path] = "its name does not tell which scan it belongs to"
        for scan in doubted if named.role == "labels" else ():
            scan.unknown.append(path)

    def _owners(self, folder: Path, name: str) -> list[ScanFiles]:
        """The scans of a folder whose prefix is the longest that `name` begins with."""
        for end in [len(name), *(match.start() for match in reversed([*re.finditer("[-_. ]", name)]))]:
            if owners := [scan for place, scan in self._by_prefix[name[:end].lower()] if place == folder]:
                return owners
        return []

    def _names_no_other(self, folder: Path, named: Named, path: Path) -> bool:
        """Whether a mask beside a lone scan can only be that scan's."""
        contrast = role_of(named.prefix)
        if (contrast.prefix if contrast else named.prefix).lower() in ("", folder.name.lower()):
            return True
        return folder in self._nameless and "label" not in path.name.lower()  # An atlas is called labels too.

    def _near(self, folder: Path, prefix: str) -> list[ScanFiles]:
        """For a folder without scans: those of the person whom the prefix names, or in whose folder it lies."""
        if same := self._by_prefix[prefix.lower()]:
            return [scan for _, scan in same]
        parts = folder.relative_to(self._root).parts
        people = [patient_of((*parts, prefix)), *(patient_of(parts[:end]) for end in range(len(parts), 0, -1))]
        return next((self._by_patient[name] for name in (*people, self._root.name) if name in self._by_patient), [])

    def _choose(self, scan: ScanFiles) -> None:
        """Of two files for one role, a rater's labels go before automatic ones, and "t1" before "t1_sag"."""
        for role, paths in scan.paths.items():
            pattern = "[-_ ]" if role in CONTRASTS else "automated"
            ranks = {path: len(re.findall(pattern, path.name)) for path in paths}
            scan.paths[role] = best = [path for path in paths if ranks[path] == min(ranks.values())]
            self._left_out |= {path: f"another version of {best[0].name}" for path in paths if path not in best}

    def _name(self, folder: Path, prefix: str) -> str:
        parts = folder.relative_to(self._root).parts
        if prefix and (not parts or prefix != parts[-1]):
            parts = (*parts, prefix)
        return "/".join(parts) or self._root.name


def _scheme_of(roles: dict[str, list[Path]]) -> str | None:
    labels = " ".join(path.name for path in roles.get("labels", []))
    if labels.startswith("VSD."):
        return "brats2015"
    if labels.startswith("BraTS-PED"):  # Its numbers changed in 2024, and its file names did not.
        return None
    if "-seg." in labels:  # BraTS 2024 adds a 4, which is then refused until its scheme is named.
        return "brats2023"
    with_t1ce = any("t1ce" in path.name.lower() for path in roles.get("t1c", []))
    return "brats2021" if with_t1ce or labels.lower().startswith(("brats", "upenn-gbm", "ucsf-pdgm")) else None
