"""The package's one exception."""


class Error(Exception):
    """A failure, with a sentence for a person and a `code` for a program."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code
