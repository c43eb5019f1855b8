"""A regression dataset: its splits, metric and baseline, and the spectrum of the ridge cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, NamedTuple

import numpy as np

from ... import plots
from ...data.splits import Labelled
from ...errors import UserError
from ...run_context import RunContext
from ..base import REFERENCE_EXAMPLE_COUNT, Dataset, print_baseline
from .spec import BASELINE_NAME, RegressorSpec, compute_rmse, format_predictions

MAX_STEPS = 1_000_000


class Descent(NamedTuple):
    """The hyperparameters of full-batch gradient descent with Nesterov momentum."""

    learning_rate: float
    momentum: float
    steps: int


@dataclass
class Rows(Dataset):
    """In each split, x is standardized, [rows, inputs], and y is unscaled, [rows]."""

    train: Labelled
    test: Labelled
    spec: RegressorSpec

    def get_arrays(self) -> Iterable[np.ndarray]:
        return (*self.train, *self.test)

    @property
    def names(self) -> list[str]:
        """The name of each column of x."""
        return self.spec.table.input_names

    def in_own_units(self, weights: np.ndarray, bias: float) -> tuple[np.ndarray, float]:
        """Convert `weights`, [inputs], and `bias` to the units of the unstandardized columns.

        Returns:
            The coefficients, [inputs], and the intercept.
        """
        coefficients = weights / self.spec.table.column_scale
        return coefficients, bias - float(coefficients @ self.spec.table.column_offset)

    def get_reference_inputs(self) -> np.ndarray:
        return self.test.x[:REFERENCE_EXAMPLE_COUNT]

    def record_predictions(self, predictions: np.ndarray) -> None:
        """Store the test `predictions`, [rows], which birnn predict must reproduce."""
        reference_predictions = np.asarray(predictions[:REFERENCE_EXAMPLE_COUNT])
        self.reference_predictions = format_predictions(reference_predictions)

    def rmse(self, predictions: np.ndarray) -> float:
        """Return the root mean squared error of `predictions`, [test rows]."""
        return compute_rmse(predictions, self.test.y)

    def print_baseline(self, rmse: float) -> None:
        """Print the test RMSE of predicting the training mean, and warn unless `rmse` is lower."""
        baseline = compute_rmse(self.train.y.mean(), self.test.y)
        print_baseline("test RMSE", BASELINE_NAME, f"{baseline:.6g}", rmse < baseline)

    def plan_descent(self, alpha: float) -> Descent:
        """Return hyperparameters that are guaranteed to minimize the ridge cost with `alpha`.

        The cost is a convex quadratic. The learning rate is the inverse of its Hessian's largest
        eigenvalue. The condition number gives the optimal momentum and the number of steps.

        Raises:
            UserError: Convergence would take more than MAX_STEPS.
        """
        eigenvalues = np.linalg.eigvalsh(self.train.x.T @ self.train.x)
        weight_curvatures = 2 * (eigenvalues[_is_nonzero(eigenvalues)] + alpha)
        bias_curvature = 2 * len(self.train.y)
        curvatures = np.append(weight_curvatures, bias_curvature)
        sqrt_condition = np.sqrt(curvatures.max() / curvatures.min())
        steps = int(25 * sqrt_condition)  # reduces the excess cost by a factor of e**25
        if steps > MAX_STEPS:
            raise UserError(
                f"some columns are nearly collinear: with --alpha {alpha:g}, convergence would "
                f"take {steps:,} steps. Increase --alpha, or --ignore one of them.",
                code="ill_conditioned",
                option="--alpha",
            )
        momentum = (sqrt_condition - 1) / (sqrt_condition + 1)
        return Descent(1 / curvatures.max(), momentum, steps)

    def draw_coefficient_path(self, run: RunContext, alpha: float) -> None:
        """Plot the closed-form weights against the penalty, in `run`, and mark `alpha`."""
        x, y = self.train
        eigenvalues, eigenvectors = np.linalg.eigh(x.T @ x)  # one decomposition for all penalties
        is_nonzero = _is_nonzero(eigenvalues)
        eigenvalues, eigenvectors = eigenvalues[is_nonzero], eigenvectors[:, is_nonzero]
        projections = (y - y.mean()) @ x @ eigenvectors

        penalties = np.geomspace(0.01, 100 * len(y), 60)
        weights = [eigenvectors @ (projections / (eigenvalues + penalty)) for penalty in penalties]
        plots.plot_coefficient_path(run, penalties, np.array(weights), self.names, alpha)


def _is_nonzero(eigenvalues: np.ndarray) -> np.ndarray:
    """Return a mask that excludes the null space of x, along which the weights never move."""
    return eigenvalues > 1e-12 * eigenvalues.max()
