"""Shared tensors through multiprocessing, under each start method."""

import concurrent.futures
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import arenaplan
import numpy as np
import pytest
from arenaplan import _fd_server

SOURCES = {
    "whole": lambda: arenaplan.SharedHeap().allocate(4096, whole=True).tensor((2, 4), "int32", 64),
    "slab": lambda: arenaplan.SharedHeap().allocate(32).tensor((2, 4), "int32"),
    "pool": lambda: arenaplan.Pool("shared").tensor((2, 4), "int32"),
}


@pytest.fixture(params=["fork", "spawn", "forkserver"])
def context(request):
    return multiprocessing.get_context(request.param)


def make(source, value=0):
    tensor = SOURCES[source]()
    np.asarray(tensor)[...] = value
    return tensor


def add_one(tensor):
    np.asarray(tensor)[...] += 1
    return tensor


def round_trip(tensor):
    return pickle.loads(ForkingPickler.dumps(tensor))


def wait_until(holds):
    """A fault makes this go on until the deadline. No test passes because of the time."""
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def held():
    """The open fds and the mappings of shared memory, once no thread waits for a receiver."""
    wait_until(lambda: "arenaplan-sender" not in [each.name for each in threading.enumerate()])
    return len(os.listdir("/proc/self/fd")), Path("/proc/self/maps").read_text().count("/memfd:")


def echo(pipe, given):
    add_one(given)
    pipe.send(add_one(pipe.recv()))


def test_both_sides_of_a_pipe_see_the_same_bytes(context):
    given, sent = make("pool"), make("whole")
    ours, theirs = context.Pipe()
    child = context.Process(target=echo, args=(theirs, given))
    child.start()
    ours.send(sent)
    back = add_one(ours.recv())
    child.join()
    assert (back.shape, back.dtype, back.device) == ((2, 4), "int32", "shared")
    assert [np.asarray(each).sum() for each in (given, sent, back)] == [8, 16, 16]


def test_workers_write_in_place_and_return_tensors_of_their_own(context):
    tensors = [make(source) for source in SOURCES]
    with context.Pool(1, maxtasksperchild=1) as pool:
        returned = pool.map(add_one, tensors, chunksize=3)
        made = pool.starmap(make, [(source, 7) for source in SOURCES], chunksize=3)
    with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
        list(executor.map(add_one, returned))
    assert [np.asarray(each).sum() for each in tensors + made] == [16] * 3 + [56] * 3


def put_and_end(queue):
    for source in SOURCES:
        queue.put(make(source, 7))


def start_and_end(context, queue):
    context.Process(target=put_and_end, args=(queue,)).start()


def successors():
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if _fd_server.__file__.encode() in (process / "cmdline").read_bytes():
                found.append(process.name)
        except OSError:
            continue
    return set(found)


@pytest.mark.parametrize("is_grandchild", [False, True])
def test_the_sender_may_end_before_anyone_receives(context, is_grandchild):
    before, queue = successors(), context.Queue()
    child = context.Process(
        target=start_and_end if is_grandchild else put_and_end,
        args=(context, queue) if is_grandchild else (queue,),
    )
    child.start()
    child.join()
    assert [np.asarray(queue.get(timeout=60)).sum() for _ in SOURCES] == [56] * 3
    wait_until(lambda: successors() <= before)


def test_what_nobody_receives_goes_with_the_main_process():
    before = successors()
    script = f"""
import sys; sys.path[:0] = {sys.path!r}
import multiprocessing, test_multiprocessing as tests
child = multiprocessing.get_context("fork").Process(
    target=tests.put_and_end, args=(multiprocessing.get_context("fork").Queue(),))
child.start()
child.join()
"""
    subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, timeout=120)
    wait_until(lambda: successors() <= before)


@pytest.mark.parametrize(
    "tensor",
    [
        "arenaplan.SharedHeap().allocate(8).tensor(8, 'uint8')",
        "arenaplan.Pool().tensor(8, 'uint8').copy('shared')",
        "arenaplan.ProgramMemory(arenaplan.plan(graph)).tensor('forward', 'x')",
    ],
)
def test_multiprocessing_is_imported_only_for_shared_memory(tensor):
    script = f"""
import sys; sys.path[:0] = {sys.path!r}
import arenaplan
graph = arenaplan.Graph()
graph.method().tensor("x", 8, role="input", device="shared")
assert "multiprocessing" not in sys.modules
import multiprocessing
ours, theirs = multiprocessing.Pipe()
ours.send({tensor})
assert theirs.recv().nbytes == 8
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_pool_does_not_reuse_bytes_that_a_receiver_or_its_receiver_has():
    pool = arenaplan.Pool("shared")
    first = round_trip(pool.tensor(8, "int32"))
    second = np.asarray(round_trip(first.reinterpret(4, "int32", 16)))
    del first
    round_trip(make("whole"))  # By its end, the sender has heard of any lease that has gone.
    assert pool.statistics().live_bytes == 32
    del second
    wait_until(lambda: pool.statistics().live_bytes == 0)


@pytest.mark.parametrize("source", SOURCES)
def test_no_fd_and_no_mapping_is_left_behind(source):
    make(source)
    before = held()
    for _ in range(20):
        round_trip(round_trip(make(source)).as_read_only())
    assert held() == before


@pytest.mark.parametrize("source", SOURCES)
def test_read_only_stays_read_only(source):
    tensor = make(source)
    received = round_trip(round_trip(tensor.as_read_only()))
    add_one(tensor)
    assert received.read_only
    assert received.tobytes() == tensor.tobytes()
    with pytest.raises(arenaplan.Error, match="read-only"):
        received.copy_in(bytes(32))
    with pytest.raises(arenaplan.Error, match="for writing"):
        arenaplan.SharedHeap().wrap(arenaplan._native.file_behind(received)[0])


def test_an_empty_tensor_and_one_in_an_arena_can_be_sent():
    (arena,) = arenaplan.ProgramMemory.from_arenas({"run": [(4096, "shared")]}).arenas("run")
    add_one(round_trip(arena.reinterpret((), "uint8", 100)))
    assert arena.tobytes()[99:102] == bytes([0, 1, 0])
    assert round_trip(arena.reinterpret((0, 3), "uint8", 4096)).shape == (0, 3)


def test_what_cannot_be_sent_or_received_says_why():
    with pytest.raises(TypeError, match="multiprocessing's queues"):
        pickle.dumps(make("whole"))
    with pytest.raises(TypeError, match="a Tensor on cpu cannot go"):
        ForkingPickler.dumps(arenaplan.Pool("cpu").tensor(1, "uint8"))
    messages = [ForkingPickler.dumps(make("whole")) for _ in range(2)]
    for message in messages:
        pickle.loads(message)
        with pytest.raises(arenaplan.Error, match="received already"):
            pickle.loads(message)


def run_script(script):
    script = f"import sys; sys.path[:0] = {sys.path!r}\n{script}"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_pool_may_fork_workers_while_it_receives_its_first_tensor():
    run_script("""
import multiprocessing, arenaplan
def make(size):
    return arenaplan.Pool("shared").tensor(size, "uint8")
with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
    assert "arenaplan._multiprocessing" in sys.modules
    assert [each.nbytes for each in pool.map(make, range(1, 5), 1)] == [1, 2, 3, 4]
""")


@pytest.mark.parametrize(
    "workers", ["context.Pool(1)", "concurrent.futures.ProcessPoolExecutor(1, context)"]
)
def test_a_pool_that_runs_out_of_fds_gives_results_that_raise_when_used(workers):
    run_script(f"""
import concurrent.futures, multiprocessing, resource, arenaplan, numpy, pytest
source, context = arenaplan.Pool("shared"), multiprocessing.get_context("fork")
def make(_):
    return source.tensor(8, "uint8")
with {workers} as pool:
    list(pool.map(abs, [0]))
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    results = list(pool.map(make, range(50)))
    assert results[0].nbytes == 8
    for use in (numpy.asarray, numpy.from_dlpack):
        with pytest.raises((OSError, arenaplan.Error), match="open"):
            use(results[-1])
    del results
    assert list(pool.map(abs, [-1])) == [1]
""")
