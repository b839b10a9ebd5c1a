"""The peer: the PyTorch script that an expert would write, tuned by `benchmarks.tune`.

    python -m benchmarks.peer mnist [SEED] [DEVICE]

It prints its validation and test cross-entropy as JSON. The data comes from our own loader, so
that both sides pay the same for it.
"""

import json
import sys
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from thesis_ae.datasets import load_dataset


@dataclass(frozen=True)
class Settings:
    layers: str
    epochs: int
    batch_size: int = 250
    rate: float = 6e-3
    momentum: float = 0.88
    beta2: float = 0.98
    weight_decay: float = 0.05
    warmup: float = 0.05
    gain: float = 1.1
    bias_rate: float = 2.0


TUNED = {
    "mnist": Settings("1000-500-250-30", 11, weight_decay=0.11),
    "square-room": Settings("400-200-200-4", 21, weight_decay=0.03),
}


def has_bfloat16(device: str) -> bool:
    return device == "cuda" or torch.cpu._is_avx512_bf16_supported()


def build_network(widths: list[int], gain: float = 1.0) -> nn.Sequential:
    """SiLU units, a linear code, orthogonal weights and zero biases."""
    encoder = [nn.Linear(a, b) for a, b in pairwise(widths)]
    decoder = [nn.Linear(b, a) for a, b in pairwise(widths)]
    with torch.no_grad():
        for encoding, decoding in zip(encoder, decoder, strict=True):
            decoding.weight.copy_(nn.init.orthogonal_(encoding.weight, gain).T)
            encoding.bias.zero_()
            decoding.bias.zero_()

    def add_activations(layers: list[nn.Linear]) -> list[nn.Module]:
        return [module for layer in layers for module in (layer, nn.SiLU())][:-1]

    return nn.Sequential(*add_activations(encoder), *add_activations(decoder[::-1]))


def compute_loss(
    model: nn.Module, x: torch.Tensor, mean: torch.Tensor, allow_bfloat16: bool
) -> torch.Tensor:
    with torch.autocast(x.device.type, torch.bfloat16, enabled=allow_bfloat16, cache_enabled=False):
        logits = model(x - mean)
    return binary_cross_entropy_with_logits(logits.float(), x, reduction="sum") / len(x)


def train_model(
    settings: Settings, images: torch.Tensor, seed: int
) -> tuple[nn.Module, torch.Tensor]:
    """The model, and the mean image that is taken from its input."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    device, size = images.device, settings.batch_size
    mean = sum(block.float().sum(0) for block in images.split(500)) / (255 * len(images))
    widths = [images.shape[1], *map(int, settings.layers.split("-"))]
    model = build_network(widths, settings.gain).to(device)
    model[-1].bias.data = torch.logit(mean, 1e-3)
    on_gpu = device.type == "cuda"
    groups = [
        {"params": [p for p in model.parameters() if p.ndim == ndim], "weight_decay": decay}
        | {"lr": torch.zeros((), device=device)}
        for ndim, decay in ((2, settings.weight_decay), (1, 0.0))
    ]
    betas = settings.momentum, settings.beta2
    optimizer = torch.optim.AdamW(groups, betas=betas, fused=True, capturable=on_gpu)
    rows = torch.zeros(size, dtype=torch.long, device=device)
    allow_bfloat16 = has_bfloat16(device.type)

    def step() -> None:
        compute_loss(model, images[rows] / 255, mean, allow_bfloat16).backward()
        optimizer.step()
        optimizer.zero_grad()

    if on_gpu:  # a step is all launch overhead there, unless it is replayed as one graph
        with torch.cuda.stream(torch.cuda.Stream()):
            step()  # at a rate of zero
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        for state in optimizer.state.values():
            torch._foreach_zero_(list(state.values()))
        step = graph.replay

    per_epoch = len(images) // size
    for epoch in range(settings.epochs):
        order = torch.randperm(len(images), device=device)[: per_epoch * size].view(-1, size)
        for i, batch in enumerate(order):
            progress = (epoch * per_epoch + i + 0.5) / (settings.epochs * per_epoch)
            rate = settings.rate * min(
                progress / settings.warmup, (1 - progress) / (1 - settings.warmup)
            )
            for group, factor in zip(optimizer.param_groups, (1, settings.bias_rate), strict=True):
                group["lr"].fill_(rate * factor)
            rows.copy_(batch)
            step()
    return model, mean


@torch.no_grad()
def compute_error(model: nn.Module, mean: torch.Tensor, images: torch.Tensor) -> float:
    total = sum(
        compute_loss(model, x / 255, mean, allow_bfloat16=False) * len(x)
        for x in images.split(1000)
    )
    return float(total) / len(images)


def main(dataset: str, seed: str = "0", device: str = "cpu") -> None:
    data = load_dataset(dataset)
    splits = data.train, data.validation, data.test
    images, validation, test = (torch.from_numpy(split.rows.values).to(device) for split in splits)
    trained = train_model(TUNED[dataset], images, int(seed))
    errors = {
        "validation": compute_error(*trained, validation),
        "test": compute_error(*trained, test),
    }
    print(json.dumps({name: {"cross_entropy": value} for name, value in errors.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
