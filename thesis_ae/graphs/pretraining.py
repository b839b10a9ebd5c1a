"""The cost of each pre-trainer."""

from dataclasses import replace
from functools import singledispatch

from pytensor.tensor import TensorVariable

from thesis_ae.config.pretrainers import (
    BasicPretrainer,
    ContractivePretrainer,
    DenoisingPretrainer,
    Pretrainer,
    RBMPretrainer,
    SparsePretrainer,
)
from thesis_ae.graphs.batch import Batch
from thesis_ae.graphs.noise import RandomStream
from thesis_ae.graphs.rbm import RBM
from thesis_ae.graphs.shallow import (
    ShallowAutoencoder,
    build_contraction_penalty,
    build_sparsity_penalty,
)
from thesis_ae.graphs.variables import create_hyperparameter


@singledispatch
def build_pretraining_cost(
    pretrainer: Pretrainer, model: ShallowAutoencoder, batch: Batch, random: RandomStream
) -> TensorVariable:
    """Return the scalar that `pretrainer` minimises over the parameters of `model`."""
    raise TypeError(f"The pre-trainer {type(pretrainer).__name__} has no cost.")


@build_pretraining_cost.register(RBMPretrainer)
def _build_rbm_cost(
    pretrainer: RBMPretrainer, model: ShallowAutoencoder, batch: Batch, random: RandomStream
) -> TensorVariable:
    return RBM(model.encoder, model.decoder).build_cost(batch, random, pretrainer.gibbs_steps)


@build_pretraining_cost.register(BasicPretrainer)
def _build_basic_cost(
    pretrainer: BasicPretrainer, model: ShallowAutoencoder, batch: Batch, random: RandomStream
) -> TensorVariable:
    return model.reconstruct(batch).cost


@build_pretraining_cost.register(DenoisingPretrainer)
def _build_denoising_cost(
    pretrainer: DenoisingPretrainer, model: ShallowAutoencoder, batch: Batch, random: RandomStream
) -> TensorVariable:
    corruption = create_hyperparameter("corruption", pretrainer.corruption)
    return model.reconstruct(replace(batch, input=random.apply_mask(batch.input, corruption))).cost


@build_pretraining_cost.register(ContractivePretrainer)
def _build_contractive_cost(
    pretrainer: ContractivePretrainer, model: ShallowAutoencoder, batch: Batch, random: RandomStream
) -> TensorVariable:
    reconstruction = model.reconstruct(batch)
    weight = create_hyperparameter("contraction", pretrainer.contraction)
    return reconstruction.cost + weight * build_contraction_penalty(reconstruction.code, batch)


@build_pretraining_cost.register(SparsePretrainer)
def _build_sparse_cost(
    pretrainer: SparsePretrainer, model: ShallowAutoencoder, batch: Batch, random: RandomStream
) -> TensorVariable:
    reconstruction = model.reconstruct(batch)
    target = create_hyperparameter("sparsity_target", pretrainer.sparsity_target)
    weight = create_hyperparameter("sparsity_weight", pretrainer.sparsity_weight)
    return reconstruction.cost + weight * build_sparsity_penalty(reconstruction.code, batch, target)
