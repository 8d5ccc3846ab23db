"""Results as tables and charts, in HTML without scripts, for a notebook to show."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape
from typing import Any

_MOST_ROWS = 20
_INK, _FAINT = "#3b82c4", "#9aa4ae"
_WIDTH, _HEIGHT, _MARGIN = 460, 220, 64

Point = tuple[float, float, str]


class _Html(str):
    """Markup of our own. All other text is escaped."""


def _cell(value: object) -> str:
    if isinstance(value, _Html):
        return value
    if isinstance(value, float) and abs(value) < 1000:
        return f"{value:.4g}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,.0f}"
    return "" if value is None else escape(str(value))


def _table(caption: str, rows: Sequence[Mapping[str, object]]) -> str:
    """Leaves out a column that has no value."""
    keys = dict.fromkeys(key for row in rows for key in row)
    keys = {key: None for key in keys if any(row.get(key) is not None for row in rows)}
    if not keys:
        return ""
    head = "".join(f"<th>{escape(key)}</th>" for key in keys)
    body = "".join(
        "<tr>" + "".join(f"<td>{_cell(row.get(key))}</td>" for key in keys) + "</tr>"
        for row in rows
    )
    return f"<p><b>{escape(caption)}</b></p><table><tr>{head}</tr>{body}</table>"


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def _bar(part: float, parts: Collection[float]) -> _Html | None:
    """Its share of their sum, and a bar that the largest of them fills."""
    if not any(parts):
        return None
    bar = f'<rect width="{120 * part / max(parts):.1f}" height="12" fill="{_INK}"/>'
    return _Html(
        f'<span style="white-space: nowrap">{part / sum(parts):.1%} '
        f'<svg width="120" height="12">{bar}</svg></span>'
    )


def _shares(caption: str, unit: str, parts: Mapping[str, float] | None) -> str:
    parts = {name: value for name, value in (parts or {}).items() if value}
    rows = [{"part": k, unit: v, "share": _bar(v, parts.values())} for k, v in parts.items()]
    return _table(caption, rows)


def _chart(x_name: str, y_name: str, marked: Sequence[Point], rest: Sequence[Point] = ()) -> str:
    """Both axes begin at zero. A line joins the marked points, and each shows its label."""
    finite = [p for p in (*rest, *marked) if math.isfinite(p[0]) and math.isfinite(p[1])]
    if len(finite) < 2:
        return ""
    most_x = max(point[0] for point in finite) or 1
    most_y = max(point[1] for point in finite) or 1
    bottom, right = _HEIGHT - 36, _WIDTH - 24

    def place(point: Point) -> tuple[float, float]:
        x = _MARGIN + (right - _MARGIN) * point[0] / most_x
        return round(x, 1), round(bottom - (bottom - 24) * point[1] / most_y, 1)

    def dots(points: Iterable[Point], colour: str) -> str:
        return "".join(
            '<circle cx="{}" cy="{}" r="3" fill="{}"><title>{}</title></circle>'.format(
                *place(point), colour, escape(point[2])
            )
            for point in points
            if math.isfinite(point[0]) and math.isfinite(point[1])
        )

    def label(x: float, y: float, anchor: str, value: object) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{_cell(value)}</text>'

    line = " ".join("{},{}".format(*place(point)) for point in sorted(marked))
    return (
        f'<svg width="{_WIDTH}" height="{_HEIGHT}" fill="currentColor" font-size="11" role="img">'
        f'<path d="M{_MARGIN} 24V{bottom}H{right}" fill="none" stroke="{_FAINT}"/>'
        f'<polyline points="{line}" fill="none" stroke="{_INK}"/>'
        + dots(rest, _FAINT)
        + dots(marked, _INK)
        + label(_MARGIN, 12, "start", y_name)
        + label(_MARGIN - 4, 28, "end", most_y)
        + label(_MARGIN - 4, bottom + 14, "end", 0)
        + label(right, bottom + 14, "middle", most_x)
        + label((_MARGIN + right) / 2, bottom + 28, "middle", x_name)
        + "</svg>"
    )


def _notes(figures: Any) -> str:
    """What the command line says beside its figures."""
    notes = []
    if figures.timing_only:
        notes.append("Timing only: no values were computed.")
    if figures.precision == "assumed":
        notes.append("It assumes 8 bits, which may be too few: calibrate= finds out.")
    if figures.overclocked:
        notes.append("The clock is above what the design reaches in this technology.")
    if figures.host_ops:
        count = len(figures.host_ops)
        notes.append(f"{count:,} of the operators run on the host, whose cost is estimated.")
    return f"<p>{' '.join(notes)}</p>" if notes else ""


def figures_html(figures: Any) -> str:
    summary = {
        "device": figures.device,
        "hardware": figures.config or figures.processor,
        "MACs": figures.macs,
        "cycles": figures.cycles,
        "host cycles (estimated)": figures.host_cycles or None,
        "latency, ms": figures.latency_ms,
        "utilisation": _percent(figures.utilization),
        "energy, mJ (estimated)": figures.energy_mj,
        "area, mm² (estimated)": figures.area_mm2,
        "seconds": figures.run_seconds if figures.cycles is None else None,
    }

    def cost(layer: Any) -> float:
        return float(layer.cycles or layer.seconds or 0)

    costs = [cost(layer) for layer in figures.layers]
    shown = sorted(figures.layers, key=cost, reverse=True)[:_MOST_ROWS]
    layers = [
        {
            "layer": layer.name,
            "kind": layer.kind,
            "MACs": layer.macs,
            "cycles": layer.cycles,
            "seconds": layer.seconds,
            "utilisation": _percent(layer.utilization),
            "share of the time": _bar(cost(layer), costs),
        }
        for layer in shown
    ]
    order = ", the slowest first" if any(costs) else ""
    return (
        _table("One inference", [summary])
        + _notes(figures)
        + _table(f"{len(shown)} of {len(figures.layers):,} layers{order}", layers)
        + _shares("Energy (estimated)", "mJ", figures.energy_breakdown_mj)
        + _shares("Area (estimated)", "mm²", figures.area_breakdown_mm2)
    )


def generation_html(generation: Any) -> str:
    summary = {
        "tokens": len(generation.tokens or generation.token_cycles),
        "perplexity": generation.perplexity,
        "first token, ms": generation.time_to_first_token_ms,
        "tokens a second": generation.tokens_per_second,
        "mJ a token (estimated)": generation.energy_mj_per_token,
        "tokens whose cycles are interpolated": len(generation.interpolated) or None,
    }
    text = "" if generation.text is None else f"<pre>{escape(generation.text)}</pre>"
    points = [(n, cycles, f"{cycles:,}") for n, cycles in enumerate(generation.token_cycles, 1)]
    return text + _table("Generation", [summary]) + _chart("token", "cycles", points)


def training_html(training: Any) -> str:
    keys = ("loss", "optimizer", "learning_rate", "batch_size", "steps", "state_bytes")
    summary = {key.replace("_", " "): getattr(training, key) for key in keys}
    summary["cycles a step"] = training.figures.cycles
    points = [(epoch, loss, f"{loss:.4g}") for epoch, loss in enumerate(training.losses, 1)]
    return _table("Training", [summary]) + _chart("epoch", "mean loss", points)


def sweep_html(rows: Sequence[Mapping[str, Any]]) -> str:
    """For each model, its own Pareto front among all the designs."""
    parts = []
    for model in dict.fromkeys(row["model"] for row in rows):
        own = [row for row in rows if row["model"] == model]
        timed = sorted((row for row in own if row["status"] == "ok"), key=lambda r: r["area_mm2"])
        front = [row for row in timed if row["model_pareto"]]
        columns = list(own[0])
        parameters = columns[columns.index("model") + 1 : columns.index("status")]
        table = [
            {key: row[key] for key in ("point", *parameters, "cycles")}
            | {"latency, ms": row["latency_ms"], "utilisation": _percent(row["utilization"])}
            | {"energy, mJ (estimated)": row["energy_mj"], "area, mm² (estimated)": row["area_mm2"]}
            for row in front[:_MOST_ROWS]
        ]
        points = [(row["area_mm2"], row["latency_ms"], f"point {row['point']}") for row in timed]
        marked = [point for point, row in zip(points, timed, strict=True) if row["model_pareto"]]
        has_host = any(row["host_ops"] for row in timed)
        host = " Latency and energy include an estimate for the host." if has_host else ""
        parts += [
            f"<p><b>{escape(model)}</b>: {len(timed):,} of {len(own):,} designs ran, "
            f"and {len(front):,} are on its Pareto front.{host}</p>",
            _chart("area, mm² (estimated)", "latency, ms", marked, points),
            _table(f"The {len(table)} smallest of that front", table),
        ]
    return "".join(parts)
