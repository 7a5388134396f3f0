"""The package's one exception."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Violation:
    """One reason why a plan is unsafe.

    Attributes:
        kind: Such as "overlap" or "misaligned", as the command's JSON spells it.
        method: Its name, or "" for a buffer table.
        tensors: The names of the tensors or buffers involved.
        ops: The names of the ops involved.
        message: For a person. The first line stands alone.
    """

    kind: str
    method: str
    tensors: tuple[str, ...]
    ops: tuple[str, ...]
    message: str


class Error(Exception):
    """A failure, with a sentence for a person and a `code` for a program.

    Attributes:
        code: "invalid_argument", "io", "unsupported", "unsafe", "does_not_fit", "not_found",
            "out_of_memory", "unavailable", "device_failure" or "no_deleter".
        violations: Up to 100 reasons if the checker refused a plan, and otherwise empty.
    """

    __module__ = "arenaplan"

    def __init__(
        self, message: str, code: str = "invalid_argument", violations: Iterable[Violation] = ()
    ) -> None:
        super().__init__(message)
        self.code = code
        self.violations = tuple(violations)
