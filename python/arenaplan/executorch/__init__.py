"""Planning inside ExecuTorch's exporter, which is imported only once there is a graph to plan."""

from ._algorithm import plan_memory

__all__ = ["plan_memory"]
