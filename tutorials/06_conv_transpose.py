"""conv2d_transpose, seen from the convolution that it transposes (post 3, first abstract).

    python tutorials/06_conv_transpose.py

Think of the forward convolution first. The transpose takes that convolution's kernel, strides
and padding unchanged, and maps a tensor shaped like its output to one shaped like its input.
It restores the shape, not the values: "deconvolution" is a misleading name.
"""

import sys
from pathlib import Path
from typing import List, Optional

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots
from common.demonstrations import agree, outcome
from common.options import CommonOptions
from common.runs.run import Run
from common.tf1 import tf

import numpy as np

INPUT_SHAPE = [1, 5, 5, 3]  # [batch, height, width, channels]
KERNEL_SHAPE = [2, 2, 3, 1]  # [height, width, channels in, channels out]
STRIDES = [1, 2, 2, 1]


class Options(CommonOptions):
    pass


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv2d(x, kernel, strides=STRIDES, padding="SAME")


def convolve_transposed(y: tf.Tensor, kernel: tf.Tensor, output_shape: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv2d_transpose(y, kernel, output_shape, strides=STRIDES, padding="SAME")


def transpose_by_hand(y: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Each element of y adds a scaled copy of the kernel to its receptive field in the input."""
    padded = np.zeros([len(y), 6, 6, 3])
    for row, column in np.ndindex(3, 3):
        top, left = 2 * row, 2 * column
        for image_index in range(len(y)):
            patch = kernel @ y[image_index, row, column]  # [height, width, channels in]
            padded[image_index, top : top + 2, left : left + 2] += patch
    return padded[:, :5, :5]  # SAME padded the bottom and the right


def show_output_shape(sess: tf.Session, y: tf.Tensor, kernel: tf.Tensor) -> None:
    """A stride maps several input sizes to one output size, so the transpose needs output_shape."""

    def run_transpose(shape: List[int]) -> None:
        sess.run(convolve_transposed(y, kernel, shape))

    for size in (5, 6, 7):
        shape = [1, size, size, 3]
        forward_shape = convolve(tf.zeros(shape), kernel).shape.as_list()
        print(f"convolution of {size}x{size}: {forward_shape}")
        print(f"transpose of 3x3 to {size}x{size}: {outcome(run_transpose, shape)}")


def show_dynamic_batch_size(sess: tf.Session, kernel: tf.Tensor) -> None:
    """output_shape can't contain None or -1, but it can be a tensor computed at run time."""
    y = placeholders.floats("y", None, 3, 3, 1)
    x = convolve_transposed(y, kernel, tf.stack([tf.shape(y)[0], 5, 5, 3]))
    for batch_size in (1, 4):
        output = sess.run(x, {y: np.ones([batch_size, 3, 3, 1])})
        print(f"one graph, a batch of {batch_size}: {output.shape}")


def show_adjoint(run: Run, sess: tf.Session, x: tf.Tensor, y: tf.Tensor, kernel: tf.Tensor) -> None:
    """The transpose is the convolution's adjoint and its input gradient, but not its inverse."""
    forward = convolve(x, kernel)
    backward = convolve_transposed(y, kernel, INPUT_SHAPE)
    [gradient] = tf.gradients(forward, x, grad_ys=y)
    round_trip = convolve_transposed(forward, kernel, INPUT_SHAPE)
    x, y, kernel, forward, backward, gradient, round_trip = sess.run(
        [x, y, kernel, forward, backward, gradient, round_trip]
    )
    print(f"equals the NumPy version: {agree(backward, transpose_by_hand(y, kernel))}")
    print(f"equals the convolution's input gradient: {agree(backward, gradient)}")
    is_adjoint = agree(np.sum(forward * y), np.sum(x * backward))
    print(f"adjoint, <conv(x), y> = <x, transpose(y)>: {is_adjoint}")
    print(f"inverse, transpose(conv(x)) = x: {agree(round_trip, x)}")

    panels = {"x, channel 0": x, "conv(x)": forward, "transpose(conv(x)), channel 0": round_trip}
    panels = {title: values[0, :, :, 0] for title, values in panels.items()}
    plots.heatmaps(run.folder / "round_trip.png", panels, "column", "row")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    tf.reset_default_graph()
    with Run(options) as run, tf.Session() as sess:
        random = np.random.RandomState(options.seed)
        x = tf.constant(random.rand(*INPUT_SHAPE), tf.float32)
        y = tf.constant(random.rand(1, 3, 3, 1), tf.float32)
        kernel = tf.constant(random.rand(*KERNEL_SHAPE), tf.float32)
        show_output_shape(sess, y, kernel)
        show_dynamic_batch_size(sess, kernel)
        show_adjoint(run, sess, x, y, kernel)


if __name__ == "__main__":
    main()
