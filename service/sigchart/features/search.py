"""Operators that find and fetch entries, each as one node of a graph. See `operators`."""

import numpy as np
import scipy.special
import spox.opset.ai.onnx.v21 as op

from sigchart.features.operators import Tensor, is_traced, onnx_operator


def largest(x: Tensor, axis: int) -> Tensor:
    """The maximum along `axis`, which is kept with length 1."""
    if is_traced(x):
        return onnx_operator(op.reduce_max, x, [axis], keepdims=1)
    return x.max(axis=axis, keepdims=True)


def softmax(x: Tensor) -> Tensor:
    """Along the last axis."""
    return onnx_operator(op.softmax, x) if is_traced(x) else scipy.special.softmax(x, axis=-1)


def leaky(x: Tensor, slope: float) -> Tensor:
    """`x`, multiplied by `slope` where it is negative."""
    if is_traced(x):
        return onnx_operator(op.leaky_relu, x, alpha=slope)
    return x + (slope - 1) * np.minimum(x, 0)


def top(x: Tensor, count: int) -> Tensor:
    """The indices of the `count` largest entries along the last axis, largest first."""
    if is_traced(x):
        return onnx_operator(op.top_k, x, [count])[1]
    return np.argsort(-x, axis=-1)[..., :count]


def first_largest(x: Tensor) -> Tensor:
    """The index of the first maximum along the last axis, which is kept with length 1."""
    if is_traced(x):
        return onnx_operator(op.arg_max, x, axis=-1, keepdims=1)
    return x.argmax(axis=-1, keepdims=True)


def rows_of(table: Tensor, indices: Tensor) -> Tensor:
    """`table[indices]`."""
    return onnx_operator(op.gather, table, indices) if is_traced(indices) else table[indices]


def along(x: Tensor, indices: Tensor) -> Tensor:
    """Entries of `x` along its last axis, with `indices` of their own for each other place."""
    if is_traced(x):
        return onnx_operator(op.gather_elements, x, indices, axis=-1)
    return np.take_along_axis(x, indices, axis=-1)
