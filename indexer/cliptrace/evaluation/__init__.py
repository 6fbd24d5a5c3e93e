"""Evaluates detections against ground truth, as TRECVID and the Video Similarity Challenge do."""

from cliptrace.evaluation.files import Copy, Detection, GroundTruth, read_detections, read_truth
from cliptrace.evaluation.ndcr import Costs
from cliptrace.evaluation.plot import render_precision_recall_svg
from cliptrace.evaluation.report import Metrics, Report, evaluate_detections

__all__ = [
    "Copy",
    "Costs",
    "Detection",
    "GroundTruth",
    "Metrics",
    "Report",
    "evaluate_detections",
    "read_detections",
    "read_truth",
    "render_precision_recall_svg",
]
