"""Fits the weights of the score's terms to labelled examples, by penalized maximum likelihood."""

from collections.abc import Sequence

import numpy as np
from benchmarks.verifier.examples import Example
from scipy.optimize import minimize

from cliptrace import Modality
from cliptrace.core.arrays import Array
from cliptrace.verification.config import ScoringConfig
from cliptrace.verification.records import AudioVerification, Verification, VideoVerification
from cliptrace.verification.score_terms import Terms, compute_audio_terms, compute_video_terms
from cliptrace.verification.scoring import combine_criteria, is_plain_video

# The cost of a false alarm in misses, at the default threshold of 0.5.
FALSE_ALARM_COST = 4.0
# The prior mean of each weight, in log odds per standard deviation of its term. Without it, a few
# hundred look-alikes would let the fit drop terms that only unseen look-alikes need.
PRIOR_WEIGHT = 0.7
# The strength of the ridge penalty toward that prior.
RIDGE_PENALTY = 0.4
# A term with a lower standard deviation is constant in the examples, and gets a weight of 0.
MIN_TERM_DEVIATION = 1e-9


def fit_weights(examples: Sequence[Example]) -> Terms:
    """Return the contents of weights.json: each criterion's bias and non-negative term weights."""
    weights: Terms = {}
    for modality in (Modality.VIDEO, Modality.AUDIO):
        selected = [example for example in examples if example.modality == modality]
        copy_count = sum(example.is_copy for example in selected)
        if not 0 < copy_count < len(selected):
            raise ValueError(
                f"The fit needs both copies and non-copies of {modality}, and has {copy_count} "
                f"and {len(selected) - copy_count}. Generate more queries."
            )
        weights |= _fit_modality(selected)
    return weights


def _fit_modality(examples: Sequence[Example]) -> Terms:
    """Return the weights of one modality's criteria, which are fitted jointly."""
    verifications = [each for example in examples for each in example.verifications]
    terms = [_compute_terms(verification) for verification in verifications]
    is_plain = np.array(
        [_is_plain_video_verification(verification) for verification in verifications]
    )
    first_rows = np.cumsum([0, *(len(example.verifications) for example in examples)])[:-1]
    is_copy = np.array([example.is_copy for example in examples])
    # For each criterion, a table of shape (verifications, terms).
    tables = {name: np.array([list(row[name].values()) for row in terms]) for name in terms[0]}
    scales = {name: _compute_scales(table) for name, table in tables.items()}
    standardized = {name: (table - table.mean(0)) * scales[name] for name, table in tables.items()}
    # The parameter vector holds each criterion's weights, followed by its bias.
    ends = np.cumsum([table.shape[1] + 1 for table in tables.values()])
    is_weight = ~np.isin(np.arange(ends[-1]), ends - 1)

    def split_parameters(parameters: Array) -> dict[str, Array]:
        return dict(zip(tables, np.split(parameters, ends[:-1]), strict=True))

    def compute_loss(parameters: Array) -> float:
        criteria = {
            name: standardized[name] @ values[:-1] + values[-1]
            for name, values in split_parameters(parameters).items()
        }
        log_odds = np.maximum.reduceat(combine_criteria(criteria, is_plain), first_rows)
        miss_loss, false_alarm_loss = np.logaddexp(0, -log_odds), np.logaddexp(0, log_odds)
        data_loss = np.where(is_copy, miss_loss, FALSE_ALARM_COST * false_alarm_loss).sum()
        return float(
            data_loss + RIDGE_PENALTY * ((parameters[is_weight] - PRIOR_WEIGHT) ** 2).sum()
        )

    bounds = [(0 if is_bounded else None, None) for is_bounded in is_weight]
    optimum = minimize(
        compute_loss, is_weight * 0.5, method="L-BFGS-B", bounds=bounds, options={"maxfun": 10**5}
    )
    weights = {}
    for name, values in split_parameters(optimum.x).items():
        term_weights = values[:-1] * scales[name]
        bias = values[-1] - term_weights @ tables[name].mean(0)
        named_weights = zip(["bias", *terms[0][name]], [bias, *term_weights], strict=True)
        weights[name] = {term: round(float(weight), 3) for term, weight in named_weights}
    return weights


def _compute_scales(table: Array) -> Array:
    """Return 1 / the standard deviation of each column of `table`, or 0 where it is constant."""
    deviations = table.std(0)
    return np.asarray(1 / np.where(deviations < MIN_TERM_DEVIATION, np.inf, deviations))


def _compute_terms(verification: Verification) -> Terms:
    if isinstance(verification, VideoVerification):
        return compute_video_terms(verification.evidence)
    assert isinstance(verification, AudioVerification)
    return compute_audio_terms(verification.evidence)


def _is_plain_video_verification(verification: Verification) -> bool:
    return isinstance(verification, VideoVerification) and is_plain_video(
        verification.evidence, ScoringConfig()
    )
