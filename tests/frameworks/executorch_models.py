"""Tiny models for ExecuTorch's exporter, each with the calls to make of it."""

import copy
import itertools
from dataclasses import dataclass, field
from functools import cache

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.runtime import Runtime
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.export import Dim, export


class Function(nn.Module):
    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            if isinstance(member, nn.Module):
                self.add_module(name, member)
            else:
                self.register_buffer(name, member)

    def forward(self, *inputs):
        return self.function(self, *inputs)


@dataclass
class Model:
    methods: dict
    calls: list  # Of (method, inputs). Each method is exported on its first.
    dynamic_shapes: object = None
    partitioners: list | None = None
    planning: dict = field(default_factory=dict)
    config: dict = field(default_factory=dict)


def forward(function, inputs, members=None, **options):
    module = Function(function, **(members or {})).eval().requires_grad_(False)
    return Model({"forward": module}, [("forward", each) for each in inputs], **options)


def noise(*shape):
    return [(torch.randn(shape),) for _ in range(3)]


def every_branch(conds):
    flags = itertools.product([True, False], repeat=conds)
    return [(torch.randn(4, 8), *map(torch.tensor, each)) for each in flags]


def cnn():
    def run(self, x):
        x = self.stem(x).relu()
        x = self.widen(x + self.block(x))
        return self.head(nn.functional.max_pool2d(x, 2).flatten(1))

    layers = {
        "stem": nn.Conv2d(3, 7, 3, padding=1),
        "block": nn.Conv2d(7, 7, 3, padding=1),
        "widen": nn.Conv2d(7, 10, 1),
        "head": nn.Linear(160, 5),
    }
    return forward(run, noise(1, 3, 8, 8), layers)


def transformer():
    def run(self, token, position):
        x = self.embed(token)
        query, key, value = self.project(self.norm(x)).view(1, 3, 2, 8).permute(1, 2, 0, 3)
        self.keys[:, position] = key
        self.values[:, position] = value
        scores = (query @ self.keys.transpose(1, 2)).masked_fill(torch.arange(6) > position, -1e9)
        x = x + (scores.softmax(-1) @ self.values).reshape(1, 16)
        return x + self.down(self.up(x).relu())

    members = {
        "embed": nn.Embedding(10, 16),
        "norm": nn.LayerNorm(16),
        "project": nn.Linear(16, 48),
        "up": nn.Linear(16, 40),
        "down": nn.Linear(40, 16),
        "keys": torch.zeros(2, 6, 8),
        "values": torch.zeros(2, 6, 8),
    }
    steps = [(torch.tensor([7 - step]), torch.tensor([step])) for step in range(5)]
    zeroed = InitializedMutableBufferPass(["keys", "values"])
    return forward(run, steps, members, config={"passes": [zeroed], "run_reinplace_pass": True})


def shared_state():
    functions = {
        "reset": lambda self, x: self.total.copy_(x.sin()).sum(),
        "add": lambda self, x: self.total.add_(torch.cat([x, x * 2]).cos().sum(0)) * 2,
        "read": lambda self, x: (self.total @ x.T).tanh(),
    }
    total = torch.zeros(4, 8)
    methods = {name: Function(function, total=total) for name, function in functions.items()}
    calls = [(name, (torch.randn(4, 8),)) for name in ["reset", "add", "read", "add", "read"]]
    return Model(methods, calls, planning={"share_mutable_buffers": True})


def dynamic_shapes():
    def run(self, x):
        wide = self.up(x).relu()
        return wide.view(-1, 12).softmax(-1).view(-1, 24)[:, :8] + x

    inputs = [(torch.randn(rows, 8),) for rows in (5, 16, 2, 9)]
    shapes = (({0: Dim("rows", min=2, max=16)},),)
    return forward(run, inputs, {"up": nn.Linear(8, 24)}, dynamic_shapes=shapes)


def one_cond():
    def run(self, x, flag):
        y = x.exp()
        return torch.cond(flag, lambda y: y.sin() * y, lambda y: y.cos() + 1, (y,)).tanh() + y

    return forward(run, every_branch(1) * 2)


def cond_as_unplanned_output():
    def run(self, x, flag):
        return torch.cond(flag, torch.sin, torch.cos, (x,))

    return forward(run, every_branch(1), planning={"alloc_graph_output": False})


def partly_delegated():
    def run(self, x):
        y = self.first(x).relu().cumsum(1)
        return self.second(y).cumsum(0) + x, y

    layers = {"first": nn.Linear(8, 20), "second": nn.Linear(20, 8)}
    return forward(run, noise(4, 8), layers, partitioners=[XnnpackPartitioner()])


def loop():
    def run(self, x):
        y = x.sin()
        return map_rows(lambda row, y: (row * y).sum(0).cos(), x.exp(), y) + y

    return forward(run, noise(4, 8))


def views_and_in_place():
    def run(self, x):
        y = x.exp()
        z = y.view(8, 4).sin().index_put((torch.tensor([1, 5]),), y[:2, 2:6])
        left, right = z.view(2, 16).split(8, 1)
        return (left * right).view(4, 4) + y[:, ::2], y.view(32)

    return forward(run, noise(4, 8), config={"run_reinplace_pass": True})


def odd_results():
    """Unused results, tensor lists, empty and 0-d tensors, and outputs that no kernel makes."""

    def run(self, x):
        y = x.sin()
        rows = torch.cat([x[:0, :3].exp(), y.topk(3)[0], x.split(3, 1)[1]])
        return rows * x.max(1)[0].sum(), y, y, y.view(2, 16), x, self.table

    return forward(run, noise(4, 8), {"table": torch.randn(2, 4)})


def two_conds():
    def run(self, x, first, second):
        a = torch.cond(first, torch.sin, torch.cos, (x,))
        b = torch.cond(second, lambda x: x * 2, lambda x: x - 3, (x,))
        return a + b

    return forward(run, every_branch(2))


def nested_conds():
    """One branch hands its operand on: the exporter removes a slice that takes everything."""

    def outer(x, flag):
        y = x.sin()
        return torch.cond(flag, torch.slice_copy, lambda y: y.cos() * y, (y,)), y * 3

    def run(self, x, first, second, third):
        y = x.exp()
        a, b = torch.cond(first, outer, lambda x, _: (torch.slice_copy(x), x + 1), (y, second))
        c = torch.cond(third, lambda x: (x * 2).tanh() - x, lambda x: x.abs().sqrt(), (x + 1,))
        return a * c + b, c

    return forward(run, every_branch(3))


def unplanned_ends():
    def run(self, x, first, second):
        a = torch.cond(first, torch.sin, torch.cos, (x,))
        return a, torch.cond(second, lambda x: x * 2, lambda x: x - 3, (x,)) + 1

    planning = {"alloc_graph_input": False, "alloc_graph_output": False}
    return forward(run, every_branch(2), planning=planning)


def views_across_subgraphs():
    def run(self, x, flag):
        y = torch.cond(flag, torch.sin, torch.cos, (x,))
        rows = map_rows(lambda row, y: (y.view(8, 4).sum(1) * row).cos(), x, y)
        return rows, y.view(32) + 1

    return forward(run, every_branch(1))


def view_of_a_carry():
    def step(carry, row):
        return (carry.view(2, 4).sin().view(8) + row).cos(), carry * row

    return forward(lambda _, x: tuple(scan(step, x[0] * 2, x)), noise(4, 8))


@cache
def exported(make):
    torch.manual_seed(0)
    model = make()
    examples = dict(reversed(model.calls))
    programs = {
        name: export(module, examples[name], dynamic_shapes=model.dynamic_shapes)
        for name, module in model.methods.items()
    }
    return model, programs


@cache
def planned(make, algorithm=None, planning_pass=MemoryPlanningPass):
    """The model as the exporter finishes it, by default with its own algorithm."""
    model, programs = exported(make)
    planning = planning_pass(memory_planning_algo=algorithm, **model.planning)
    edge = to_edge_transform_and_lower(copy.deepcopy(programs), partitioner=model.partitioners)
    return edge.to_executorch(
        ExecutorchBackendConfig(memory_planning_pass=planning, **model.config)
    )


def run_in_stock_runtime(make, content):
    program = Runtime.get().load_program(content)
    calls = exported(make)[0].calls
    return [list(program.load_method(name).execute(inputs)) for name, inputs in calls]


def run_eagerly(make):
    model, _ = exported(make)
    methods = copy.deepcopy(model.methods)
    results = [methods[name](*inputs) for name, inputs in model.calls]
    return [list(each) if isinstance(each, tuple) else [each] for each in results]
