"""Advice that takes a new export is followed to the letter, and must give its figure."""

import copy
import json
import re

import executorch_models as models
import pytest
import torch
from arenaplan.executorch import backend_config
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.runtime import Runtime
from torch import nn
from torch.export import export

FLAG = "do_quant_fusion_and_const_prop=True"


def edge_of(run, *inputs, **members):
    return to_edge(export(models.Function(run, **members).eval().requires_grad_(False), inputs))


# Odd sizes keep the files from showing a larger alignment than they have.
def expanded_weight():
    def run(self, x):
        return torch.bmm(x, self.weight.t().expand(7, -1, -1)).sin()

    return edge_of(run, torch.randn(7, 1, 31), weight=torch.randn(61, 31))


def tied_embedding():
    def run(self, token):
        return self.inner(self.embed(token)).relu() @ self.embed.weight.t()

    return edge_of(run, torch.tensor([3]), embed=nn.Embedding(251, 31), inner=nn.Linear(31, 31))


def two_tied_weights():
    """The default folds one. The other would then seem to fit the constants of the new file."""

    def run(self, x):
        return ((x @ self.a).sin() @ self.a.t() @ self.b).sin() @ self.b.t()

    return edge_of(run, torch.randn(1, 61), a=torch.randn(61, 63), b=torch.randn(61, 65))


def int8_weight():
    def run(self, x):
        return self.inner(x) @ self.weight.to(x.dtype)

    weight = torch.randint(-99, 99, (31, 127), dtype=torch.int8)
    return edge_of(run, torch.randn(1, 31), weight=weight, inner=nn.Linear(31, 31))


def unrolled_loop():
    def run(self, x):
        for _ in range(4):
            x = self.cell(x).tanh()
        return x

    return edge_of(run, torch.randn(1, 61), cell=nn.Linear(61, 61))


def table_without_weights():
    def run(_, x):
        return x @ torch.arange(61.0 * 63).view(61, 63).sin()

    return edge_of(run, torch.randn(1, 61))


def operand_of_a_branch():
    def run(self, x, flag):
        return torch.cond(flag, lambda x, w: x @ w, lambda x, w: -x @ w, (x, self.weight.sin()))

    return edge_of(run, torch.randn(1, 61), torch.tensor(True), weight=torch.randn(61, 63))


@pytest.fixture
def planned(cli, tmp_path):
    def run(edge, config, kind="fold_constants"):
        """The bytes of that export, and its advice of one kind."""
        path = tmp_path / "model.pte"
        path.write_bytes(copy.deepcopy(edge).to_executorch(config).buffer)
        printed = json.loads(cli("plan", path, "--explain", "--json").stdout)
        advice = [each for each in printed["advice"] if each["kind"] == kind]
        return sum(arena["bytes"] for arena in printed["arenas"]), advice

    return run


def named_in(advice, is_from_backend_config):
    """Each change that the advice offers to the author of that file."""
    condition = r"\(\)` \(with `(.*?)` if this file came from it\)"
    words = re.sub(condition, r"(\1)`" if is_from_backend_config else "()`", advice["change"])
    return [each.removeprefix("arenaplan.executorch.") for each in re.findall("`(.*?)`", words)]


def config_of(change):
    if change == FLAG:
        return ExecutorchBackendConfig(do_quant_fusion_and_const_prop=True)
    growth = re.fullmatch(r"backend_config\((?:max_growth=(?:float\(')?(\w+)(?:'\))?)?\)", change)[
        1
    ]
    return backend_config(max_growth=float(growth)) if growth else backend_config()


PLAIN, UNLIMITED = "backend_config()", "backend_config(max_growth=float('inf'))"


@pytest.mark.parametrize(
    ("make", "is_from_backend_config", "expected"),
    [
        (expanded_weight, False, [[UNLIMITED, FLAG]]),
        (tied_embedding, False, [["backend_config(max_growth=1)", FLAG]]),
        (tied_embedding, True, [[UNLIMITED, FLAG]]),
        (two_tied_weights, True, [[UNLIMITED, FLAG]]),
        (int8_weight, False, [[FLAG]]),
        (int8_weight, True, [[FLAG]]),
        (unrolled_loop, False, [[PLAIN, FLAG]]),
        (table_without_weights, False, [[UNLIMITED, FLAG]]),
        (operand_of_a_branch, False, [[FLAG]]),
    ],
)
def test_each_way_to_fold_that_is_named_gives_the_figure(
    planned, make, is_from_backend_config, expected
):
    edge = make()
    _, found = planned(edge, backend_config() if is_from_backend_config else None)
    assert [named_in(advice, is_from_backend_config) for advice in found] == expected
    for advice, changes in zip(found, expected, strict=True):
        for change in changes:
            size, again = planned(edge, config_of(change))
            assert (size, again) == (advice["total_bytes"], []), change


def test_a_smaller_saving_that_adds_no_weights_is_offered_too(planned):
    def run(self, x):
        return self.wide(x).relu()[:, :31] @ self.weight.to(x.dtype)

    weight = torch.randint(-99, 99, (31, 63), dtype=torch.int8)
    edge = edge_of(run, torch.randn(1, 31), weight=weight, wide=nn.Linear(31, 251))
    _, (most, mildest) = planned(edge, None)
    assert (named_in(most, False), named_in(mildest, False)) == ([FLAG], [PLAIN])
    assert mildest["caveat"] == "the stored weights do not grow"
    size, (rest,) = planned(edge, backend_config())
    assert (size, rest["total_bytes"]) == (mildest["total_bytes"], most["total_bytes"])


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_exporters_folding_is_not_advised_where_it_would_freeze_state(planned, is_shared):
    members = {"total": torch.zeros(3, 31), "wide": nn.Linear(31, 251)}
    functions = {
        "add": lambda self, x: self.total.add_(x) * 2,
        "get": lambda self, x: self.wide(x + self.total.sin()),
    }
    inputs = (torch.randn(3, 31),)
    edge = to_edge(
        {name: export(models.Function(each, **members), inputs) for name, each in functions.items()}
    )
    settings = {
        "memory_planning_pass": MemoryPlanningPass(share_mutable_buffers=is_shared),
        "emit_mutable_buffer_names": is_shared,
    }
    _, (advice,) = planned(edge, ExecutorchBackendConfig(**copy.deepcopy(settings)))
    assert named_in(advice, False) == [PLAIN]
    assert ("computed from a buffer" in advice["caveat"]) == is_shared
    assert planned(edge, backend_config(**settings))[1] == []


def test_with_shared_state_a_buffer_is_not_promised_to_backend_config(planned):
    def run(self, x):
        return (self.total.add_(x) * 2) @ self.table.t()

    planning = MemoryPlanningPass(share_mutable_buffers=True)
    config = backend_config(memory_planning_pass=planning, emit_mutable_buffer_names=True)
    edge = edge_of(run, torch.randn(3, 31), total=torch.zeros(3, 31), table=torch.randn(63, 31))
    _, (advice,) = planned(edge, config)
    assert named_in(advice, True) == [FLAG]


def cache(self, row, position):
    self.rows[position] = row
    return (self.rows.view(-1, 31) @ row.t()).sum(0)


def cache_written_twice(self, row, position):
    self.rows[position] = row
    self.rows[position + 1] = -row
    return (self.rows @ row.t()).sum(0)


@pytest.mark.parametrize("run", [cache, cache_written_twice])
def test_state_in_place_gives_the_figure_and_pytorchs_results(planned, run):
    calls = [(torch.randn(1, 31), torch.tensor([position])) for position in range(3)]
    eager = models.Function(run, rows=torch.zeros(63, 31))
    edge = to_edge(export(copy.deepcopy(eager), calls[0]))
    zeroed = [InitializedMutableBufferPass(["rows"])]
    config = backend_config(passes=zeroed, run_reinplace_pass=True)
    before, (advice,) = planned(edge, backend_config(passes=zeroed), "state_in_place")
    assert "`run_reinplace_pass=True`" in advice["change"]
    assert planned(edge, config, "state_in_place") == (advice["total_bytes"], [])
    assert advice["total_bytes"] < before * 0.6

    program = Runtime.get().load_program(edge.to_executorch(config).buffer)
    method = program.load_method("forward")
    for call in calls:
        torch.testing.assert_close(method.execute(call)[0], eager(*call))


def test_state_that_the_flag_would_still_copy_is_only_called_state(planned):
    def run(self, row):
        self.rows[5] = row
        return self.rows.sum()

    edge = edge_of(run, torch.randn(31), rows=torch.zeros(63, 31))
    size, advice = planned(edge, None, "state_in_place")
    assert not advice
    assert planned(edge, ExecutorchBackendConfig(run_reinplace_pass=True))[0] == size
    assert any(
        "bytes (state)" in each["change"] for each in planned(edge, None, "smaller_tensor")[1]
    )
