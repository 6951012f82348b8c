"""What each pass adds up, for one tile of people over one run of markers.

x and y are a person's copies of the two alleles, c = q·p, and e holds a marker's contrasts.
docs/methods.md derives the sums.
"""

from typing import NamedTuple

from qhat.kernels.arrays import Singles
from qhat.kernels.chunk import (
    BLOCK,
    BOTH_SEEN,
    CHUNK,
    FIRST,
    FREQUENCY,
    MIXING_FIELDS,
    NOISE,
    SECOND,
    SHIFT_FIELDS,
    VARIANCE,
    WITHOUT_FIRST,
    WITHOUT_SECOND,
    Chunk,
)
from qhat.kernels.jit import helper, inlined
from qhat.kernels.lanes import (
    Lanes,
    constant,
    decode,
    entry,
    fma,
    load,
    log_ratio,
    store,
    words_per_tile,
)

RUN = 32  # rows whose weights stay in the first-level cache
WEIGHTS_PER_ROW = 6
# Keeps 0/c finite at c = 0, and turns an impossible allele into a steep slope.
FLOOR = 1e-12

Block = tuple[Lanes, Lanes, Lanes, Lanes]


class Layout(NamedTuple):
    """The first column of each sum. A pass fills the leading ones that it needs."""

    scalars: int  # two numbers
    vector: int  # a sum of weight·e
    matrix: int  # a sum of weight·e·eᵀ, as a triangle
    by_population: int  # a number for each population
    vectors: int  # a sum of weight·e for each population, `vector_width` apart
    second_matrix: int
    end: int
    vector_width: int
    matrix_width: int


class Run(NamedTuple):
    """Where a pass works."""

    chunk: Chunk
    start: int
    stop: int
    tile: int
    q: Singles  # [population][q, q²][lane], for this tile
    weights: Singles  # [WEIGHTS_PER_ROW][RUN][lane]
    sums: Singles  # [column][lane]
    blocks: Singles  # [this block, the last one][column][lane]: the tile's residuals by block
    layout: Layout


@inlined
def _calls(run: Run, row: int) -> tuple[Lanes, Lanes]:
    calls = run.chunk.calls
    x, y = decode(calls, row * calls.shape[1] + run.tile * words_per_tile(calls))
    return x, y


@inlined
def _mix(run: Run, row: int) -> tuple[Lanes, Lanes, Lanes]:
    """c, 1 − c and the variance of c. Mixing both alleles keeps 1 − c accurate near c = 1."""
    num_populations = len(run.chunk.difference)
    first = second = constant(FLOOR)
    noise = constant(0.0)
    for k in range(num_populations):
        q, at = load(run.q, 2 * k), (row * num_populations + k) * MIXING_FIELDS
        first = fma(q, entry(run.chunk.mixing, at + FIRST), first)
        second = fma(q, entry(run.chunk.mixing, at + SECOND), second)
        noise = fma(load(run.q, 2 * k + 1), entry(run.chunk.mixing, at + NOISE), noise)
    return first, second, noise


@inlined
def _slot(run: Run, weight: int, row: int) -> int:
    return (row - run.start) * WEIGHTS_PER_ROW + weight


@inlined
def _add(sums: Singles, column: int, value: Lanes) -> None:
    store(sums, column, load(sums, column) + value)


@inlined
def _empty_block() -> Block:
    zero = constant(0.0)
    return zero, zero, zero, zero


@inlined
def _add_row(block: Block, table: Singles, at: int, weight: Lanes) -> Block:
    return (
        fma(entry(table, at), weight, block[0]),
        fma(entry(table, at + 1), weight, block[1]),
        fma(entry(table, at + 2), weight, block[2]),
        fma(entry(table, at + 3), weight, block[3]),
    )


@inlined
def _add_block(sums: Singles, column: int, block: Block) -> None:
    _add(sums, column, block[0])
    _add(sums, column + 1, block[1])
    _add(sums, column + 2, block[2])
    _add(sums, column + 3, block[3])


@inlined
def _accumulate(
    run: Run, table: Singles, skip: int, weight: int, sums: Singles, first_column: int
) -> None:
    """sums[first_column + j] += Σ table[row, j]·weight[row], for the columns j from `skip` on."""
    for column in range(skip, len(table) // CHUNK, BLOCK):
        block = _empty_block()
        for row in range(run.start, run.stop):
            value = load(run.weights, _slot(run, weight, row))
            block = _add_row(block, table, column * CHUNK + row * BLOCK, value)
        _add_block(sums, first_column + column, block)


@inlined
def _slope_and_curvature(x: Lanes, y: Lanes, first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """u = x/c − y/(1−c) and t = x/c² + y/(1−c)², with one division."""
    inverse = constant(1.0) / (first * second)
    over_first, over_second = second * inverse, first * inverse
    up, down = x * over_first, y * over_second
    return up - down, fma(up, over_first, down * over_second)


@helper
def tally(run: Run) -> None:
    """scalars: called copies, and copies of alleles that the reference lacks."""
    called = unseen = constant(0.0)
    for row in range(run.start, run.stop):
        x, y = _calls(run, row)
        called = called + (x + y)
        if run.chunk.unseen[row] != BOTH_SEEN:
            unseen = unseen + (x if run.chunk.unseen[row] == 0 else y)
    _add(run.sums, run.layout.scalars, called)
    _add(run.sums, run.layout.scalars + 1, unseen)


@helper
def score(run: Run, with_hessian: bool) -> None:
    """vector: the score Σ u·e. matrix: the observed information Σ t·e·eᵀ."""
    for row in range(run.start, run.stop):
        x, y = _calls(run, row)
        first, second, _ = _mix(run, row)
        u, t = _slope_and_curvature(x, y, first, second)
        store(run.weights, _slot(run, 0, row), u)
        store(run.weights, _slot(run, 1, row), t)
    _accumulate(run, run.chunk.contrasts, 0, 0, run.sums, run.layout.vector)
    if with_hessian:
        _accumulate(run, run.chunk.products, 0, 1, run.sums, run.layout.matrix)


@helper
def sandwich(run: Run) -> None:
    """The log-likelihood, the information and the parts of Γ.

    scalars: ℓ. matrix: Σ t·e·eᵀ. second_matrix: Σ t²σ²·e·eᵀ. by_population: Σ u²·v_k.
    vectors: Σ u·t·v_k·e.
    """
    layout, num_populations = run.layout, len(run.chunk.difference)
    loglik = constant(0.0)
    for row in range(run.start, run.stop):
        x, y = _calls(run, row)
        first, second, noise = _mix(run, row)
        u, t = _slope_and_curvature(x, y, first, second)
        store(run.weights, _slot(run, 0, row), u)
        store(run.weights, _slot(run, 1, row), t)
        store(run.weights, _slot(run, 2, row), t * (t * noise))
        if run.chunk.unseen[row] == BOTH_SEEN:
            total = first + second  # not quite 1 after rounding, which would add up
            loglik = fma(x, log_ratio(first, total), fma(y, log_ratio(second, total), loglik))
    _add(run.sums, layout.scalars, loglik)
    _accumulate(run, run.chunk.products, 0, 1, run.sums, layout.matrix)
    _accumulate(run, run.chunk.products, 0, 2, run.sums, layout.second_matrix)
    for k in range(num_populations):
        diagonal = constant(0.0)
        for row in range(run.start, run.stop):
            u, t = load(run.weights, _slot(run, 0, row)), load(run.weights, _slot(run, 1, row))
            uv = u * entry(run.chunk.mixing, (row * num_populations + k) * MIXING_FIELDS + NOISE)
            diagonal = fma(u, uv, diagonal)
            store(run.weights, _slot(run, 2, row), uv * t)
        _add(run.sums, layout.by_population + k, diagonal)
        _accumulate(
            run, run.chunk.contrasts, 0, 2, run.sums, layout.vectors + k * layout.vector_width
        )


@inlined
def _residual_weight(called: Lanes, total: Lanes, inverse: Lanes, noise: Lanes) -> Lanes:
    """ω²·Var(x − n·c), from both the person's and the reference's sampling."""
    weight = called * inverse
    return fma(weight * total, weight * total * noise, weight)


@helper
def corrected(run: Run, in_blocks: bool) -> None:
    """The parts of G and W at the pilot. matrix: W. vectors: Σ α_k·e. by_population: Σ β_k.

    `in_blocks` also adds Σ u·e to the current block, for `close_block`.
    """
    layout, shifts, weights = run.layout, run.chunk.shifts, run.weights
    for row in range(run.start, run.stop):
        x, y = _calls(run, row)
        first, second, noise = _mix(run, row)
        product, total = first * second, first + second
        inverse = constant(1.0) / product
        store(weights, _slot(run, 0, row), _residual_weight(x + y, total, inverse, noise))
        store(weights, _slot(run, 1, row), product)
        store(weights, _slot(run, 2, row), second - first)
        store(weights, _slot(run, 3, row), x * total)
        store(weights, _slot(run, 4, row), y * total)
        store(weights, _slot(run, 5, row), (x * second - y * first) * inverse)
    if in_blocks:
        _accumulate(run, run.chunk.contrasts, 0, 5, run.blocks, 0)
    _accumulate(run, run.chunk.products, 0, 0, run.sums, layout.matrix)
    for k in range(len(run.chunk.difference)):
        q, minus_square = load(run.q, 2 * k), -load(run.q, 2 * k + 1)
        beta, block = constant(0.0), _empty_block()
        for row in range(run.start, run.stop):
            at = (k * CHUNK + row) * SHIFT_FIELDS
            product, slope = (
                load(weights, _slot(run, 1, row)),
                q * load(weights, _slot(run, 2, row)),
            )
            # D·D′ is quadratic in the shift δ, and 1/D + 1/D′ = (1 + 2ε)/(D·D′).
            up, down = entry(shifts, at + WITHOUT_SECOND), entry(shifts, at + WITHOUT_FIRST)
            of_x = load(weights, _slot(run, 3, row)) / fma(
                up, fma(up, minus_square, slope), product
            )
            of_y = load(weights, _slot(run, 4, row)) / fma(
                down, fma(down, minus_square, slope), product
            )
            both = of_x + of_y
            alpha = fma(-entry(shifts, at + FREQUENCY), both, of_x)
            beta = fma(entry(shifts, at + VARIANCE), both, beta)
            store(weights, _slot(run, 0, row), alpha)
            # The first block is summed here, while the divider is busy anyway.
            block = _add_row(block, run.chunk.contrasts, row * BLOCK, alpha)
        column = layout.vectors + k * layout.vector_width
        _add(run.sums, layout.by_population + k, beta)
        _add_block(run.sums, column, block)
        _accumulate(run, run.chunk.contrasts, BLOCK, 0, run.sums, column)


@helper
def close_block(run: Run, compare: bool) -> None:
    """Start a new block. With `compare`, second_matrix: Σ ΔΔᵀ, for Δ = this block − the last."""
    size, width = len(run.chunk.difference) - 1, run.layout.vector_width
    column = run.layout.second_matrix
    for k in range(size if compare else 0):
        change = load(run.blocks, k) - load(run.blocks, width + k)
        for j in range(k + 1):
            _add(run.sums, column, change * (load(run.blocks, j) - load(run.blocks, width + j)))
            column += 1
    for k in range(size):
        store(run.blocks, width + k, load(run.blocks, k))
        store(run.blocks, k, constant(0.0))


@helper
def fit(run: Run) -> None:
    """The parts of the fit score, with L = log(D/D′).

    by_population: τ. scalars: Σ L²·Var. vector: Σ L·ω·Var·e.
    """
    shifts, weights = run.chunk.shifts, run.weights
    variance = constant(0.0)
    for row in range(run.start, run.stop):
        x, y = _calls(run, row)
        first, second, noise = _mix(run, row)
        product, total = first * second, first + second
        logit, over_omega = log_ratio(first, second), product / total
        cross = logit * over_omega * _residual_weight(x + y, total, constant(1.0) / product, noise)
        if run.chunk.unseen[row] == BOTH_SEEN:
            variance = fma(cross, logit * over_omega, variance)
        else:
            copies, epsilon = (x, first) if run.chunk.unseen[row] == 0 else (y, second)
            surprise = copies * log_ratio(epsilon, constant(1.0))
            variance = fma(surprise, surprise, variance)
        store(weights, _slot(run, 0, row), cross)
        store(weights, _slot(run, 1, row), first)
        store(weights, _slot(run, 2, row), second)
        store(weights, _slot(run, 3, row), x)
        store(weights, _slot(run, 4, row), y)
    _add(run.sums, run.layout.scalars, variance)
    _accumulate(run, run.chunk.contrasts, 0, 0, run.sums, run.layout.vector)
    for k in range(len(run.chunk.difference)):
        q, tau = load(run.q, 2 * k), constant(0.0)
        for row in range(run.start, run.stop):
            at = (k * CHUNK + row) * SHIFT_FIELDS
            first, second = load(weights, _slot(run, 1, row)), load(weights, _slot(run, 2, row))
            up, down = entry(shifts, at + WITHOUT_SECOND), entry(shifts, at + WITHOUT_FIRST)
            of_x = log_ratio(fma(q, up, first), fma(-q, up, second))
            of_y = log_ratio(fma(q, down, first), fma(-q, down, second))
            of_x = of_x * load(weights, _slot(run, 3, row))
            both = fma(of_y, load(weights, _slot(run, 4, row)), of_x)
            tau = tau + fma(-entry(shifts, at + FREQUENCY), both, of_x)
        _add(run.sums, run.layout.by_population + k, tau)
