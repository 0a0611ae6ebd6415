"""The report's few lines on the terminal."""

from __future__ import annotations

from ...module_utils._records import UNKNOWN
from .facts import Record, counted, model_mix, model_title
from .summary import device_totals, worst_first
from .table import text_table

_MAX_HOSTS = 20


def render_lines(summary: Record) -> list[str]:
    hosts = worst_first(summary["hosts"])
    lines = text_table([("HOST", "STATUS", "CARDS", "HELD", "FREE", "PROBLEMS"), *map(_host_row, hosts[:_MAX_HOSTS])])
    if len(hosts) > _MAX_HOSTS:
        lines.append(f"... and {counted(len(hosts) - _MAX_HOSTS, 'more host')}")
    if summary["models"]:
        columns = ("hosts", "count", "held", "free", "faulty", "offline", "unknown")
        rows = [(model_title(model), *(model[column] for column in columns)) for model in summary["models"]]
        lines += ["", *text_table([("MODEL", *(column.upper() for column in columns)), *rows])]
    return [*lines, "", _closing_line(summary["totals"])]


def _host_row(host: Record) -> tuple[object, ...]:
    codes = ", ".join(dict.fromkeys(finding["code"] for finding in host["findings"]))
    if host["status"] == UNKNOWN:
        return (host["name"], UNKNOWN, None, None, None, codes)
    totals = device_totals(host["devices"])
    held, free = (totals[key] or (None if totals[UNKNOWN] else 0) for key in ("held", "free"))
    cards = ", ".join(f"{count} x {model}" for model, count in model_mix(host["devices"]).items())
    return (host["name"], host["status"], cards or "none", held, free, codes)


def _closing_line(totals: Record) -> str:
    hosts, cards = totals["hosts"], totals["devices"]["count"]
    if cards is None:
        return f"No host answered, out of {hosts['count']}: the cards are unknown."
    line = f"{counted(cards, 'card')} on {counted(hosts['count'] - hosts[UNKNOWN], 'host')}"
    return f"{line}; {counted(hosts[UNKNOWN], 'more host')} unknown." if hosts[UNKNOWN] else f"{line}."
