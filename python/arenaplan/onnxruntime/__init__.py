"""ONNX Runtime with planned memory. It is imported only once InferenceSession is asked for."""

import typing as _typing

__all__ = ["InferenceSession"]

if _typing.TYPE_CHECKING:
    from ._session import InferenceSession
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._session import InferenceSession

        globals()[name] = InferenceSession
        return InferenceSession
