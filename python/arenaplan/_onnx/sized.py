"""A model in which every tensor has a size, as `sizing.size_model(path, dims)` yields it.

This file imports neither onnx nor numpy.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class SizedTensor:
    """A value of the model's top-level graph.

    Attributes:
        dtype: ONNX's name in lower case, such as "float", "int64" or "uint4".
        bits: Of one element.
        shape: None for a sequence, and where only the bytes are bounded.
        bytes: With elements of less than a byte packed. It may be 0.
        exact: False if `shape` and `bytes` are upper bounds.
        constant: An initializer, or computed from initializers and Constant nodes alone. What
            follows from the shape of a run-time tensor is not, though its value may be known.
    """

    dtype: str
    bits: int
    shape: tuple[int, ...] | None
    bytes: int
    exact: bool = True
    constant: bool = False


@dataclass(frozen=True)
class SizedNode:
    """A node of the top-level graph. Those whose outputs are constant are listed too.

    Attributes:
        name: Unique and not empty; a node without a name is called `<op_type>_<index>`.
        domain: "" for the standard operators.
        inputs: By position, with "" for an optional one that is left out.
        outputs: Likewise.
        captures: The top-level tensors that its subgraphs read, at any depth.
        body_bytes: Enough for all that its subgraphs hold at once while it runs.
    """

    name: str
    op_type: str
    domain: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    captures: tuple[str, ...] = ()
    body_bytes: int = 0


@dataclass(frozen=True)
class SizedModel:
    """The top-level graph, with local functions inlined.

    Attributes:
        nodes: In topological order, which is the file's if that is one.
        tensors: Every input, initializer and output of a node.
        inputs: Those that the caller must feed, so no initializer.
        outputs: As in the file: one may repeat, or be an input or a constant.
        opset: The version of the standard operators.
        assumed: What the sizes and the order rest on besides inference. Each follows "assuming
            that".
    """

    nodes: tuple[SizedNode, ...]
    tensors: Mapping[str, SizedTensor]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    opset: int
    assumed: tuple[str, ...] = ()


def printable(line: str) -> str:
    """Escapes whatever a terminal would obey or hide, since a line holds names from the model."""
    return "".join(c if c.isprintable() else f"\\u{ord(c):04x}" for c in line)


class ModelError(Exception):
    """Why a model cannot be imported.

    Attributes:
        code: As that of arenaplan.Error, such as "invalid_argument" or "unsupported".
        dims: The names that the user must give values for. The message says what each means, and
            leaves it to the caller to add how to type them.
        details: The lines after the first. A line break inside one, as in a name, is escaped.
    """

    def __init__(
        self,
        message: str,
        code: str = "invalid_argument",
        dims: tuple[str, ...] = (),
        details: Sequence[str] = (),
    ) -> None:
        super().__init__("\n  ".join(map(printable, [message, *details])))
        self.message = message
        self.details = details
        self.code = code
        self.dims = dims


class ShapeError(ModelError):
    """A node cannot take the shapes of its inputs, so a run that reaches it fails."""


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Puts the place before an error. The rules take a node's arity and ranks on trust."""
    try:
        yield
    except ModelError as error:
        raise type(error)(
            f"{place}: {error.message}", error.code, error.dims, error.details
        ) from error
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{place}: is malformed ({error})") from error
