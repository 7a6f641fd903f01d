"""Numbers stand for hosts and patients in a data set, since folders are often named after people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..domain.errors import TumorSynthError
from ..files.atomic import WriteError, atomic
from ..files.tables import table_text
from .scan_files import ScanFiles


@dataclass(frozen=True)
class Alias:
    host: str
    patient: str


class Key:
    """What each number stands for. Its file lies beside the set, so that the set can be passed on without it.

    `aliases` are the hosts', by their names, and `real` those of the real scans, in their order.
    """

    def __init__(self, out: Path, hosts: Sequence[ScanFiles], real: Sequence[ScanFiles] = ()) -> None:
        self.path, people = out.with_name(f"{out.name}-key.csv"), _people(hosts, real)
        numbers = {person: number for number, person in enumerate(dict.fromkeys(people.values()), 1)}

        def aliases(prefix: str, scans: Sequence[ScanFiles]) -> list[Alias]:
            return [
                Alias(f"{prefix}-{number:04d}", f"patient-{numbers[people[scan.patient]]:04d}")
                for number, scan in enumerate(scans, 1)
            ]

        own, self.real = aliases("host", hosts), aliases("real", real)
        self.aliases = {host.name: alias for host, alias in zip(hosts, own, strict=True)}
        pairs = zip([*own, *self.real], [*hosts, *real], strict=True)
        rows = ([alias.host, alias.patient, scan.name, scan.patient] for alias, scan in pairs)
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


def _people(hosts: Sequence[ScanFiles], real: Sequence[ScanFiles]) -> dict[str, str]:
    """A person for each patient's name. A real patient is also a host's if they share a name, or an image's file."""
    people = {scan.patient: scan.patient for scan in (*hosts, *real)}
    owners = {checksum: scan.patient for scan in real for checksum in scan.image_checksums()}
    for host in hosts if real else ():
        for owner in filter(None, map(owners.get, host.image_checksums())):
            kept, merged = people[host.patient], people[owner]
            people = {name: kept if person == merged else person for name, person in people.items()}
    return people
