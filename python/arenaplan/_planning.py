"""Planning and checking a file or a Graph."""

from typing import Literal

from . import _native
from ._errors import Error
from ._graph import Graph, StrPath, graph_source
from ._native import Plan
from ._options import Capacity, make_options


def plan(
    input: StrPath | Graph,
    *,
    keep_order: bool = False,
    capacity: Capacity | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    kernels: Literal["any"] = "any",
) -> Plan:
    """Plans a model, a graph or a buffer table, and proves the result.

    Other threads run meanwhile, and Ctrl-C stops the search.

    Args:
        input: A Graph, or a file, whose content decides how it is read.
        keep_order: Leaves the ops in the order of the input.
        capacity: The search stops once every arena fits: 262144, "256KiB" or {"cuda:0": "2GiB"}.
        time_limit: In seconds. Without one, the same input always gives the same plan.
        threads: The most threads to use; by default one for each core.
        kernels: The kernel library of a .tflite model; "any" assumes nothing.

    Raises:
        Error: The input is wrong, or the plan is "unsafe" or "does_not_fit".
    """
    _require_known(kernels)
    options = make_options(capacity, time_limit, threads, keep_order)
    return _native.plan_source(_source(input), options)


def check(
    input: StrPath | Graph, plan: StrPath | Plan | None = None, *, kernels: Literal["any"] = "any"
) -> Plan:
    """Proves a plan, whoever made it.

    Args:
        input: A Graph, or the file of a model, a graph or a buffer table.
        plan: A Plan or a plan file. By default, the plan inside `input`.
        kernels: As for `plan`.

    Raises:
        Error: A file is wrong, or the plan is "unsafe", and then `violations` says why.
    """
    _require_known(kernels)
    if isinstance(plan, Plan):
        return _native.check_source(_source(input), _native.text_source("plan", plan.to_json()))
    return _native.check_source(_source(input), None if plan is None else _native.file_source(plan))


def _source(input: StrPath | Graph) -> _native.Source:
    return graph_source(input) if isinstance(input, Graph) else _native.file_source(input)


def _require_known(kernels: str) -> None:
    if kernels != "any":
        raise Error(f"kernels {kernels!r}: the only choice is 'any'")
