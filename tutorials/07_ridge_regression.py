"""Ridge regression by gradient descent, checked against its closed form (post 3, second abstract).

    python tutorials/07_ridge_regression.py                  miles per gallon, from Auto MPG
    python tutorials/07_ridge_regression.py --data houses.csv --target price

Ridge regression is least squares with an L2 penalty on the weights:

    prediction = x w + b
    cost = sum((prediction - y) ** 2) + alpha * sum(w ** 2)

The errors are summed, not averaged, so alpha has the same meaning as in scikit-learn. The bias is
not penalised: adding a constant to the target must not change the weights. The features are
standardised with the training set's statistics, so that the penalty doesn't depend on their units.
"""

import sys
from pathlib import Path
from typing import List, NamedTuple, Optional

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots
from common.demonstrations import agree, in_own_graph
from common.options import TableOptions, option
from common.runs.run import Run
from common.runtime.speedups import condense_rows
from common.session import tiny_graph_config
from common.tasks import regress
from common.tf1 import tf

import numpy as np


class Options(TableOptions):
    alpha: float = option(1.0, "regularization strength", zero=True)


class Model(NamedTuple):
    x: tf.Tensor  # [rows, columns]
    y: tf.Tensor  # [rows]
    weights: tf.Variable  # [columns, 1]
    bias: tf.Variable  # a scalar
    prediction: tf.Tensor  # [rows]
    cost: tf.Tensor
    train_op: tf.Operation


def build_model(n_rows: int, n_columns: int, alpha: float, descent: regress.Descent) -> Model:
    x = placeholders.floats("x", None, n_columns, dtype="float64")
    y = placeholders.floats("y", None, dtype="float64")
    weights = tf.Variable(tf.zeros([n_columns, 1], tf.float64), name="weights")
    bias = tf.Variable(tf.zeros([], tf.float64), name="bias")

    prediction = tf.squeeze(tf.matmul(x, weights), axis=1) + bias  # [rows]
    mean_squared_error = tf.reduce_mean(tf.square(prediction - y))
    penalty = alpha * tf.reduce_sum(tf.square(weights))
    cost = n_rows * mean_squared_error + penalty

    optimizer = tf.train.MomentumOptimizer(
        descent.learning_rate, descent.momentum, use_nesterov=True
    )
    train_op = optimizer.minimize(cost)

    placeholders.expose(prediction=prediction)  # for predict and export
    return Model(x, y, weights, bias, prediction, cost, train_op)


def solve_closed_form(x: np.ndarray, y: np.ndarray, alpha: float) -> np.ndarray:
    """w = (x'x + alpha I)^-1 x'y. The bias drops out, because each column's mean is zero."""
    matrix = x.T @ x + alpha * np.eye(x.shape[1])
    # The pseudo-inverse also works where alpha is 0 and one column repeats another.
    inverse = np.linalg.pinv(matrix, rcond=1e-12, hermitian=True)
    return inverse @ (x.T @ (y - y.mean()))


def train_model(run: Run, sess: tf.Session, model: Model, data: regress.Rows, steps: int) -> None:
    feed = {model.x: data.train.x, model.y: data.train.y}  # full-batch gradient descent
    feed = condense_rows(sess, model.cost, feed)  # an optional speed-up; only rounding differs

    record_every = steps // 200 + 1
    with run.loop(sess, data, steps) as loop:  # saves checkpoints, and resumes from one
        for step in loop.steps(range(steps)):
            if step % record_every == 0:
                loop.record(train_cost=sess.run(model.cost, feed))
            sess.run(model.train_op, feed)


def evaluate_model(
    run: Run, sess: tf.Session, model: Model, data: regress.Rows, alpha: float
) -> None:
    weights = sess.run(model.weights).ravel()
    coefficients, intercept = data.in_own_units(weights, sess.run(model.bias))
    print(f"training rows: {len(data.train.y)}")
    print(f"test rows: {len(data.test.y)}")
    for name, coefficient in zip(data.names, coefficients):
        print(f"coefficient of {name}: {coefficient:.6g}")
    print(f"intercept: {intercept:.6g}")

    predictions = sess.run(model.prediction, {model.x: data.test.x})
    data.record_predictions(predictions)  # the run checks birnn predict against these
    rmse = data.rmse(predictions)
    run.results["test_rmse"] = rmse
    print(f"test RMSE: {rmse:.6g}")
    data.print_baseline(rmse)

    exact_weights = solve_closed_form(data.train.x, data.train.y, alpha)
    is_close = np.allclose(weights, exact_weights, rtol=1e-7, atol=1e-4)
    print(f"weights within 1e-4 of the closed form: {is_close}")


@in_own_graph
def show_unpenalised_bias(
    data: regress.Rows, alpha: float, weights: np.ndarray, bias: float
) -> None:
    """Train again with 100 added to the target. A penalised bias would move by less than 100."""
    n_rows, n_columns = data.train.x.shape
    descent = data.plan_descent(alpha)
    model = build_model(n_rows, n_columns, alpha, descent)
    with tf.Session(config=tiny_graph_config()) as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(descent.steps):
            sess.run(model.train_op, {model.x: data.train.x, model.y: data.train.y + 100})
        new_weights, new_bias = sess.run([model.weights, model.bias])
    print(f"adding 100 to the target moves the bias by: {new_bias - bias:.4f}")
    print(f"adding 100 to the target moves the weights: {not agree(new_weights, weights)}")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        data = regress.load(options)
        n_rows, n_columns = data.train.x.shape
        descent = data.plan_descent(options.alpha)  # a learning rate, a momentum and a step count

        tf.reset_default_graph()
        model = build_model(n_rows, n_columns, options.alpha, descent)
        with tf.Session(config=tiny_graph_config(options.threads)) as sess:
            sess.run(tf.global_variables_initializer())
            train_model(run, sess, model, data, descent.steps)
            evaluate_model(run, sess, model, data, options.alpha)
            weights, bias = sess.run([model.weights, model.bias])
        if not options.data:
            show_unpenalised_bias(data, options.alpha, weights, bias)
        data.draw_coefficient_path(run, options.alpha)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
