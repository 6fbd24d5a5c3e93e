"""Renders the precision-recall plot as a self-contained SVG."""

from collections.abc import Sequence
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, tostring

from cliptrace.core.names import escape_for_terminal
from cliptrace.evaluation.precision import CurvePoint
from cliptrace.evaluation.report import Report

LEFT_MARGIN, TOP_MARGIN, PLOT_SIZE, LEGEND_WIDTH, LEGEND_ROW_HEIGHT = 60, 20, 440, 300, 18
# The Okabe-Ito palette, which is safe for color blindness. Dashes distinguish further curves.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("none", "6 3", "2 2", "8 2 2 2", "12 4")


def render_precision_recall_svg(report: Report) -> str:
    """Return an SVG of segment precision against recall, per group and, in bold, overall."""
    curves = [(name, metrics) for name, metrics in report.groups.items() if metrics.copies]
    curves.append(("all", report.overall))
    width, height = (
        LEFT_MARGIN + PLOT_SIZE + LEGEND_WIDTH,
        TOP_MARGIN + max(PLOT_SIZE + 50, LEGEND_ROW_HEIGHT * (len(curves) + 1)),
    )
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.set("style", "font: 12px sans-serif")
    _add_element(svg, "title", "Segment precision against recall")
    _add_element(svg, "rect", width=width, height=height, fill="white")
    _draw_axes(svg)
    legend_x = LEFT_MARGIN + PLOT_SIZE + 20
    for index, (name, metrics) in enumerate(curves):
        dash_index, color_index = divmod(index, len(COLORS))
        style = (
            f"stroke: {COLORS[color_index]}; stroke-dasharray: {DASHES[dash_index % len(DASHES)]}"
        )
        if metrics is report.overall:
            style = "stroke: black; stroke-width: 2.5"
        y = TOP_MARGIN + LEGEND_ROW_HEIGHT * index + 6
        _add_element(
            svg, "polyline", points=_format_step_points(metrics.curve), fill="none", style=style
        )
        _add_element(svg, "line", x1=legend_x, x2=legend_x + 28, y1=y, y2=y, style=style)
        label = f"{escape_for_terminal(name)} (AP {metrics.micro_ap or 0:.3f})"
        _add_element(svg, "text", label, x=legend_x + 34, y=y + 4)
    return tostring(svg, encoding="unicode") + "\n"


def _draw_axes(svg: Element) -> None:
    """Add the grid, tick labels and axis titles to `svg`."""
    centered = "text-anchor: middle"
    for tenth in range(11):
        x, y = _compute_plot_coordinates(tenth / 10, tenth / 10)
        _add_element(
            svg, "line", x1=x, x2=x, y1=TOP_MARGIN, y2=TOP_MARGIN + PLOT_SIZE, stroke="#ddd"
        )
        _add_element(
            svg, "line", x1=LEFT_MARGIN, x2=LEFT_MARGIN + PLOT_SIZE, y1=y, y2=y, stroke="#ddd"
        )
        _add_element(
            svg, "text", f"{tenth / 10:.1f}", x=x, y=TOP_MARGIN + PLOT_SIZE + 16, style=centered
        )
        _add_element(svg, "text", f"{tenth / 10:.1f}", x=LEFT_MARGIN - 16, y=y + 4, style=centered)
    _add_element(
        svg,
        "text",
        "Recall",
        x=LEFT_MARGIN + PLOT_SIZE / 2,
        y=TOP_MARGIN + PLOT_SIZE + 38,
        style=centered,
    )
    rotation = f"translate(18 {TOP_MARGIN + PLOT_SIZE / 2}) rotate(-90)"
    _add_element(svg, "text", "Precision", transform=rotation, style=centered)


def _format_step_points(curve: Sequence[CurvePoint]) -> str:
    """Return the SVG points of the step curve whose area is the average precision."""
    corners, recall = [], 0.0
    for point in curve:
        corners += [
            _compute_plot_coordinates(recall, point.precision),
            _compute_plot_coordinates(point.recall, point.precision),
        ]
        recall = point.recall
    return " ".join(f"{x},{y}" for (x, y), _ in groupby(corners))


def _compute_plot_coordinates(recall: float, precision: float) -> tuple[float, float]:
    """Return the SVG (x, y) of a point with this `recall` and `precision`."""
    return round(LEFT_MARGIN + PLOT_SIZE * recall, 1), round(
        TOP_MARGIN + PLOT_SIZE * (1 - precision), 1
    )


def _add_element(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    """Append a `tag` element with `text` and `attributes` to `parent`."""
    SubElement(parent, tag, {name: str(value) for name, value in attributes.items()}).text = text
