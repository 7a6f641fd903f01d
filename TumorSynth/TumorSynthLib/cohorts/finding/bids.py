"""Chooses among the files of a BIDS folder."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

Entry = tuple[str, str, Path]  # The prefix that names its scan, its role, and its path.


def bids_entries(files: Iterable[Entry], left_out: dict[Path, str]) -> list[Entry]:
    """One file for each role of each run. A file without a run serves every run of its session."""
    variants: dict[tuple[str, str, str], list[Path]] = defaultdict(list)
    for prefix, role, path in files:
        if _entities(path).get("part", "mag") == "mag":
            variants[session_of(prefix), _entities(path).get("run", ""), role].append(path)
        else:
            left_out[path] = "not a magnitude image"
    sessions: dict[str, dict[str, dict[str, Path]]] = defaultdict(lambda: defaultdict(dict))
    for (session, run, role), paths in variants.items():
        sessions[session][run][role], *others = sorted(paths, key=_preference)
        left_out |= dict.fromkeys(others, f"another version of {sessions[session][run][role].name}")
    entries = []
    for session, runs in sessions.items():
        common = runs.pop("", {})
        scans = {f"{session}_run-{run}": common | paths for run, paths in runs.items()}
        if not runs or any(role in paths for role in common for paths in runs.values()):
            scans[session] = common
        elif common and len(runs) == 1:
            scans = {session: scans.popitem()[1]}
        entries += [(name, role, path) for name, paths in scans.items() for role, path in paths.items()]
    return entries


def session_of(prefix: str) -> str:
    """The subject and the session, without the other entities."""
    return re.sub(r"_(?!ses-)[a-z]+-[a-zA-Z0-9]+", "", prefix)


def _entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"_([a-z]+)-([a-zA-Z0-9]+)", path.name))


def _preference(path: Path) -> tuple[bool, bool, bool, str, bool, int, str]:
    """Lowest for the best: no scout, the first echo, shading removed by the scanner, and then the plainest name."""
    entities = _entities(path)
    acquisition = entities.get("acq", "").lower()
    return (
        "space" in entities,
        bool(re.search("low|scout|loc|nav|setter", acquisition)),
        not re.search("high|hires", acquisition),
        entities.get("echo", "").zfill(4),
        entities.get("rec", "").lower() != "norm",
        len(entities),
        path.name,
    )
