"""Training steps and epochs, in one process."""

import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from benchmarks.measure import Row, measure_medians
from thesis_ae import Autoencoder
from thesis_ae.backend.device import Device, choose_device
from thesis_ae.backend.function import Function
from thesis_ae.backend.variables import float32_graphs, get_buffer, shared
from thesis_ae.config.recipe import Recipe
from thesis_ae.config.stages import expand_recipe
from thesis_ae.data.column_encoder import ColumnEncoder
from thesis_ae.data.rows import Rows
from thesis_ae.datasets.presets import THESIS_LAYERS
from thesis_ae.model.network import Network
from thesis_ae.model.trained_model import TrainedModel
from thesis_ae.optim import build_update_rule
from thesis_ae.optim.objective import Objective, ScheduleValues
from thesis_ae.reproduction.step_times import JACOBIAN_CAE
from thesis_ae.tabular.statistics import compute_statistics
from thesis_ae.training.batching import BatchLoader
from thesis_ae.training.initializers import initialize_network
from thesis_ae.training.objectives import StageModel
from thesis_ae.training.stepper import Stepper

# Input width, layers, and steps per timed call.
NETS = {"MNIST": (784, "1000-500-250-30", 40), "arm-2d": (10_000, THESIS_LAYERS["arm-2d"], 3)}
STEP_BATCH_SIZE = 100
type Epoch = Callable[[], Any]


def _generate_images(count: int, width: int) -> Rows:
    return Rows((np.random.default_rng(0).random((count, width)) < 0.15) * np.uint8(255), 1 / 255)


class StageGraph:
    """The first stage of a recipe on `rows`, as a graph that is not yet compiled."""

    def __init__(self, rows: Rows, **settings: Any) -> None:
        self.stage = expand_recipe(Recipe(epochs=1000, **settings), rows.n_features)[0]
        self.initial = initialize_network(self.stage, rows.mean, np.random.default_rng(0))
        with float32_graphs():
            self.loader = BatchLoader(rows, self.stage.batch_size, max_bytes=1e12)
            self.model = StageModel(self.stage, self.initial)
            self.objective = self.model.build_objective(self.loader.batch, 0)

    def compile_epoch(self, precision: str) -> Epoch:
        with float32_graphs():
            device = choose_device("cpu", precision)
            stepper = Stepper(self.stage, self.objective, self.loader, device)
        rng, epochs = np.random.default_rng(0), iter(range(100, 1000))
        return lambda: list(stepper.run_epoch(next(epochs), rng, 1.0))

    def compile_default_mode_epoch(self) -> Epoch:
        settings, loader = self.stage.optimizer, self.loader
        with float32_graphs():
            scheduled = ScheduleValues(shared(settings.learning_rate), shared(settings.momentum))
            updates = build_update_rule(settings, self.objective, scheduled).updates
            step = pytensor.function([loader.indices, loader.batch.weight], updates=updates)
        indices, weights = next(loader.iter_epoch(np.random.default_rng(0)))
        return lambda: list(
            map(step, indices.astype("int32"), weights.astype("float32"), strict=True)
        )


def _build_pytorch_epoch(
    rows: Rows, layers: str, batch_size: int, name: str, precision: str
) -> Epoch:
    import torch

    from benchmarks.peer import build_network, compute_loss

    torch.set_flush_denormal(True)
    model = build_network([rows.n_features, *map(int, layers.split("-"))])
    if name == "adam":
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    else:
        optimizer = torch.optim.SGD(model.parameters(), 1e-4, 0.9, weight_decay=2e-4, fused=True)
    images, mean = torch.from_numpy(rows.values), torch.from_numpy(rows.mean)

    def epoch() -> None:
        for batch in torch.randperm(len(images)).split(batch_size):
            compute_loss(model, images[batch] / 255, mean, precision == "bfloat16").backward()
            optimizer.step()
            optimizer.zero_grad()

    return epoch


def measure_finetuning() -> Iterator[Row]:
    precisions = dict.fromkeys(("float32", choose_device("cpu").precision))
    for net, (width, layers, steps) in NETS.items():
        for batch_size in (100, 250):
            rows = _generate_images(batch_size * steps, width)
            common = {"layers": layers, "units": "silu", "batch_size": batch_size, "rate": 1e-4}
            for precision in precisions:
                variants = {
                    "ours": StageGraph(rows, **common, optimizer="momentum").compile_epoch(
                        precision
                    ),
                    "PyTorch": _build_pytorch_epoch(
                        rows, layers, batch_size, "momentum", precision
                    ),
                }
                if net == "MNIST":
                    variants["default mode"] = StageGraph(
                        rows, **common, optimizer="momentum"
                    ).compile_default_mode_epoch()
                    variants["whitened"] = StageGraph(
                        rows, **common, optimizer="whitened"
                    ).compile_epoch(precision)
                    variants["AdamW"] = _build_pytorch_epoch(
                        rows, layers, batch_size, "adam", precision
                    )
                ms = {
                    variant: 1e3 * s / steps
                    for variant, s in measure_medians(variants, 5, pause=0.1).items()
                }
                label = f"step, {net} layers, batch {batch_size}, {precision}"
                yield Row(f"momentum {label}", "ms", ms["ours"], ms["PyTorch"], "PyTorch")
                if net == "MNIST":
                    default = ms["default mode"]
                    yield Row(f"momentum {label}", "ms", ms["ours"], default, "PyTensor's default")
                    yield Row(
                        f"whitened {label}", "ms", ms["whitened"], ms["AdamW"], "PyTorch AdamW"
                    )


def measure_optimizers() -> Iterator[Row]:
    """Time each optimiser against steepest descent on the same batch, in float32."""
    rows = _generate_images(5000, 784)
    common = {"layers": "1000-500-250-30", "batch_size": 1000, "iterations": 3}
    variants = {
        name: StageGraph(rows, **common, optimizer=name).compile_epoch("float32")
        for name in ("sd", "scg", "cg", "alopex")
    }
    ms = {
        name: 1e3 * seconds / 5 for name, seconds in measure_medians(variants, 5, pause=0.1).items()
    }
    for label, time in {
        "SCG iteration": ms["scg"] / 3,
        "CG line search": ms["cg"] / 3,
        "Alopex step": ms["alopex"],
    }.items():
        yield Row(f"{label}, MNIST layers, batch 1000", "ms", time, ms["sd"], "a gradient")


def measure_pretraining() -> Iterator[Row]:
    from sklearn.neural_network import BernoulliRBM

    rows = _generate_images(10_000, 784)
    floats, precision = rows.to_float32(), choose_device("cpu").precision
    variants = {
        name: StageGraph(rows, layers="1000-30", pretrain=name, pretrain_rate=0.01).compile_epoch(
            precision
        )
        for name in ("rbm", "bae", "cae")
    }
    variants["peer"] = lambda: BernoulliRBM(1000, batch_size=100, n_iter=1).fit(floats)
    seconds = measure_medians(variants, 7, pause=0.1)
    label = "epoch, 10,000 x 784 to 1000, batch 100"
    yield Row(f"RBM {label}", "s", seconds["rbm"], seconds["peer"], "BernoulliRBM")
    yield Row(f"CAE {label}", "s", seconds["cae"], seconds["bae"], "our BAE")
    step = build_pretraining_step(JACOBIAN_CAE, 784, "1000-30", choose_device("cpu"))
    epoch_seconds = len(rows) / STEP_BATCH_SIZE * measure_medians({"": step}, 5)[""]
    yield Row(f"CAE {label}", "s", seconds["cae"], epoch_seconds, "its full Jacobian")


def build_pretraining_step(
    method: str, n_features: int, layers: str, device: Device
) -> Callable[[], None]:
    """Return a function that runs one SGD step of `method` on the first layer, and waits for it.

    JACOBIAN_CAE is a CAE that builds each row's Jacobian, as the thesis did.
    """
    rows = _generate_images(STEP_BATCH_SIZE, n_features)
    graph = StageGraph(rows, layers=layers, pretrain="bae" if method == JACOBIAN_CAE else method)
    objective, loader = graph.objective, graph.loader
    with float32_graphs():
        cost = objective.cost
        if method == JACOBIAN_CAE:
            hidden = graph.model.layers[0](loader.batch.input)
            jacobians = (hidden.output * (1 - hidden.output))[:, None, :] * hidden.layer.weights
            cost += 1e-3 * pt.square(jacobians).sum()
        pairs = Objective(objective.parameters, cost).build_gradients()
        updates = {w: w - 0.01 * g for w, g in pairs} | objective.random_updates
    function = Function(device, [loader.indices, loader.batch.weight], updates=updates)

    def run_step() -> None:
        function(np.arange(STEP_BATCH_SIZE), np.ones(STEP_BATCH_SIZE))
        get_buffer(objective.parameters[0]).block_until_ready()

    return run_step


def measure_encoding() -> Iterator[Row]:
    rows = _generate_images(100_000, 784)
    network: Network = StageGraph(rows.head(500), layers="1000-500-250-30", units="silu").initial
    scaling = compute_statistics(rows.head(500)).create_scaling(False, "squared_error")
    with tempfile.TemporaryDirectory() as directory:
        TrainedModel(network, {}, ColumnEncoder(scaling)).save(f"{directory}/model")
        model = Autoencoder.load(f"{directory}/model")
    network = model.model_.network

    def multiply_weights(x: np.ndarray) -> np.ndarray:
        for layer in network.encoder:
            x = x @ layer.weights
        return x

    for count, rounds in ((1, 2000), (100_000, 3)):
        x = rows.head(count).to_float32()
        variants = {"ours": lambda x=x: model.transform(x), "peer": lambda x=x: multiply_weights(x)}
        ours, peer = (1e3 * seconds for seconds in measure_medians(variants, rounds).values())
        yield Row(f"encode {count:,} x 784", "ms", ours, peer, "its matrix products in NumPy")
