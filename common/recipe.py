"""The learning-rate schedule, optimizer and dropout of tutorials 09 to 14. See tutorial 10."""

from __future__ import annotations

from .tf1 import tf

_WARM_UP_FRACTION = 0.1


def scheduled(peak_rate: float, updates: int) -> tf.Tensor:
    """Return a learning rate with a linear warm-up and a linear decay, driven by the global step.

    Args:
        peak_rate: The learning rate at the end of the warm-up, after 10% of the updates.
        updates: The total number of updates, at which the learning rate reaches zero.
    """
    step = tf.cast(tf.train.get_or_create_global_step(), tf.float32)
    progress = (step + 0.5) / updates  # the midpoint of the update, so that no rate is exactly 0
    warm_up_factor = progress / _WARM_UP_FRACTION
    decay_factor = (1 - progress) / (1 - _WARM_UP_FRACTION)
    return peak_rate * tf.minimum(warm_up_factor, decay_factor)


def minimise(
    cost: tf.Tensor, learning_rate: tf.Tensor, max_grad_norm: float, weight_decay: float = 0
) -> tf.Tensor:
    """Return the op for one Adam update with gradient clipping. It increments the global step.

    Args:
        cost: The scalar to minimize. Variables that it does not depend on are not updated.
        learning_rate: A scalar, for example from `scheduled`.
        max_grad_norm: The global norm to which the gradients are clipped.
        weight_decay: The coefficient of decoupled weight decay (AdamW), for matrices only.
    """
    step = tf.train.get_or_create_global_step()
    variables = tf.trainable_variables()
    gradient_by_variable = dict(zip(variables, tf.gradients(cost, variables)))
    weights = [variable for variable in variables if gradient_by_variable[variable] is not None]
    # Dense gradients, because Adam's sparse update of an embedding is several times slower.
    gradients = [tf.convert_to_tensor(gradient_by_variable[weight]) for weight in weights]
    gradients, _ = tf.clip_by_global_norm(gradients, max_grad_norm)
    adam = tf.train.AdamOptimizer(learning_rate, beta2=0.99)
    update = adam.apply_gradients(zip(gradients, weights), step)
    if not weight_decay:
        return update

    # w -= learning_rate * weight_decay * w is a step of gradient descent with w as the gradient.
    matrices = [variable for variable in weights if variable.shape.ndims == 2]
    with tf.control_dependencies([update]):
        decay = tf.train.GradientDescentOptimizer(learning_rate * weight_decay)
        return decay.apply_gradients(zip(matrices, matrices))


def dropout(values: tf.Tensor, rate: float, seed: int, each_step: bool = True) -> tf.Tensor:
    """Apply dropout with a mask that depends only on `seed` and the global step.

    A resumed run therefore draws the same masks. A checkpoint does not store the random state of
    tf.nn.dropout.

    Args:
        values: A float32 tensor of any shape. The result has the same shape.
        rate: The probability of zeroing an element. The others are scaled by 1 / (1 - rate).
        seed: Calls with the same seed and shape get the same mask.
        each_step: Whether each index of axis 0 gets its own mask. Otherwise they share one.
    """
    if not rate:
        return values
    key = tf.stack([tf.constant(seed, tf.int64), tf.train.get_or_create_global_step()])
    mask_shape = tf.shape(values if each_step else values[0])
    is_kept = tf.random.stateless_uniform(mask_shape, key) >= rate
    return values * (tf.cast(is_kept, tf.float32) / (1 - rate))


class Dropout:
    """Applies `dropout` with a new seed at each call, so that no two layers share a mask.

    Args:
        seed: The run's random seed.
        is_training: If False, a call returns its input unchanged.
    """

    def __init__(self, seed: int, is_training: bool = True) -> None:
        # With two calls, the typical number, different values of --seed share no mask.
        self._next_seed = 2 * seed
        self._is_training = is_training

    def __call__(self, values: tf.Tensor, rate: float, one_mask: bool = False) -> tf.Tensor:
        """Drop a fraction `rate` of `values`. `one_mask` shares the mask along axis 0."""
        if not self._is_training or not rate:
            return values
        seed = self._next_seed
        self._next_seed += 1
        return dropout(values, rate, seed, each_step=not one_mask)
