"""Sends a shared tensor through multiprocessing's queues and pipes as its fd, with no copy.

Importing it sets that up. The compiled module does so before it can make the first such tensor.
"""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import traceback
import weakref
from multiprocessing import reduction, util
from multiprocessing.process import BaseProcess
from typing import Any, NoReturn

from . import _fd_server, _native
from ._errors import Error
from ._fd_server import Offer, Server
from ._native import Tensor

_AFTER_QUEUES_ARE_FLUSHED = -50
_TRANSPORT = {__name__, "multiprocessing.connection", "multiprocessing.queues"}
# An exception from unpickling ends the loop that receives for one of these, so it hangs or breaks.
_POOLS = {"multiprocessing.pool", "concurrent.futures.process"}


class _Sender:
    """This process's offers. It has a socket and a thread only while it has offers or leases."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._server: Server | None = None
        self._successor: subprocess.Popen[bytes] | None = None

    def offer(self, offer: Offer) -> tuple[bytes, bytes]:
        """The address to ask, and the token."""
        token = os.urandom(_fd_server.TOKEN_BYTES)
        with self._lock:
            if self._server is None:
                listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
                listener.bind(f"\0arenaplan-{os.urandom(16).hex()}")
                server = Server(listener)
                threading.Thread(
                    target=self._serve, args=(server,), name="arenaplan-sender", daemon=True
                ).start()
                self._server = server
            self._server.offers[token.hex()] = offer
            return self._server.listener.getsockname(), token

    def _serve(self, server: Server) -> None:
        while True:
            ready = server.wait()
            with self._lock:
                if self._server is not server:
                    return
                server.serve(ready)
                if not server.offers and not server.leases:
                    self._server = None
                    server.close()
                    return

    def leave_to_parent(self) -> None:
        server, self._server, self._lock = self._server, None, threading.RLock()
        if server is not None:
            server.close()
            server.offers.clear()
            server.leases.clear()

    def watch_for_exit(self) -> None:
        util.Finalize(None, self._leave_to_successor, exitpriority=_AFTER_QUEUES_ARE_FLUSHED)

    def _leave_to_successor(self) -> None:
        """To wait for the receivers instead would hang one that joins this process first."""
        parent = multiprocessing.parent_process()
        with self._lock:
            server = self._server
            if parent is None or server is None or not server.offers:
                return
            self._server = None
            listener = server.listener.fileno()
            offers = [(token, each.fds, each.read_only) for token, each in server.offers.items()]
            self._successor = subprocess.Popen(
                [sys.executable, "-I", "-S", _fd_server.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener, *(fd for _, fds, _ in offers for fd in fds)],
            )
            assert self._successor.stdin is not None
            with self._successor.stdin as pipe:
                pipe.write(json.dumps([listener, _main_pid(parent), offers]).encode())
            server.close()


class _Lease:
    """Keeps the sender from reusing a tensor's bytes, until every copy of `fd` is closed."""

    fd: int | None = None

    def __del__(self) -> None:
        if self.fd is not None:
            os.close(self.fd)


class _Unreceived:
    """Stands for a tensor that could not be received, and raises the reason when it is used."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def __getattr__(self, name: str) -> NoReturn:
        raise self._error

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unreceived, (self._error,)

    def __repr__(self) -> str:
        return f"<no Tensor: {self._error}>"


_sender = _Sender()
# By the fd of each received tensor that has one. The tensor and its views keep it.
_leases: weakref.WeakValueDictionary[int, _Lease] = weakref.WeakValueDictionary()


def _main_pid(parent: BaseProcess) -> int | None:
    """A process joins its children before it ends, so all the ancestors of this one still run."""
    pid = parent.pid
    # It has a number for each generation.
    for _ in getattr(multiprocessing.current_process(), "_identity", ())[1:]:
        if status := _fd_server.status_of(pid):
            pid = int(status[1])
    return pid


def _reduce(tensor: Tensor) -> tuple[Any, ...]:
    file = _native.file_behind(tensor)
    if file is None:
        raise TypeError(
            f"a Tensor on {tensor.device} cannot go to another process: allocate it from a "
            "SharedHeap or from Pool('shared'), or send tensor.copy('shared')"
        )
    fd, offset, may_be_reused = file
    lease = _leases.get(fd)
    fds = [fd] if lease is None or lease.fd is None else [fd, lease.fd]
    address, token = _sender.offer(Offer(fds, tensor.read_only, may_be_reused, tensor))
    layout = (offset, tensor.shape, tensor.dtype, tensor.read_only)
    return _receive, (address, token, len(fds), may_be_reused, layout)


def _receive(*offer: Any) -> Tensor | _Unreceived:
    try:
        return _rebuild(*offer)
    except (OSError, Error) as error:
        callers = (
            frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe())
        )
        if next((name for name in callers if name not in _TRANSPORT), None) not in _POOLS:
            raise
        return _Unreceived(error.with_traceback(None))


def _rebuild(
    address: bytes,
    token: bytes,
    count: int,
    is_leased: bool,
    layout: tuple[int, tuple[int, ...], str, bool],
) -> Tensor:
    fds = _fetch(address, token, count, is_leased)
    lease = None
    if len(fds) > 1:
        lease = _Lease()
        lease.fd = fds[1]
    try:
        tensor = _native.map_tensor(fds[0], *layout, lease)
    finally:
        os.close(fds[0])
    file = _native.file_behind(tensor)
    if lease is not None and file is not None:
        _leases[file[0]] = lease
    return tensor


def _fetch(address: bytes, token: bytes, count: int, is_leased: bool) -> list[int]:
    """The `count` fds of an offer, and then that of a new lease if it has one."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours:
        try:
            with theirs, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as request:
                # Whatever socket.setdefaulttimeout() says.
                ours.setblocking(True)
                request.setblocking(True)
                request.connect(address)
                _fd_server.send(request, token, [theirs.fileno()])
            _, fds = _fd_server.receive(ours, 1, count)
        except ConnectionError:
            fds = []
        if len(fds) == count:
            return [*fds, ours.detach()] if is_leased else fds
    for fd in fds:
        os.close(fd)
    raise Error(
        "the shared tensor cannot be received: its sender was killed, it has been received "
        "already, or one of the two has too many files open",
        "unavailable",
    )


reduction.ForkingPickler.register(Tensor, _reduce)
os.register_at_fork(after_in_child=_sender.leave_to_parent)
# In advance, since a queue's thread may pickle a tensor while its process is already ending.
_sender.watch_for_exit()
util.register_after_fork(_sender, _Sender.watch_for_exit)
