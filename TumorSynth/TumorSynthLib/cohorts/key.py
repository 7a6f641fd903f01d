"""Numbers stand for hosts and patients in a data set, since folders are often named after people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..domain.errors import TumorSynthError
from ..files.atomic import WriteError, atomic
from .overview import table_text
from .scan_files import ScanFiles


@dataclass(frozen=True)
class Alias:
    host: str
    patient: str


class Key:
    """What each number stands for. Its file lies beside the set, so that the set can be passed on without it."""

    def __init__(self, out: Path, hosts: Sequence[ScanFiles]) -> None:
        self.path = out.with_name(f"{out.name}-key.csv")
        patients = {name: number for number, name in enumerate(dict.fromkeys(host.patient for host in hosts), 1)}
        self.aliases = {
            host.name: Alias(f"host-{number:04d}", f"patient-{patients[host.patient]:04d}")
            for number, host in enumerate(hosts, 1)
        }
        rows = ([*vars(self.aliases[host.name]).values(), host.name, host.patient] for host in hosts)
        self._content = table_text(["host", "patient", "host_name", "patient_name"], rows)

    def check_unused(self) -> None:
        """For a new set. Another key under this name may be the only one of a set that was moved."""
        if self.path.exists() and not (self.path.is_file() and self.path.read_bytes() == self._content):
            raise TumorSynthError(
                f"{self.path} exists and is not the key to these scans; move it, or choose a new folder."
            )

    def write(self) -> None:
        try:
            with atomic(self.path) as staged:
                staged.write_bytes(self._content)
        except WriteError as error:
            raise WriteError(
                f"{error} The set's key goes there, so choose an output folder within a writable one."
            ) from error
