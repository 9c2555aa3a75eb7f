"""An evaluation as text for the terminal."""

from typing import Any

from retrieval.outputs.tables import text_table

AGREEMENT = (
    "These figures are agreement with the reviewer, not accuracy: the reviewer started from the machine's list, and "
    "so tends to share its mistakes. For accuracy, list a random sample blind in review, or give field lists."
)
_METRIC_NAMES = {
    "plots": "Visits",
    "photos": "Photos or observations",
    "f1_by_plot": "F1 by plot",
    "f1_by_transect": "F1 by transect",
    "f1_by_species": "F1 by species",
    "f1_micro": "F1, micro",
    "precision": "Precision",
    "recall": "Recall",
    "top1": "Top-1",
    "top5": "Top-5",
    "ma_mrr": "MA-MRR",
}
_CAVEATS = {
    "not_predicted": "In the truth only, and scored as nothing found",
    "without_truth": "Not scored, as they are not labelled or not finished in review",
    "left_out": "Not scored, as they gave references or points",
}


def with_interval(row: dict[str, Any], key: str) -> str:
    if (value := row[key]) is None:
        return ""
    if interval := row.get(f"{key}_interval"):
        return f"{value:.3f} ({interval[0]:.2f} to {interval[1]:.2f})"
    return f"{value:.3f}" if isinstance(value, float) else f"{value:,}"


def metrics_text(metrics: dict[str, Any], by_species: bool = False) -> str:
    unit = "visits" if "plots" in metrics else "photos"
    lines = [AGREEMENT] if metrics["truth"] == "review" else []
    lines += [f"{caveat}: {metrics[key]:,} of the {unit}." for key, caveat in _CAVEATS.items() if metrics[key]]
    rows = [
        (label, with_interval(metrics, key)) for key, label in _METRIC_NAMES.items() if metrics.get(key) is not None
    ]
    if cover := metrics.get("cover"):
        rows.append(("Cover", f"off by {cover['mean_error']:.1f} points on average, bias {cover['bias']:+.1f}"))
    lines.append(text_table(rows))
    if difference := metrics.get("difference"):
        interval = (
            " (95% interval {:+.3f} to {:+.3f})".format(*difference["interval"]) if difference["interval"] else ""
        )
        lines.append(
            f"{_METRIC_NAMES[difference['of']]}, change from the other run: {difference['mean']:+.3f}{interval}. "
            f"Of {difference['pairs']:,} {unit} in both, "
            f"{difference['better']:,} are better and {difference['worse']:,} worse."
        )
    for key, label in (("most_missed", "Most often missed"), ("most_wrong", "Most often wrong")):
        if metrics[key]:
            lines.append(f"{label}: {', '.join(f'{name} ({count})' for name, count in metrics[key].items())}")
    if by_species and "by_species" in metrics:
        table = [
            (
                name,
                row["right"],
                row["wrong"],
                row["missed"],
                with_interval(row, "precision"),
                with_interval(row, "recall"),
            )
            for name, row in metrics["by_species"].items()
        ]
        lines += ["", text_table(table, ("species", "right", "wrong", "missed", "precision (95%)", "recall (95%)"))]
    return "\n".join(lines)
