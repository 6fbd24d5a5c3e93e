"""Tracks a copy's homography over time: a hand-held camera, a keystone, a drifting zoom."""

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.kernel import kernel
from cliptrace.features.window import Frames
from cliptrace.verification.config import TrackingConfig
from cliptrace.verification.video.gradient_fields import CELL_PX, Grid

# A lost track is searched for within this distance, and reacquired from this similarity on.
MAX_SHIFT_PX = 4
MIN_REACQUIRED_SIMILARITY = 0.35
# The damping of each entry of the homography: low for translation, high for perspective.
DAMPING = np.diag([1.0, 1.0, 0.2, 1.0, 1.0, 0.2, 2.0, 2.0]) * 2e-3


def track_homography(
    grid: Grid,
    frames: Frames,
    indices: Array,
    targets: Array,
    homography: Array,
    *,
    start: int,
    config: TrackingConfig,
) -> tuple[Array, Array]:
    """Fit the frames at `indices` to the fields `targets`, outward from position `start`.

    Each fit starts from its neighbor's result, and the first from `homography`. Return the
    homographies (n, 3, 3) and the similarities (n,) that they reach.
    """
    height, width = grid.visible.shape
    radius = max(height, width) / 2
    unit_to_grid = [[radius, 0, (width - 1) / 2], [0, radius, (height - 1) / 2], [0, 0, 1]]
    unit_to_frame = grid.to_frame @ unit_to_grid
    frame_to_unit, sampler = np.linalg.inv(unit_to_frame), grid.create_sampler(frames, homography)
    field, update = np.empty_like(targets[0]), np.zeros((3, 3))

    def fit_frame(
        position: int, fallback: Array, estimate: Array, expected_similarity: float
    ) -> tuple[Array, float]:
        """Refine `estimate` by Gauss-Newton, and return the homography and its similarity.

        Return `fallback` and `config.min_similarity` if no iteration exceeds that similarity.
        """
        best, best_similarity, target = fallback, config.min_similarity, targets[position]
        for iteration in range(config.max_iterations):
            sampler.sample_field(indices[position], estimate, field)
            similarity, normal, gradient = build_normal_equations(field, target, grid.visible)
            update[:] = 0
            if iteration == 0 and similarity < config.lost_fraction * expected_similarity:
                update[:2, 2] = np.array(find_best_shift(field, target)) / radius
            if not update.any():
                if similarity <= best_similarity:
                    break
                best, best_similarity = estimate, similarity
                update.flat[:8] = np.linalg.solve(normal + DAMPING, gradient)
            estimate = estimate + estimate @ unit_to_frame @ update @ frame_to_unit
            if abs(update).max() * radius < config.convergence_px:
                return estimate, best_similarity
        return best, best_similarity

    homographies, similarities = np.empty((len(indices), 3, 3)), np.empty(len(indices))
    coarse, _ = fit_frame(start, homography, homography, 0.0)
    homographies[start], similarities[start] = fit_frame(start, coarse, coarse, 0.0)
    for positions in (range(start + 1, len(indices)), range(start - 1, -1, -1)):
        previous, velocity = homographies[start], np.zeros((3, 3))
        for position in positions:
            homographies[position], similarities[position] = fit_frame(
                position, previous, previous + config.momentum * velocity, similarities[start]
            )
            previous, velocity = homographies[position], homographies[position] - previous
    return homographies, similarities


@kernel
def find_best_shift(field: Array, target: Array) -> tuple[int, int]:
    """Return the (right, down) offset in pixels that best aligns `target` with `field`.

    Return (0, 0) if no offset has a similarity above `MIN_REACQUIRED_SIMILARITY`.
    """
    width = field.shape[2]
    flat_field, flat_target, margin = field.ravel(), target.ravel(), MAX_SHIFT_PX * (width + 1)
    middle = flat_target[margin : len(flat_target) - margin]
    best, best_similarity = (0, 0), np.float32(MIN_REACQUIRED_SIMILARITY)
    for down in range(-MAX_SHIFT_PX, MAX_SHIFT_PX + 1):
        for right in range(-MAX_SHIFT_PX, MAX_SHIFT_PX + 1):
            shifted, total = flat_field[margin + down * width + right :], np.float32(0)
            for i in range(len(middle)):
                total += shifted[i] * middle[i]
            if total > best_similarity:
                best, best_similarity = (right, down), total
    return best


@kernel
def build_normal_equations(
    field: Array, target: Array, visible: Array
) -> tuple[float, Array, Array]:
    """Return the similarity of two fields, and a Gauss-Newton system for their homography.

    The system is the normal matrix (8, 8) and the gradient (8,). Coordinates run from -1 to 1 on
    the grid's longer side. Each cell is weighted by its similarity, so overlays have no effect.
    """
    height, width = visible.shape
    radius = max(height, width) / 2
    sums = np.zeros((8, width), np.float32)
    normal, gradient = np.zeros((8, 8)), np.zeros(8)
    x_jacobian, y_jacobian = np.zeros(8), np.zeros(8)
    similarity = 0.0
    for top in range(0, height, CELL_PX):
        sums[:] = 0
        for y in range(max(top, 1), min(top + CELL_PX, height - 1)):
            for k in range(2):
                field_row, target_row = field[k, y], target[k, y]
                field_above, field_below, target_above, target_below = (
                    field[k, y - 1],
                    field[k, y + 1],
                    target[k, y - 1],
                    target[k, y + 1],
                )
                for x in range(width - 2):
                    a, b = field_row[x + 1], target_row[x + 1]
                    inner = (
                        visible[y, x]
                        * visible[y, x + 2]
                        * visible[y - 1, x + 1]
                        * visible[y + 1, x + 1]
                    )
                    weight = np.float32(0.25) * inner
                    dx = (
                        field_row[x + 2] - field_row[x] + target_row[x + 2] - target_row[x]
                    ) * weight
                    dy = (
                        field_below[x + 1]
                        - field_above[x + 1]
                        + target_below[x + 1]
                        - target_above[x + 1]
                    ) * weight
                    sums[0, x + 1] += dx * dx
                    sums[1, x + 1] += dx * dy
                    sums[2, x + 1] += dy * dy
                    sums[3, x + 1] += dx * (b - a)
                    sums[4, x + 1] += dy * (b - a)
                    sums[5, x + 1] += a * b
                    sums[6, x + 1] += a * a + b * b
        for left in range(0, width, CELL_PX):
            for k in range(7):
                sums[7, k] = 0
                for x in range(left, left + CELL_PX):
                    sums[7, k] += sums[k, x]
            xx, xy, yy, error_x, error_y, product, energy = sums[7, :7]
            similarity += product
            cell_weight = max(0.0, 2 * product / (energy + 1e-9)) ** 2
            u, v = (left + (CELL_PX - width) / 2) / radius, (top + (CELL_PX - height) / 2) / radius
            x_jacobian[0], x_jacobian[1], x_jacobian[2], x_jacobian[6], x_jacobian[7] = (
                u,
                v,
                1,
                -u * u,
                -u * v,
            )
            y_jacobian[3], y_jacobian[4], y_jacobian[5], y_jacobian[6], y_jacobian[7] = (
                u,
                v,
                1,
                -u * v,
                -v * v,
            )
            for i in range(8):
                gradient[i] += (
                    cell_weight * (error_x * x_jacobian[i] + error_y * y_jacobian[i]) / radius
                )
                first = cell_weight * (xx * x_jacobian[i] + xy * y_jacobian[i])
                second = cell_weight * (xy * x_jacobian[i] + yy * y_jacobian[i])
                for j in range(8):
                    normal[i, j] += first * x_jacobian[j] + second * y_jacobian[j]
    return similarity, normal, gradient
