"""Plans, proves, places and shares tensor memory."""

from ._errors import Error
from ._native import Plan

__all__ = [
    "Error",
    "Plan",
]
