"""`backend_config`: folding, order and plans in place, in ExecuTorch's stock runtime."""

import copy
import json
import logging
import random
from functools import partial

import arenaplan
import executorch_models as models
import pytest
import torch
from arenaplan.executorch import _packing, backend_config, plan_memory
from executorch.exir import ExecutorchBackendConfig, to_edge, to_edge_transform_and_lower
from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite, greedy, naive
from executorch.exir.pass_base import PassResult
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.schema import KernelCall
from executorch.extension.pybindings.portable_lib import _load_for_executorch
from executorch.runtime import Runtime
from executorch_models import Function, run_eagerly, run_in_stock_runtime
from torch import nn


def edge_of(function, *inputs, **members):
    module = Function(function, **members).eval().requires_grad_(False)
    return to_edge(torch.export.export(module, inputs))


def finish(edge, config=None):
    return copy.deepcopy(edge).to_executorch(config)


def arena(program, method=0):
    return sum(program.executorch_program.execution_plan[method].non_const_buffer_sizes)


def calls(program, method=0):
    plan = program.executorch_program.execution_plan[method]
    actions = (each.instr_args for each in plan.chains[0].instructions)
    names = (plan.operators[each.op_index].name for each in actions if isinstance(each, KernelCall))
    return [name.partition("::")[2] for name in names]


def outputs(program, *inputs):
    return list(Runtime.get().load_program(program.buffer).load_method("forward").execute(inputs))


def assert_same_bits(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.fixture
def assert_proved(cli, tmp_path):
    def check(program):
        (tmp_path / "checked.pte").write_bytes(program.buffer)
        assert json.loads(cli("check", tmp_path / "checked.pte", "--json").stdout)["safe"] is True

    return check


@pytest.mark.parametrize(
    "make",
    [
        models.transformer,
        models.shared_state,
        models.dynamic_shapes,
        models.partly_delegated,
        models.nested_conds,
        models.unplanned_ends,
        models.views_across_subgraphs,
        models.view_of_a_carry,
        models.views_and_in_place,
        models.odd_results,
    ],
)
def test_state_control_flow_delegates_and_dynamic_shapes_keep_their_results(make, assert_proved):
    model, programs = models.exported(make)
    edge = to_edge_transform_and_lower(copy.deepcopy(programs), partitioner=model.partitioners)
    planning = MemoryPlanningPass(**model.planning)
    program = edge.to_executorch(backend_config(memory_planning_pass=planning, **model.config))
    results = run_in_stock_runtime(make, program.buffer)
    torch.testing.assert_close(results, run_eagerly(make))
    assert_same_bits(results, run_in_stock_runtime(make, models.planned(make, plan_memory).buffer))
    assert_proved(program)


def test_what_is_computed_from_constants_is_folded_as_the_exporter_would(assert_proved):
    def run(self, x):
        first, second = (torch.arange(128.0) * self.rate).cos().split(64)
        return self.layer(x) * first + second

    x = torch.randn(1, 64)
    edge = edge_of(run, x, layer=nn.Linear(64, 64), rate=torch.rand(128))
    ours, default = finish(edge, backend_config()), finish(edge)
    theirs = finish(edge, ExecutorchBackendConfig(do_quant_fusion_and_const_prop=True))
    assert calls(ours) == ["addmm", "mul", "add"]
    assert arena(ours) == 2 * x.nbytes
    assert len(ours.buffer) < len(default.buffer)
    assert_same_bits(outputs(ours, x), outputs(theirs, x))
    assert_proved(ours)

    unfolded = finish(edge, backend_config(fold=False))
    assert sorted(calls(unfolded)) == sorted(calls(default))
    assert_same_bits(outputs(unfolded, x), outputs(default, x))


def test_a_quantised_weight_is_not_stored_as_floats():
    def run(self, x):
        return x @ (self.weight.T.float() * self.scale)

    x, weight = torch.randn(1, 64), torch.randint(-128, 128, (64, 64), dtype=torch.int8)
    edge = edge_of(run, x, weight=weight, scale=torch.rand(64))
    ours, default = finish(edge, backend_config(max_growth=100)), finish(edge)
    assert "permute_copy" not in calls(ours)
    assert len(ours.buffer) <= len(default.buffer)
    assert_same_bits(outputs(ours, x), outputs(default, x))


def test_folding_stops_where_the_file_would_grow_too_much():
    def run(self, x):
        return x + (self.row * 2).expand(256, 64).neg()

    x = torch.randn(256, 64)
    edge = edge_of(run, x, row=torch.randn(64))
    ours, default = finish(edge, backend_config()), finish(edge)
    assert calls(ours) == ["expand_copy", "neg", "add"]
    assert len(ours.buffer) <= len(default.buffer)
    assert_same_bits(outputs(ours, x), outputs(default, x))
    assert calls(finish(edge, backend_config(max_growth=256))) == ["add"]


def test_a_constant_that_is_then_written_in_place_is_not_folded():
    def run(self, x, at):
        return (self.table * 2).view(4, 8).index_put((at,), x, accumulate=True) + 1

    x, at, table = torch.randn(1, 8), torch.tensor([2]), torch.randn(32)
    edge = edge_of(run, x, at, table=table)
    ours = finish(edge, backend_config(run_reinplace_pass=True))
    assert "index_put_" in calls(ours)
    method = Runtime.get().load_program(ours.buffer).load_method("forward")
    for _ in range(2):
        assert_same_bits(method.execute((x, at))[0], Function(run, table=table)(x, at))


def test_folded_weights_go_to_the_external_files_of_their_sources(tmp_path):
    x, layer = torch.randn(2, 8), nn.Linear(8, 8).requires_grad_(False)
    methods = {
        "double": Function(lambda self, x: x @ (self.layer.weight * 2), layer=layer),
        "triple": Function(lambda self, x: x @ (self.layer.weight * 3), layer=layer),
    }
    edge = to_edge({name: torch.export.export(each, (x,)) for name, each in methods.items()})
    tags = {"p_layer_weight": "weights", "p_layer_bias": None}
    program = edge.to_executorch(backend_config(external_constants=lambda node: tags[node.name]))
    assert calls(program, 0) == calls(program, 1) == ["mm"]
    (tmp_path / "model.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(tmp_path)
    assert [path.name for path in tmp_path.glob("*.ptd")] == ["weights.ptd"]
    loaded = _load_for_executorch(str(tmp_path / "model.pte"), str(tmp_path / "weights.ptd"))
    for name, module in methods.items():
        torch.testing.assert_close(loaded.run_method(name, (x,))[0], module(x))


@pytest.mark.parametrize("writer", ["a", "z"], ids=["written_first", "written_last"])
@pytest.mark.parametrize("is_wrapped", [False, True], ids=["same_name", "other_name"])
def test_a_buffer_that_another_method_writes_is_not_folded(cli, tmp_path, writer, is_wrapped):
    def put(self, x):
        (self.inner if is_wrapped else self).state.copy_(x)
        return x + 1

    def get(self, x):
        return x @ self.state.t() + self.table.cos()

    x, state = torch.randn(4, 8), torch.zeros(4, 8)
    held = {"inner": Function(None, state=state)} if is_wrapped else {"state": state.clone()}
    methods = {
        writer: Function(put, **held),
        "get": Function(get, state=state, table=torch.ones(4)),
    }
    edge = to_edge({name: torch.export.export(methods[name], (x,)) for name in sorted(methods)})
    program = edge.to_executorch(backend_config())
    assert calls(program, sorted(methods).index("get")) == ["permute_copy", "mm", "add"]
    (tmp_path / "model.pte").write_bytes(program.buffer)
    assert "'get' need not see the state of" in cli("check", tmp_path / "model.pte").stdout


def test_no_buffer_is_folded_where_the_other_methods_cannot_be_seen():
    module = Function(lambda self, x: x + self.table.cos(), table=torch.ones(4))
    program = to_edge(torch.export.export(module, (torch.ones(4),))).exported_program()
    before = program.graph_module.code
    backend_config().passes[-1].update_placeholder_tensor_specs(program, program.graph_module)
    assert program.graph_module.code == before


def wide_branches(_, x):
    wide = [x.repeat(16, 1) * factor for factor in (2, 3, 4)]
    return sum(each.sum(0, keepdim=True) for each in wide)


def test_a_new_order_finishes_one_branch_before_the_next(assert_proved):
    x = torch.randn(1, 64)
    edge = edge_of(wide_branches, x)
    ours, kept = finish(edge, backend_config()), finish(edge, backend_config(reorder=False))
    assert calls(kept)[:6] == ["repeat", "mul"] * 3
    assert arena(kept) >= 3 * 16 * x.nbytes
    assert arena(ours) <= (16 + 3) * x.nbytes
    assert_same_bits(outputs(ours, x), outputs(kept, x))
    assert_proved(ours)


def test_random_operators_are_not_folded_and_keep_their_order():
    def run(_, x):
        late, early = torch.rand(16, 64), torch.randn(16, 64)
        return (early * x).sum(0).repeat(16, 1).sum(1, keepdim=True) * late

    program = finish(edge_of(run, torch.randn(1, 64)), backend_config())
    assert [name for name in calls(program) if "rand" in name] == ["rand", "randn"]


def test_a_read_of_state_stays_before_the_write(assert_proved):
    def run(self, x):
        old = self.state.repeat(16, 1)
        self.state.copy_(x)
        return wide_branches(self, x).repeat(16, 1).sum(1, keepdim=True) * old

    inputs = [torch.randn(1, 64) for _ in range(3)]
    edge = edge_of(run, inputs[0], state=torch.zeros(1, 64))
    programs = finish(edge, backend_config()), finish(edge)
    ours, default = (
        Runtime.get().load_program(each.buffer).load_method("forward") for each in programs
    )
    results = [(ours.execute((x,)), default.execute((x,))) for x in inputs]
    for actual, expected in results[1:]:  # The state starts undefined.
        assert_same_bits(actual, expected)
    assert_proved(programs[0])


def planned_with(algorithm):
    return ExecutorchBackendConfig(memory_planning_pass=MemoryPlanningPass(algorithm))


@pytest.mark.parametrize(
    ("function", "tensors"),
    [
        (lambda _, x: x.relu().view(16, 4).neg().softmax(1).tanh(), 1),
        (lambda _, x: x.sin().cos() + x, 2),
        (lambda _, x: torch.cat([x.sin(), x.cos(), x.exp()]).relu(), 3),
        (lambda _, x: torch.cat([torch.cat([x.sin(), x.cos()]).neg(), x.exp()]), 3),
    ],
    ids=["chain", "argument_read_later", "cat", "cat_in_cat"],
)
def test_results_lie_on_arguments_that_end_there(function, tensors, assert_proved, caplog):
    x = torch.randn(4, 16)
    edge = edge_of(function, x)
    expected = outputs(finish(edge), x)
    caplog.set_level(logging.DEBUG)  # Only then does the exporter look for overlaps.
    suite = planned_with(MemoryPlanningAlgorithmSuite([plan_memory, greedy]))
    alone = planned_with(partial(plan_memory, in_place=True))
    for config in backend_config(), alone, backend_config(suite):
        program = finish(edge, config)
        assert arena(program) == tensors * x.nbytes
        assert_same_bits(outputs(program, x), expected)
        assert_proved(program)
    with_naive = planned_with(MemoryPlanningAlgorithmSuite([plan_memory, naive]))
    for config in backend_config(in_place=False), backend_config(suite, in_place=False), with_naive:
        assert arena(finish(edge, config)) > tensors * x.nbytes


def skip_connection(_, x):
    skip = x @ x
    return torch.cat([skip, skip[:1].expand(8, 8)])


@pytest.mark.parametrize(
    "function", [skip_connection, lambda self, x: torch.cat([x @ x, self.table])]
)
def test_the_rest_of_a_concatenation_is_free_until_it_is_written(function, assert_proved, caplog):
    x = torch.randn(8, 8)
    edge = edge_of(function, x, table=torch.randn(8, 8))
    caplog.set_level(logging.DEBUG)
    program = finish(edge, backend_config())
    assert_same_bits(outputs(program, x), outputs(finish(edge), x))
    assert_proved(program)
    # The row is live while both halves are.
    assert arena(program) == 2 * x.nbytes + (x[0].nbytes if function is skip_connection else 0)


def test_the_greedy_choice_of_overlaps_is_taken_where_the_search_does_worse(monkeypatch):
    def poor_search(owners, overlaps, alignment, pins=None):
        if pins or not overlaps:
            return search(owners, overlaps, alignment, pins)
        apart = search(owners, [], alignment)
        return arenaplan.Packing(apart.offsets, apart.bytes, 0, optimal=False)

    search = _packing._pack
    monkeypatch.setattr(_packing, "_pack", poor_search)
    x = torch.randn(4, 16)
    edge = edge_of(lambda _, x: torch.cat([torch.cat([x.sin(), x.cos()]).neg(), x.exp()]), x)
    program = finish(edge, backend_config())
    assert arena(program) == 3 * x.nbytes
    assert_same_bits(outputs(program, x), outputs(finish(edge), x))


def test_a_weight_that_is_used_twice_is_folded_and_stored_once(cli, tmp_path):
    twice = edge_of(
        lambda self, x: self.l(self.l(x).tanh()), torch.randn(1, 128), l=nn.Linear(128, 128)
    )
    default, ours = finish(twice), finish(twice, backend_config())
    assert "permute_copy" not in calls(ours)
    assert len(ours.buffer) <= len(default.buffer)
    (tmp_path / "default.pte").write_bytes(default.buffer)
    assert "the stored weights do not grow" in cli("plan", tmp_path / "default.pte").stdout


STEPS = [
    lambda a, b: a.tanh(),
    lambda a, b: a * a,
    lambda a, b: a[:1] - b,
    lambda a, b: a.sum(0) + b,
    lambda a, b: a.view(-1, 4).softmax(1).view(-1, 8),
    lambda a, b: torch.cat([a, b])[-6:].sin(),
    lambda a, b: torch.cat([a.cos(), b.relu(), a]),
    lambda a, b: nn.functional.layer_norm(a, (8,)),
    lambda a, b: (a @ b.T @ b).sigmoid(),
]


@pytest.mark.parametrize("seed", range(4))
def test_a_random_graph_gives_the_same_bits_in_no_more_bytes(seed, assert_proved, tmp_path):
    def run(_, x):
        choice, values, unread = random.Random(seed).choice, [x], {}
        for _ in range(16):
            a, b = choice(values[-4:]), choice(values[-6:])
            values.append(choice(STEPS)(a, b))
            unread = {key: each for key, each in unread.items() if each is not a}
            unread[len(values)] = values[-1]
        return tuple(each.sum(0) for each in unread.values())

    x = torch.randn(3, 8, generator=torch.Generator().manual_seed(seed))
    edge = edge_of(run, x)
    ours, default = finish(edge, backend_config()), finish(edge)
    (tmp_path / "default.pte").write_bytes(default.buffer)
    assert arena(ours) <= arenaplan.plan(tmp_path / "default.pte").arenas[0].bytes
    assert_same_bits(outputs(ours, x), outputs(default, x))
    assert_proved(ours)


def test_the_users_settings_are_kept_and_their_config_is_unchanged():
    seen = []

    def their_pass(module):
        seen.extend(str(node.target) for node in module.graph.nodes)
        return PassResult(module, False)

    planning = MemoryPlanningPass(alloc_graph_input=False, alignment=256)
    theirs = ExecutorchBackendConfig([their_pass], planning, segment_alignment=512)
    config = backend_config(backend_config(theirs), emit_stacktrace=True)
    assert (config.segment_alignment, config.emit_stacktrace) == (512, True)
    assert (theirs.passes, theirs.emit_stacktrace) == ([their_pass], False)
    assert isinstance(planning.memory_planning_algo, MemoryPlanningAlgorithmSuite)

    edge = edge_of(lambda self, x: self.layer(x).relu(), torch.randn(1, 8), layer=nn.Linear(8, 8))
    program = finish(edge, config)
    assert any("permute_copy" in target for target in seen)
    assert (calls(program), arena(program)) == (["addmm", "relu"], 256)


def test_each_method_gets_its_own_pass_and_an_unlisted_one_gets_ours():
    x = torch.randn(4, 16)
    program = torch.export.export(Function(lambda _, x: x.sin().cos().exp()), (x,))
    edge = to_edge({name: copy.deepcopy(program) for name in ("a", "b", "c")})
    passes = {
        "a": MemoryPlanningPass(alignment=1024),
        "b": MemoryPlanningPass(MemoryPlanningAlgorithmSuite([naive])),
    }
    finished = edge.to_executorch(backend_config(memory_planning_pass=passes))
    assert [arena(finished, method) for method in range(3)] == [1024, 4 * x.nbytes, x.nbytes]


@pytest.mark.parametrize(
    ("arguments", "settings", "reason"),
    [
        ([MemoryPlanningPass()], {}, "must be an ExecutorchBackendConfig"),
        ([], {"alloc_graph_input": False}, "has no field 'alloc_graph_input'"),
        ([], {"max_growth": -1}, "max_growth must be"),
    ],
)
def test_a_wrong_argument_is_refused(arguments, settings, reason):
    with pytest.raises(arenaplan.Error, match=reason):
        backend_config(*arguments, **settings)
