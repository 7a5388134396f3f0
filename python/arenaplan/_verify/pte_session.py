"""A .pte program in PyPI's ExecuTorch, whose event tracer copies the result of each instruction."""

import collections
import hashlib
import importlib
import importlib.metadata
import itertools
import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from .flatbuffer import Table
from .inputs import Array, Input, generate, input_of
from .pte_program import SCALAR_TYPES, Method, Tensor, external_tensors, read_methods, shares_state
from .pte_weights import write_stand_ins
from .session import MOST_INNER_BYTES, Description, Loaded, Result, Role
from .words import counted

os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"  # Spares the import of torch.
engine: Any = importlib.import_module("executorch.extension.pybindings.portable_lib")
if not hasattr(engine, "ExecuTorchResult"):
    raise ImportError("it is older than 1.6")

ASSUMED = "the application's kernels and delegates use memory as PyPI's do, which are all that ran"
STAND_INS = "the weights in its .ptd file use memory as the seeded ones that stood in for them do"
FOLDING = (
    "\n  the programs have different instructions, and folded constants can round differently: "
    "to rule that out, export with backend_config(fold=False)"
)
# The wheel's modules that add kernels to its runtime, by the namespace of their operators. Each
# imports torch, so only a program that needs one pays for it.
KERNEL_LIBRARIES = {
    "quantized_decomposed": "executorch.kernels.quantized",
    "llama": "executorch.extension.llm.custom_ops.custom_ops",
    "preprocess": "executorch.extension.llm.custom_ops.op_tile_crop_aot",
}


class ProgramSession:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._methods = read_methods(content)
        self._watched: set[str] = set()
        self._groups: list[list[Method]] = []
        self._external = external_tensors(self._methods)
        self._weights: IO[bytes] | None = None
        self._weights_path: str | None = None

    def describe(self) -> Description:
        ports, inputs = {}, []
        for method in self._methods:
            ports[f"method '{method.name}'"] = "present"
            for side, ids in (("input", method.inputs), ("output", method.outputs)):
                for place, value in enumerate(method.values[i] for i in ids):
                    spelled = type(value).__name__
                    if isinstance(value, Tensor):
                        spelled = f"{value.dtype}{list(value.shape)}"
                        inputs += [input_of(value.shape, value.dtype)] if side == "input" else []
                    ports[f"{side} {place} of '{method.name}'"] = spelled
        graph = {m.name: m.fingerprint() for m in self._methods}, shares_state(self._methods)
        version = importlib.metadata.version("executorch")
        assumed = [ASSUMED, STAND_INS] if self._external else [ASSUMED]
        return Description(version, ports, inputs, assumed, graph)

    def load(self, original: Description, with_inner: bool) -> Loaded:
        fingerprints, is_shared = original.graph
        _load_kernels(self._methods)
        # The methods of one loaded program share its arenas, which only shared state survives.
        self._groups = [self._methods] if is_shared else [[method] for method in self._methods]
        if self._external:
            self._weights, self._weights_path = _scratch_file()
            write_stand_ins(self._external, self._weights)
        notes = []
        for group in self._groups:
            program = self._program()
            for method in group:
                program.load_method(method.name)
            if sum(method.logged_bytes() for method in group) > MOST_INNER_BYTES:
                notes.append("the inner tensors are too large to keep")
            elif untraced := sorted(set().union(*(method.untraced_types() for method in group))):
                notes.append(f"the engine shows no inner tensor of a method that has {untraced[0]}")
            elif with_inner:
                self._watched |= {m.name for m in group if m.fingerprint() == fingerprints[m.name]}
        if hidden := sum(not c.is_defined for m in self._methods for c in m.calls.values()):
            notes.append(
                f"the results of {counted(hidden, 'instruction')} were not compared, since they "
                "may hold what torch.empty left"
            )
        arenas = itertools.zip_longest(*(m.arenas[1:] for m in self._methods), fillvalue=0)
        memory = {"bytes": sum(map(max, arenas))}
        hint = (
            FOLDING if any(m.fingerprint() != fingerprints[m.name] for m in self._methods) else ""
        )
        return Loaded(memory, "the arenas that the file asks for, and that it ran in", notes, hint)

    def _program(self, traced_bytes: int = 0) -> Any:
        return engine._load_program_from_buffer(
            self._content,
            enable_etdump=traced_bytes > 0,
            debug_buffer_size=traced_bytes,
            data_path=self._weights_path,
        )

    def run(self, inputs: Sequence[Input], runs: range) -> list[list[Result]]:
        """State lasts through these runs only: a program's trace can be read just once."""
        specs = enumerate(inputs)
        own = {
            method.name: [
                next(specs) for i in method.inputs if isinstance(method.values[i], Tensor)
            ]
            for method in self._methods
        }
        results: dict[int, list[Result]] = {run: [] for run in runs}
        for group in self._groups:
            calls = [(run, method) for run in runs for method in group]
            is_traced = any(method.name in self._watched for method in group)
            size = sum(method.logged_bytes() for _, method in calls) if is_traced else 0
            program = self._program(size)
            loaded = {method.name: program.load_method(method.name) for method in group}
            outputs = []
            for run, method in calls:
                values = (generate(spec, run, place) for place, spec in own[method.name])
                outputs.append(_outputs(method, loaded[method.name](_arguments(method, values))))
            has_trace = size > 0 and program.has_etdump()
            blocks, copies = _trace(program) if has_trace else ([], memoryview(b""))
            for place, (run, method) in enumerate(calls):
                if method.name in self._watched and len(blocks) == len(calls):
                    results[run] += _inner(method, blocks[place], copies)
                results[run] += outputs[place]
        return list(results.values())


def _load_kernels(methods: list[Method]) -> None:
    called = {call.name for method in methods for call in method.calls.values()}
    missing = called - set(engine._get_operator_names())
    for namespace in sorted({name.partition("::")[0] for name in missing} & set(KERNEL_LIBRARIES)):
        importlib.import_module(KERNEL_LIBRARIES[namespace])


def _scratch_file() -> tuple[IO[bytes], str]:
    """With the path for the engine. Nothing is left of it if this process is killed."""
    if os.name == "nt":  # In the worker's own folder, whose name the engine might not read.
        return open("weights.ptd", "wb"), "weights.ptd"
    file = tempfile.TemporaryFile()  # noqa: SIM115
    return file, f"/dev/fd/{file.fileno()}"


def _arguments(method: Method, values: Iterator[Array]) -> list[Any]:
    """What is no tensor must be as it was at export."""
    arguments: list[Any] = []
    for value in (method.values[i] for i in method.inputs):
        if not isinstance(value, Tensor):
            arguments.append(value)
            continue
        order = value.dim_order or tuple(range(len(value.shape)))
        array = next(values).transpose(order).copy().transpose(np.argsort(order))
        if value.dtype == "bfloat16":
            torch = importlib.import_module("torch")
            array = torch.from_numpy(array).to(torch.bfloat16)
        arguments.append(array)
    return arguments


def _outputs(method: Method, returned: list[Any]) -> list[Result]:
    results = []
    for place, (index, output) in enumerate(zip(method.outputs, returned, strict=True)):
        values: Array | bytes = repr(output).encode()
        if isinstance(output, engine.ExecuTorchResult):
            values = np.array(output) if hasattr(np, output.dtype) else memoryview(output).tobytes()
        origin = f"which is output {place} of '{method.name}'"
        results.append(Result((method.name, place), f"value {index}", origin, values, Role.OUTPUT))
    return results


def _trace(program: Any) -> tuple[list[Table], memoryview]:
    """The events of each call, and the copies of the tensors that they point into."""
    with tempfile.TemporaryDirectory() as folder:
        events, copies = Path(folder, "events"), Path(folder, "copies")
        program.write_etdump_result_to_file(str(events), str(copies))
        dump, buffer = Table(events.read_bytes(), 4), memoryview(copies.read_bytes())
    return [block for block in dump.tables(1) if block.text(0) == "Execute"], buffer


def _inner(method: Method, block: Table, copies: memoryview) -> Iterator[Result]:
    """ExecuTorch's etdump_schema_flatcc.fbs has the fields."""
    seen: collections.Counter[tuple[int, int]] = collections.Counter()
    for event in block.tables(3):
        if not (debug := event.table(2)) or not (entry := debug.table(2)):
            continue
        at = debug.number(0, "Q"), debug.number(1, "i", -1)
        call, is_output = method.calls.get(at), entry.table(7)
        if not (call and call.is_defined and call.results):
            continue
        if is_output and is_output.number(0, "?"):
            continue
        several = entry.table(2)
        for tensor in several.tables(0) if several else filter(None, [entry.table(1)]):
            value = call.results[seen[at] % len(call.results)]
            seen[at] += 1
            yield Result(
                (method.name, at, seen[at]),
                f"value {value}",
                f"written by instruction {at[1]} ({call.name}) of '{method.name}'",
                _digest(tensor, copies),
                Role.FRESH_OUTPUT if value in method.outputs else Role.INNER,
            )


def _digest(tensor: Table, copies: memoryview) -> bytes:
    shape, start = tensor.numbers(1, "q"), tensor.number(3, "q")
    size = math.prod(shape) * SCALAR_TYPES[tensor.number(0, "b")][1]
    return hashlib.sha256(copies[start : start + size]).digest() + repr(shape).encode()


open_session = ProgramSession
