"""Plans, proves, places and shares tensor memory."""

import importlib as _importlib
import os as _os
import sys as _sys
import typing as _typing

from . import onnxruntime as onnxruntime  # Not in __all__, where it would hide ONNX Runtime itself.
from ._errors import Error, Violation

if _typing.TYPE_CHECKING:
    from . import executorch as executorch
    from ._graph import Graph, Method
    from ._native import (
        Arena,
        Event,
        Placement,
        Plan,
        Pool,
        PoolStatistics,
        ProgramMemory,
        ReleaseTracker,
        Rewrite,
        SharedBuffer,
        SharedHeap,
        Stream,
        Tensor,
        devices,
        from_dlpack,
    )
    from ._pack import Packing, pack
    from ._planning import check, plan
    from ._verifying import Verification, verify

    __version__: str
else:
    # These wait until they are asked for, so that a server pays no memory for them.
    _MODULES = {
        **dict.fromkeys(["Graph", "Method"], "._graph"),
        **dict.fromkeys(["Packing", "pack"], "._pack"),
        **dict.fromkeys(["check", "plan"], "._planning"),
        **dict.fromkeys(["Verification", "verify"], "._verifying"),
    }

    def __getattr__(name: str) -> object:
        if name in ("executorch", "_native"):
            return _importlib.import_module(f".{name}", __name__)
        if name == "__version__":
            return __getattr__("_native").version()
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = _importlib.import_module(_MODULES.get(name, "._native"), __name__)
        globals()[name] = getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "executorch", "__version__"})


def _finish_imports_before_fork() -> None:
    """A pool's thread may receive the first shared tensor just as the pool forks a worker.

    That worker would inherit the lock of a half-imported module, and wait for it for ever.
    """
    if "multiprocessing.connection" in _sys.modules:
        _importlib.import_module("._multiprocessing", __name__)


if _sys.platform == "linux":
    _os.register_at_fork(before=_finish_imports_before_fork)

__all__ = [
    "Arena",
    "Error",
    "Event",
    "Graph",
    "Method",
    "Packing",
    "Placement",
    "Plan",
    "Pool",
    "PoolStatistics",
    "ProgramMemory",
    "ReleaseTracker",
    "Rewrite",
    "SharedBuffer",
    "SharedHeap",
    "Stream",
    "Tensor",
    "Verification",
    "Violation",
    "check",
    "devices",
    "from_dlpack",
    "pack",
    "plan",
    "verify",
]
