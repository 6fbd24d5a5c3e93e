"""Measures how paired gradient fields (frames, 2, height, width) agree in appearance and motion.

A look-alike, such as a shared logo or the same place at another time, agrees in appearance but not
in motion. A copy of a still scene has no motion on either side, and the same fine detail.
"""

import math
from typing import NamedTuple

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel
from cliptrace.verification.evidence import Appearance, Change, Detail, Motion
from cliptrace.verification.video.gradient_fields import CELL_PX, sum_cells

# A cell agrees if both sides correlate this well in it over the whole interval.
MIN_CELL_CORRELATION = 0.5
# Fast motion is the change over this many proxy frames. Slow drift can agree by chance.
CHANGE_LAG = 2
# Changes this many frames apart have no frame in common.
INDEPENDENT_LAG = CHANGE_LAG + 1
# Detail is measured on about this many frames.
DETAIL_FRAME_COUNT = 10
# A cell with less than this fraction of the mean energy is faint. One in which both sides together
# have less than this multiple of that is blank, and cannot disagree.
FAINT_FRACTION = 0.03
BLANK_FACTOR = 10


class FieldAgreement(NamedTuple):
    """The measurements of paired fields, and a mask (rows, columns) of the cells that agree."""

    appearance: Appearance
    motion: Motion
    change: Change
    detail: Detail
    agreeing_or_blank: Array


def measure_agreement(query: Array, reference: Array) -> FieldAgreement:
    """Return all measurements of the paired fields `query` and `reference`."""
    products, query_energy, reference_energy = sums = _sum_cell_products(query, reference)
    faint = FAINT_FRACTION * reference_energy.mean() + 1e-9
    correlation = products / np.sqrt((query_energy + faint) * (reference_energy + faint))
    agreeing = correlation > MIN_CELL_CORRELATION
    ranked = np.sort(correlation[reference_energy >= min(faint, reference_energy.max())])
    return FieldAgreement(
        Appearance(
            agreeing_fraction=_compute_weighted_mean(agreeing, reference_energy),
            best_half=float(ranked[len(ranked) // 2 :].mean()),
            worst_quarter=float(ranked[: 1 + len(ranked) // 4].mean()),
        ),
        _measure_motion(query, reference, sums, reference_energy + faint, agreeing),
        _measure_change(query, reference, reference_energy + faint, agreeing),
        _measure_detail(query, reference, float(reference_energy.mean()) / len(query), agreeing),
        agreeing | (query_energy + reference_energy < BLANK_FACTOR * faint),
    )


def correlate_detail(query: Array, reference: Array) -> tuple[float, float]:
    """Return the detail correlation of `query` and `reference`, and the detail energy.

    Detail is corners and texture. The energy is per frame, and is the minimum over the two inputs.
    A homography can align the coarse structure of unrelated frames, but not their detail.
    """
    first, second = _extract_detail(query), _extract_detail(reference)
    energies = float(np.vdot(first, first)), float(np.vdot(second, second))
    return _normalize_product(float(np.vdot(first, second)), *energies), min(energies) / len(query)


def _measure_motion(
    query: Array, reference: Array, sums: Array, energy: Array, agreeing: Array
) -> Motion:
    """Return the correlation of `query` and `reference` minus their temporal means.

    The cells are weighted by their squared motion energy.
    """
    means = (fields.mean(0)[None] for fields in (query, reference))
    products, query_motion, reference_motion = sums - len(query) * _sum_cell_products(*means)
    query_motion = np.maximum(query_motion, 1e-6)
    reference_motion = np.maximum(reference_motion, 1e-6)
    correlation = products / np.sqrt(query_motion * reference_motion)
    weights = reference_motion**2
    return Motion(
        correlation=_compute_weighted_mean(correlation, weights),
        query_weighted=_compute_weighted_mean(correlation, query_motion**2),
        in_agreeing=_compute_weighted_mean(correlation, weights * agreeing),
        agreeing_fraction=_compute_weighted_mean(reference_motion / energy, weights * agreeing),
        reference_fraction=_compute_weighted_mean(reference_motion / energy, weights),
    )


def _measure_change(query: Array, reference: Array, energy: Array, agreeing: Array) -> Change:
    """Return the agreement of the differences over `CHANGE_LAG` frames."""
    lag = min(CHANGE_LAG, len(query) - 1)
    changes = [fields[lag:] - fields[:-lag] for fields in (query, reference)]
    products, query_change, reference_change = _sum_cell_products(*changes)
    correlation = products / np.sqrt(query_change * reference_change + 1e-12)
    weights = reference_change**2
    return Change(
        correlation=_compute_weighted_mean(correlation, weights),
        in_agreeing=_compute_weighted_mean(correlation, weights * agreeing),
        reference_fraction=_compute_weighted_mean(reference_change / energy / 2, weights),
        synchrony=_measure_synchrony(*changes),
    )


def _measure_detail(query: Array, reference: Array, cell_energy: float, agreeing: Array) -> Detail:
    """Return the agreement of the detail in a sample of the frames."""
    sampled = slice(None, None, 1 + len(query) // DETAIL_FRAME_COUNT)
    correlation, energy = correlate_detail(query[sampled], reference[sampled])
    products, query_detail, reference_detail = sums = _compute_cell_products(
        _extract_detail(query[sampled]), _extract_detail(reference[sampled])
    )
    _, query_motion, reference_motion = _compute_cell_products(
        *(fields[sampled] - fields.mean(0) for fields in (query, reference))
    )
    activity = np.minimum(query_motion, reference_motion)
    cell_correlation = products / np.sqrt(query_detail * reference_detail + 1e-12)
    # Bars and boxes have edges in two directions only. Footage and text have them in all.
    dx, dy = reference[sampled, 0], reference[sampled, 1]
    oblique_energy = _compute_weighted_mean(sum_cells(2 * abs(dx * dy).sum(0)), agreeing)
    edge_energy = _compute_weighted_mean(sum_cells((dx**2 + dy**2).sum(0)), agreeing)
    return Detail(
        correlation=correlation,
        in_agreeing=_normalize_product(*(float((each * agreeing).sum()) for each in sums)),
        in_moving=_compute_weighted_mean(cell_correlation, reference_motion**2),
        energy=energy,
        shared_activity=_compute_weighted_mean(activity, activity) / (cell_energy + 1e-9),
        obliqueness=oblique_energy / (edge_energy + 1e-9),
    )


def _extract_detail(fields: Array) -> Array:
    """Return each gradient's derivative along the other axis, which is 0 on straight edges."""
    detail = np.zeros_like(fields)
    detail[:, 0, 2:-1, 2:-1] = np.diff(fields[:, 0, 1:-1, 2:-1], axis=1)
    detail[:, 1, 2:-1, 2:-1] = np.diff(fields[:, 1, 2:-1, 1:-1], axis=2)
    return detail


def _measure_synchrony(query: Array, reference: Array) -> float:
    """Return the z-score of the inner product of `query` and `reference` at lag 0.

    The null distribution consists of circular time shifts, both forward and reversed. A few large
    movements can correlate by chance, but many small movements cannot, even at low amplitude.
    """
    count = len(query)
    if count < 2 * INDEPENDENT_LAG + 1:
        return 0.0
    products = query.reshape(count, -1) @ reference.reshape(count, -1).T
    rows = np.arange(count)
    shifted = (rows[:, None] + rows) % count
    forward, backward = (table[rows, shifted].sum(axis=1) for table in (products, products[::-1]))
    chance = np.append(forward[INDEPENDENT_LAG : 1 - INDEPENDENT_LAG], backward)
    return float((forward[0] - chance.mean()) / (chance.std() + 1e-9))


def _compute_weighted_mean(values: Array, weights: Array) -> float:
    """Return the weighted mean of `values`, or 0 if all `weights` are 0."""
    return float((values * weights).sum() / (weights.sum() + 1e-12))


def _normalize_product(product: float, first_energy: float, second_energy: float) -> float:
    return product / math.sqrt(first_energy * second_energy + 1e-18)


def _sum_cell_products(a: Array, b: Array) -> Array:
    """Return `_compute_cell_products` summed over the frames: (3, rows, columns)."""
    return np.asarray(_compute_cell_products(a, b).sum(axis=1))


@kernel
def _compute_cell_products(a: Array, b: Array) -> Array:
    """Return float32 (3, frames, rows, columns): the sums of ab, aa and bb over each cell."""
    count, _, height, width = a.shape
    sums = np.zeros((3, count, height // CELL_PX, width // CELL_PX), np.float32)
    strip = np.empty((3, CELL_PX * width), np.float32)
    for n in range(count):
        ax, ay, bx, by = a[n, 0].ravel(), a[n, 1].ravel(), b[n, 0].ravel(), b[n, 1].ravel()
        for row in range(height // CELL_PX):
            for k in range(CELL_PX * width):
                j = np.uint64(row * CELL_PX * width + k)
                strip[0, k] = ax[j] * bx[j] + ay[j] * by[j]
                strip[1, k] = ax[j] * ax[j] + ay[j] * ay[j]
                strip[2, k] = bx[j] * bx[j] + by[j] * by[j]
            for product in range(3):
                for column in range(width // CELL_PX):
                    total = np.float32(0)
                    for y in range(CELL_PX):
                        for x in range(CELL_PX):
                            total += strip[product, np.uint64(y * width + column * CELL_PX + x)]
                    sums[product, n, row, column] = total
    return sums
