"""`plan_memory` on specs made by hand, against the exporter's contract and its own algorithm."""

import itertools
import random
from types import SimpleNamespace

import arenaplan
import pytest
import torch
from arenaplan.executorch import _algorithm, plan_memory
from executorch.exir.memory_planning import Verifier, greedy
from executorch.exir.tensor import TensorSpec


def spec(size, first, last, **members):
    made = TensorSpec(torch.uint8, torch.Size([size]))
    made.lifetime = [first, last]
    for name, value in members.items():
        setattr(made, name, value)
    return made


def graph(*reserved):
    return SimpleNamespace(input_mem_buffer_sizes=list(reserved))


def test_a_lifetime_includes_both_its_ends():
    assert plan_memory(16, [spec(10, 0, 1), spec(20, 1, 2)], graph(), None, 0) == [0, 48]
    assert plan_memory(16, [spec(10, 0, 1), spec(20, 2, 3)], graph(), None, 0) == [0, 32]


def test_preset_ids_reserved_bytes_alignment_and_padding_are_kept():
    plain, preset = spec(100, 0, 1), spec(1, 0, 1, mem_id=3)
    sizes = plan_memory(128, [plain, preset], graph(0, 192, 80), None, 64)
    assert sizes == [0, 256 + 128 + 64, 80, 128 + 64]
    assert [(each.mem_id, each.mem_offset) for each in (plain, preset)] == [(1, 256), (3, 0)]


def test_a_graph_with_no_tensors_keeps_the_bytes_of_its_subgraphs():
    assert plan_memory(16, [], graph(), None, 0) == [0, 0]
    assert plan_memory(16, [], graph(0, 96), None, 0) == [0, 96]


def test_a_chain_of_in_place_tensors_lies_on_its_base_and_keeps_it_alive():
    base, later = spec(64, 0, 1, mem_id=2), spec(64, 3, 4, mem_id=2)
    part = spec(32, 1, 2, storage_base=base, storage_base_offset=32)
    same = spec(32, 2, 3, inplace_base=part)
    assert plan_memory(16, [same, part, base, later], graph(), None, 0) == [0, 0, 128]
    assert same.mem_id == part.mem_id == 2
    assert same.mem_offset == part.mem_offset == base.mem_offset + 32


def test_a_tensor_that_cannot_lie_on_its_base_is_refused():
    base, circular = spec(64, 0, 1), spec(16, 0, 1)
    circular.storage_base = circular
    for specs, reason in [
        ([base, spec(32, 1, 2, storage_base=base, storage_base_offset=48)], "does not fit"),
        ([base, spec(16, 1, 2, storage_base=base, storage_base_offset=8)], "misaligned"),
        ([spec(16, 1, 2, storage_base=base)], "not planned with it"),
        ([circular], "cycle"),
        ([spec(16, None, None)], "no lifetime"),
    ]:
        with pytest.raises(arenaplan.Error, match=reason):
            plan_memory(16, specs, graph(), None, 0)


@pytest.mark.parametrize("seed", range(10))
def test_random_specs_never_collide_or_take_more_than_under_the_stock_algorithm(seed):
    pick = random.Random(seed).randrange
    starts = [pick(30) for _ in range(40)]
    specs = [spec(pick(500), at, at + pick(8), mem_id=pick(1, 3)) for at in starts]
    stock = greedy(16, specs, graph(0, 32), None, 64).bufsizes
    sizes = plan_memory(16, specs, graph(0, 32), None, 64)
    assert all(ours <= theirs for ours, theirs in zip(sizes, stock, strict=True))
    assert all(each.mem_offset + each.nbytes() + 64 <= sizes[each.mem_id] for each in specs)
    for a, b in itertools.combinations(specs, 2):
        assert not (Verifier.lifetime_overlap(a, b) and Verifier.storage_overlap(a, b))


def test_the_stock_plan_is_taken_where_it_is_smaller_and_safe(monkeypatch):
    def poor_solver(lower, upper, size, alignment, offset=None):
        end_to_end = [0, *itertools.accumulate(size)][:-1]
        packing = arenaplan.pack(lower, upper, size, offset=offset or end_to_end)
        return arenaplan.Packing(packing.offsets, packing.bytes, 0, optimal=False)

    monkeypatch.setattr(_algorithm, "pack", poor_solver)
    assert plan_memory(16, [spec(64, 0, 1), spec(64, 2, 3)], graph(), None, 0) == [0, 64]

    # The stock algorithm gives away the base's bytes while another tensor still lies in them.
    base = spec(64, 0, 1)
    specs = [base, spec(64, 1, 2, storage_base=base), spec(64, 2, 3)]
    assert greedy(16, specs, graph(), None, 0).bufsizes == [0, 64]
    assert plan_memory(16, specs, graph(), None, 0) == [0, 128]
