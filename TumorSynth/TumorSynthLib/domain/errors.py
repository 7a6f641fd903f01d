"""The one exception that bad input raises."""


class TumorSynthError(ValueError):
    """Input that cannot be used. The message is one line for the user, and names the cause.

    Outside the command line's own code it names options only in parentheses, which the Slicer panel leaves out.
    """


def first_line(error: BaseException) -> str:
    """What a library's exception says, cut to fit inside a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
