"""Exports seven architectures to ExecuTorch in four ways, and compares arenas and outputs.

The weights are random. It prints Markdown, and fails if a plan is not proved or changes a bit.
`arenaplan.verify` compares each instruction's result, on seeded inputs.
"""

import argparse
import copy
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import arenaplan
import torch
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.runtime import Runtime
from printing import row, table

Example = tuple[Any, tuple[Any, ...]]
VOCABULARY, TOKENS = 2000, 128
WAYS = ("default", "folded", "planned", "ours")


def classifier(name: str) -> Example:
    import torchvision

    return torchvision.models.get_model(name), (torch.randn(1, 3, 224, 224),)


class HiddenState(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Any, mask: Any) -> Any:
        return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state


def transformer(kind: str, heads: int, **sizes: int) -> Example:
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(
        kind,
        vocab_size=VOCABULARY,
        hidden_size=384,
        num_hidden_layers=4,
        num_attention_heads=heads,
        use_cache=False,
        bos_token_id=0,
        eos_token_id=0,
        **sizes,
    )
    tokens = torch.randint(VOCABULARY, (1, TOKENS))
    mask = (torch.arange(TOKENS) < TOKENS - 8).long().unsqueeze(0)
    return HiddenState(AutoModel.from_config(config, attn_implementation="eager")), (tokens, mask)


MODELS: dict[str, Callable[[], Example]] = {
    "ResNet-50": partial(classifier, "resnet50"),
    "DenseNet-121": partial(classifier, "densenet121"),
    "MobileNetV2": partial(classifier, "mobilenet_v2"),
    "SqueezeNet 1.1": partial(classifier, "squeezenet1_1"),
    "Llama": partial(transformer, "llama", 6, num_key_value_heads=2, intermediate_size=1024),
    "BERT": partial(transformer, "bert", 12, intermediate_size=1536),
    "GPT-2": partial(transformer, "gpt2", 6),
}


def run(path: Path, inputs: tuple[Any, ...]) -> bytes:
    (output,) = Runtime.get().load_program(path).load_method("forward").execute(inputs)
    if not output.isfinite().all() or output.unique().numel() < 100:
        sys.exit(f"the output of {path.name} is too plain to show a fault")
    return bytes(output.numpy().tobytes())


def measure(name: str, folder: Path) -> tuple[list[int], float, bool]:
    """The arena of each way, our file's size over the default's, and whether outputs agree."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model, inputs = MODELS[name]()
    edge = to_edge(torch.export.export(model.eval(), inputs))
    files = {way: folder / f"{name}.{way}.pte" for way in WAYS}
    configs = {
        "default": ExecutorchBackendConfig(),
        "folded": ExecutorchBackendConfig(do_quant_fusion_and_const_prop=True),
        "ours": arenaplan.executorch.backend_config(),
    }
    for way, config in configs.items():  # `to_executorch` changes the graph that it is given.
        files[way].write_bytes(copy.deepcopy(edge).to_executorch(config).buffer)
    arenaplan.plan(files["default"]).save(files["planned"])

    proofs = {way: arenaplan.check(path) for way, path in files.items()}
    if any(proofs[way].unproved for way in ("planned", "ours")):
        sys.exit(f"a plan for {name} is not proved")
    outputs = {way: run(path, inputs) for way, path in files.items()}
    arenaplan.verify(files["default"], files["planned"])
    arenaplan.verify(files["folded"], files["ours"])
    return (
        [sum(arena.bytes for arena in proofs[way].arenas) for way in WAYS],
        files["ours"].stat().st_size / files["default"].stat().st_size,
        outputs["planned"] == outputs["default"] and outputs["ours"] == outputs["folded"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="by default, all")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the programs")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    names = options.model or list(MODELS)

    columns = "Default export", "Exporter's folding", "`arenaplan plan`", "`backend_config()`"
    table("ExecuTorch exports", "Model", *columns, "Its file, of default", "Outputs")
    fractions, all_agree = [], True
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(options.jobs) as pool:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        results = pool.map(partial(measure, folder=folder), names)
        for name, ((default, *others), growth, agree) in zip(names, results, strict=True):
            cells = (f"{each:,} ({each / default:.2f})" for each in others)
            row(name, f"{default:,}", *cells, f"{growth:.2f}", "identical" if agree else "DIFFER")
            fractions.append([each / default for each in others])
            all_agree &= agree
    means = (f"{geometric_mean(each):.3f}" for each in zip(*fractions, strict=True))
    row("Geometric mean", "1", *means, "", "")
    if not all_agree:
        sys.exit("a plan changed the outputs")


if __name__ == "__main__":
    main()
