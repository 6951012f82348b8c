"""Small dense algebra on the tangent space {Σv = 0} of the simplex, in float64.

The space is spanned by e_k − e_base, for the populations k in `others`. A matrix written in
that basis is "reduced". It fills the top left corner of a K × K array.
"""

import math

from qhat.kernels.arrays import Floats, Indices
from qhat.kernels.jit import helper

# A pivot this small, relative to its diagonal entry, is rounding error in float32 sums.
SINGLE_RANK_TOLERANCE = 1e-6


@helper
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@helper
def copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@helper
def quadratic_form(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for k in range(len(vector)):
        total += vector[k] * dot(matrix[k], vector)
    return total


@helper
def largest_magnitude(vector: Floats) -> float:
    largest = 0.0
    for value in vector:
        largest = max(largest, abs(value))
    return largest


@helper
def reduce(matrix: Floats, others: Indices, base: int, out: Floats) -> None:
    """BᵀAB, for the basis B of columns e_k − e_base."""
    for i, row in enumerate(others):
        shared = matrix[base, base] - matrix[row, base]
        for j, column in enumerate(others):
            out[i, j] = matrix[row, column] - matrix[base, column] + shared


@helper
def cholesky(matrix: Floats, size: int, tolerance: float) -> None:
    """Factor the leading `size` rows in place, into the lower triangle.

    A column without a positive pivot is set to zero, and `solve` then holds that coordinate
    at zero. For a singular matrix this gives a generalised inverse.
    """
    for i in range(size):
        row = matrix[i]
        for j in range(i):
            pivot = matrix[j, j]
            row[j] = (row[j] - dot(row[:j], matrix[j])) / pivot if pivot > 0 else 0.0
        left = row[i] - dot(row[:i], row)
        row[i] = math.sqrt(left) if left > tolerance * abs(row[i]) else 0.0


@helper
def solve_forward(factor: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        pivot = factor[i, i]
        vector[i] = (vector[i] - dot(vector[:i], factor[i])) / pivot if pivot > 0 else 0.0


@helper
def solve_backward(factor: Floats, vector: Floats) -> None:
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] / factor[i, i] if factor[i, i] > 0 else 0.0
        vector[i] = value
        for j in range(i):
            vector[j] -= value * factor[i, j]


@helper
def solve(factor: Floats, vector: Floats) -> None:
    """Solve with a `cholesky` factor, in place."""
    solve_forward(factor, vector)
    solve_backward(factor, vector)


@helper
def invert(matrix: Floats, size: int, out: Floats) -> bool:
    """Invert a general matrix by Gauss-Jordan, destroying it. False if it is singular."""
    for i in range(size):
        out[i, :size] = 0.0
        out[i, i] = 1.0
    for column in range(size):
        best = column
        for i in range(column + 1, size):
            if abs(matrix[i, column]) > abs(matrix[best, column]):
                best = i
        pivot = matrix[best, column]
        if not abs(pivot) > 0:
            return False
        for side in (matrix, out):
            for j in range(size):
                side[best, j], side[column, j] = side[column, j], side[best, j] / pivot
        for i in range(size):
            multiple = matrix[i, column]
            if i != column:
                for side in (matrix, out):
                    target, source = side[i], side[column]
                    for j in range(size):
                        target[j] -= multiple * source[j]
    return True


@helper
def multiply(left: Floats, right: Floats, size: int, out: Floats) -> None:
    """left·right, for reduced matrices."""
    for i in range(size):
        target = out[i]
        target[:size] = 0.0
        for k in range(size):
            multiple, source = left[i, k], right[k]
            for j in range(size):
                target[j] += multiple * source[j]


@helper
def sandwich(bread: Floats, filling: Floats, scratch: Floats, out: Floats) -> None:
    """B·(bread·filling·breadᵀ)·Bᵀ: a K × K covariance from reduced matrices with base K."""
    last = len(out) - 1
    multiply(bread, filling, last, scratch)
    for i in range(last):
        for j in range(i + 1):
            out[i, j] = out[j, i] = dot(scratch[i, :last], bread[j])
    out[last, last] = 0.0
    for i in range(last):
        total = 0.0
        for j in range(last):
            total += out[i, j]
        out[i, last] = out[last, i] = -total
        out[last, last] += total
