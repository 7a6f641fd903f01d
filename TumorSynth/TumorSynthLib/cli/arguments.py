"""What the two command lines share: one-line errors and the model options."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from ..compute.memory import share_freed_memory, use_huge_pages
from ..domain.errors import TumorSynthError
from ..models.catalog import DEFAULT_MODEL


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def at_least(lowest: float) -> Callable[[str], float]:
    """An argument type: a number of the same type as `lowest`, and no smaller."""

    def number(text: str) -> float:
        if not (value := type(lowest)(text)) >= lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}")
        return value

    return number


def positive(text: str) -> float:
    """An argument type: a number above 0."""
    if not (value := float(text)) > 0:
        raise argparse.ArgumentTypeError("must be more than 0")
    return value


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=DEFAULT_MODEL, metavar="NAME_OR_FILE", help="default: %(default)s")
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: CUDA when present)")


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Runs the function that the chosen command set as `run`, and returns the exit status."""
    args = parser.parse_args(argv)
    use_huge_pages()
    share_freed_memory()
    try:
        args.run(args)
    except TumorSynthError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0
