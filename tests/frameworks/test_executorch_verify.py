"""`verify` on exported programs, with faults planted where the outputs do not show them."""

import importlib
import json

import executorch_models as models
import pytest
import torch
from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary
from executorch.exir.schema import KernelCall, Tensor
from executorch_models import forward, noise, planned


@pytest.fixture
def save(tmp_path):
    def write(make, spoil=None):
        path = tmp_path / ("spoiled.pte" if spoil else f"{make.__name__}.pte")
        content = planned(make).buffer
        if spoil:
            file = deserialize_pte_binary(content)
            spoil({method.name: method for method in file.program.execution_plan})
            content = bytes(serialize_pte_binary(file))
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def verify(cli):
    return lambda *files, status=0: json.loads(
        cli("verify", *files, "--json", status=status).stdout
    )


def odd_inputs():
    """Channels last, bfloat16 and a number."""

    def run(self, image, half, factor):
        return image.relu(), half * factor

    image = torch.randn(1, 3, 4, 5).to(memory_format=torch.channels_last)
    return forward(run, [(image, torch.randn(4).bfloat16(), 3)])


def unwritten():
    """The empty tensor holds whatever lay there, which a plan decides."""
    return forward(lambda self, x: torch.cat([x.sin().cos(), torch.empty(16)])[:16] + 1, noise(16))


def long_loop():
    """It overflows the engine's trace."""

    def step(row):
        for _ in range(12):
            row = row.sin()
        return row

    return forward(lambda self, x: models.map_rows(step, x), noise(2000, 1))


def hidden_sum():
    return forward(lambda self, x: (x.sin() + x.cos()) * 0, noise(16))


def plain_sum():
    return forward(lambda self, x: x.sin() + x.cos(), noise(16))


def random_numbers():
    return forward(lambda self, x: x + torch.rand(16), noise(16))


@pytest.mark.parametrize(
    "make",
    [models.transformer, models.shared_state, models.loop, models.partly_delegated],
)
def test_a_planned_program_has_the_same_results(cli, verify, save, tmp_path, make):
    original, small = save(make), tmp_path / "small.pte"
    arenas = json.loads(cli("plan", original, "-o", small, "--json").stdout)["arenas"]
    printed = verify(original, small)
    assert printed["inner_tensors"] > 0
    assert [note for note in printed["notes"] if "integer inputs" not in note] == []
    assert printed["original"]["bytes"] == sum(arena["baseline_bytes"] for arena in arenas)
    assert printed["planned"]["bytes"] == sum(arena["bytes"] for arena in arenas)


@pytest.mark.parametrize(
    ("make", "note"),
    [
        (odd_inputs, "no inner tensor of a method that has bfloat16"),
        (unwritten, "what torch.empty left"),
        (long_loop, "fails when it is made to show the inner tensors"),
    ],
)
def test_what_cannot_be_compared_is_left_out_and_noted(cli, verify, save, tmp_path, make, note):
    cli("plan", save(make), "-o", tmp_path / "small.pte")
    assert note in verify(save(make), tmp_path / "small.pte")["notes"][0]


def external_weights():
    def run(self, x):
        return self.norm(self.conv(x)).relu() * 0

    members = {"conv": torch.nn.Conv2d(2, 4, 3), "norm": torch.nn.BatchNorm2d(4)}
    return forward(run, noise(1, 2, 8, 8), members, config={"external_constants": True})


def test_weights_in_another_file_get_stand_ins_that_show_a_fault(cli, verify, save):
    def spoil(methods):
        method = methods["forward"]
        method.values[results_of(method)[0]].val.allocation_info = method.values[
            method.inputs[0]
        ].val.allocation_info

    printed = verify(*[save(external_weights)] * 2)
    assert (printed["notes"], "stood in" in printed["assumed"][1]) == ([], True)
    errors = cli("verify", save(external_weights), save(external_weights, spoil), status=1).stderr
    assert "(aten::convolution.out)" in errors


def results_of(method):
    calls = [each.instr_args for each in method.chains[0].instructions]
    return [call.args[-1] for call in calls if isinstance(call, KernelCall)]


def test_an_overlap_that_no_output_shows_is_found_in_the_first_tensor(cli, save):
    def spoil(methods):
        sine, cosine = (
            methods["forward"].values[i].val for i in results_of(methods["forward"])[:2]
        )
        cosine.allocation_info = sine.allocation_info

    errors = cli("verify", save(hidden_sum), save(hidden_sum, spoil), status=1).stderr
    assert "written by instruction 2 (aten::add.out) of 'forward', differs in run 1" in errors
    assert "fold" not in errors.partition("differs")[2]


def test_state_that_one_method_no_longer_shares_differs(cli, save):
    def spoil(methods):
        method = methods["read"]
        method.non_const_buffer_sizes[2] *= 2
        for tensor in (value.val for value in method.values if isinstance(value.val, Tensor)):
            if tensor.allocation_info and tensor.allocation_info.memory_id == 2:
                tensor.allocation_info.memory_offset_low += method.non_const_buffer_sizes[2] // 2

    files = save(models.shared_state), save(models.shared_state, spoil)
    assert "of 'read', differs" in cli("verify", *files, status=1).stderr


def test_other_instructions_leave_only_the_outputs_to_compare(verify, save):
    def spoil(methods):
        instructions = methods["forward"].chains[0].instructions
        instructions.insert(0, instructions[0])

    printed = verify(save(hidden_sum), save(hidden_sum, spoil))
    assert (printed["inner_tensors"], "no counterpart" in printed["notes"][0]) == (0, True)


def test_a_program_that_draws_random_numbers_cannot_be_verified(cli, save):
    errors = cli("verify", *[save(random_numbers)] * 2, status=2).stderr
    assert "does not repeat its own results" in errors


def test_programs_with_other_methods_are_no_pair(cli, save):
    errors = cli("verify", save(hidden_sum), save(models.shared_state), status=2).stderr
    assert "method 'forward' is present in the first, and absent in the second" in errors


def other_libraries():
    """`update_cache` has a result that it never writes, so it holds whatever lay there."""
    importlib.import_module("executorch.kernels.quantized")
    importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
    quantized, grid = torch.ops.quantized_decomposed, (0.05, 0, -128, 127, torch.int8)

    def run(self, x):
        x = quantized.dequantize_per_tensor(quantized.quantize_per_tensor(x.sin(), *grid), *grid)
        torch.ops.llama.update_cache(x.cos().exp(), self.cache, 0)
        return torch.ops.llama.custom_sdpa(x, self.cache, self.cache, 0, None, 0.0, True)

    return forward(run, noise(1, 1, 2, 8), {"cache": torch.zeros(1, 4, 2, 8)})


def test_the_wheels_quantised_and_llm_kernels_are_loaded(verify, save):
    def move_unwritten_result(methods):
        method = methods["forward"]
        results = (method.values[i].val for i in results_of(method))
        (result,) = (each for each in results if each.sizes == [1])
        result.allocation_info.memory_offset_low = method.non_const_buffer_sizes[1]
        method.non_const_buffer_sizes[1] += 16

    printed = verify(save(other_libraries), save(other_libraries, move_unwritten_result))
    assert printed["inner_tensors"] >= 5  # From `sin` to `exp`.


def test_a_difference_between_other_instructions_names_folding(cli, save):
    def skip_cosine(methods):
        method = methods["forward"]
        sine, cosine = results_of(method)[:2]
        instructions = method.chains[0].instructions
        del instructions[1]
        instructions[1].instr_args.args[instructions[1].instr_args.args.index(cosine)] = sine

    errors = cli("verify", save(plain_sum), save(plain_sum, skip_cosine), status=1).stderr
    assert "can round differently" in errors
    assert "fold=False" in errors
