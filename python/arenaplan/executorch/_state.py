"""The tensors that some method of a program writes, which are constants in none of them."""

import inspect
from collections.abc import Iterable
from typing import Any

from ._calls import written_by
from ._specs import Module, Node, exporter, nodes_of


def methods_being_exported() -> list[Any] | None:
    """The `ExportedProgram` of each method, or None if `to_executorch` is not among the callers.

    The exporter shows a pass one method at a time, and has no hook that sees them all beforehand.
    """
    manager_type = exporter("program").EdgeProgramManager
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "to_executorch":
            manager = frame.f_locals.get("self")
            if isinstance(manager, manager_type):
                return [manager.exported_program(name) for name in sorted(manager.methods)]
        frame = frame.f_back
    return None


def tensors_of(program: Any) -> dict[str, Any]:
    return {**program.constants, **program.state_dict}


def state_names(program: Any, others: Iterable[Any]) -> set[str]:
    """The program's names for what it or another method mutates or trains."""
    names: set[str] = set()
    written: set[int] = set()
    for method in [program, *others]:
        tensors, own = tensors_of(method), _written_names(method)
        names |= own
        written |= {id(tensors[name]) for name in own if name in tensors}
    # Methods that wrap one module in different ways have different names for its tensors.
    return names | {name for name, each in tensors_of(program).items() if id(each) in written}


def _written_names(method: Any) -> set[str]:
    signature = method.graph_signature
    mutated = {node.name for node in mutated_nodes(method.graph_module) if node.op == "placeholder"}
    in_place = [each for each in signature.input_specs if each.arg.name in mutated]
    return {each.target for each in [*signature.output_specs, *in_place] if each.target}


def mutated_nodes(module: Module) -> set[Node]:
    """What a call may write, with the bases that the exporter will make those views of."""
    mutated: set[Node] = set()
    for node in reversed(list(nodes_of(module))):
        mutated.update(written_by(node))
        if isinstance(index := node.meta.get("_share_alloc_with_arg_idx"), int):
            mutated.update(node.args[index : index + 1])
        if node in mutated and "view_copy" in getattr(node.target, "__name__", ""):
            mutated.add(node.args[0])
    return mutated
