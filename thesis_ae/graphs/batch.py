"""The symbolic minibatch."""

from dataclasses import dataclass

from pytensor.tensor import TensorVariable


@dataclass(frozen=True)
class Batch:
    """Rows to reconstruct. All batches have one shape, so that one program serves them all.

    Attributes
    ----------
    input, target : TensorVariable of shape (batch_size, n_features)
    weight : TensorVariable of shape (batch_size,)
        1, or 0 for the rows that pad the last batch.
    mask : TensorVariable of shape (batch_size, n_features) or None, default=None
        The weight of each value in the loss: 0 for missing values, and normally 1 elsewhere.
    code_mask : TensorVariable of shape (batch_size, code_size) or None, default=None
        Multiplies the code before it is decoded.
    """

    input: TensorVariable
    target: TensorVariable
    weight: TensorVariable
    mask: TensorVariable | None = None
    code_mask: TensorVariable | None = None

    def sum_features(self, values: TensorVariable) -> TensorVariable:
        """Sum `values` of shape (batch_size, n_features) over each row's observed features."""
        return (values if self.mask is None else values * self.mask).sum(axis=1)

    def average_rows(self, values: TensorVariable) -> TensorVariable:
        """Sum `values` of shape (batch_size,) without the padding, and divide by batch_size.

        A row has the same weight in a partial batch as in a full one.
        """
        return (values * self.weight).sum() / float(self.weight.type.shape[0])
