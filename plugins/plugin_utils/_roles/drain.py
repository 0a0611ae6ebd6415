"""Who holds a host's cards, whether it may be drained, and what is to be stopped and started again."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._errors import GpufleetError
from ...module_utils._records import NO_DRIVER, PASSTHROUGH, UNKNOWN
from .._fleet.facts import Record, addresses, cards_among, find_accelerators, reading
from .._fleet.holders import holders_of
from .._fleet.table import printable, text_table
from .outcomes import device_list

_OURS = "workload"


def plan_drain(source: object, containers: Record, record: Record | None, ignore: bool | list[str]) -> Record:
    """`containers` is the result of gpu_workload_info, and `record` is what an unfinished maintenance left."""
    facts = find_accelerators(source)
    if facts is None:
        raise GpufleetError("The input holds no accelerator facts. Pass the result of accelerator_facts.")
    holders = _holders(facts, containers["claims"] or [])
    others = [each for each in holders if each["kind"] != _OURS and not _is_ignored(each, ignore)]
    blind_spots = list(_blind_spots(facts, containers))
    # A half-done upgrade is just what leaves a driver or an engine mute, and the host was drained before it.
    refusal = _refusal(others, [] if record or ignore is True else blind_spots)

    stop = [_identity(workload) for workload in containers["workloads"] if _is_live(workload)]
    earlier = record["workloads"] if record else []
    existing = [_identity(workload) for workload in containers["workloads"]]
    gone = [each for each in earlier if each["engine"] in containers["engines"] and each not in existing]
    kept = [each for each in earlier if each not in gone]

    notes = [*blind_spots, *_unlisted(facts)]
    if kept:
        notes.append(f"An unfinished maintenance had stopped {_names(kept)}.")
    if gone:
        notes.append(f"Removed since an unfinished maintenance, and so not started again: {_names(gone)}.")
    return {
        "holders": holders,
        "lines": [*_table(holders), *notes],
        "refusal": refusal,
        "stop": [] if refusal else stop,
        "restore": kept if refusal else [*kept, *(each for each in stop if each not in kept)],
    }


def _holders(facts: Record, claims: list[Record]) -> list[Record]:
    holders = [
        {"name": claim["container"], "kind": _OURS if claim["managed"] else "container", "devices": claim["devices"]}
        for claim in claims
    ]
    claimants = {claim["container"] for claim in claims}
    unclaimed: dict[tuple[str, str], Record] = {}
    for device in facts["devices"]:
        found = holders_of(device, claims)
        if device["state"] == PASSTHROUGH:  # a reboot would end a guest that has it
            found.append({"name": device["kernel_driver"], "kind": "passthrough"})
        for holder in found:
            name, kind = holder["name"], holder["kind"]
            if kind in ("process", "passthrough") or name not in claimants:
                entry = unclaimed.setdefault((name, kind), {"name": name, "kind": kind, "devices": []})
                entry["devices"].append(device.get("cdi_name") or addresses([device]))
    return [*holders, *unclaimed.values()]


def _is_ignored(holder: Record, ignore: bool | list[str]) -> bool:
    return ignore if isinstance(ignore, bool) else holder["name"] in ignore


def _blind_spots(facts: Record, containers: Record) -> Iterator[str]:
    for engine in containers["unreachable_engines"]:
        yield f"The containers of {engine} cannot be seen or stopped: it gives no answer."
    mute = [device for device in cards_among(facts["devices"]) if device["state"] == UNKNOWN]
    if mute:
        yield f"The processes on {addresses(mute)} cannot be seen: the driver gives no answer."


def _unlisted(facts: Record) -> Iterator[str]:
    driven = [device for device in facts["devices"] if device["state"] not in (UNKNOWN, NO_DRIVER, PASSTHROUGH)]
    unlisted = [device for device in driven if reading(device, "processes") is None]
    if unlisted:
        yield f"The driver does not list the processes on {addresses(unlisted)}, so only containers are known there."


def _refusal(others: list[Record], blind_spots: list[str]) -> str:
    if others:
        named = "; ".join(f"{each['kind']} {each['name']} holds {device_list(each['devices'])}" for each in others)
        return printable(f"The host is not drained: {named}. End that, or set gpufleet_ignore_holders.")
    if blind_spots:
        return f"The host is not drained. {' '.join(blind_spots)} To go on, set gpufleet_ignore_holders to true."
    return ""


def _is_live(workload: Record) -> bool:
    """One that waits for a restart is live. One that was created and never started is not."""
    return workload["status"] == "running" or (workload["status"] == "pending" and bool(workload["exits"]))


def _identity(workload: Record) -> Record:
    return {"name": workload["name"], "engine": workload["engine"]}


def _names(workloads: list[Record]) -> str:
    return ", ".join(workload["name"] for workload in workloads)


def _table(holders: list[Record]) -> list[str]:
    rows = [(holder["name"], holder["kind"], device_list(holder["devices"])) for holder in holders]
    return text_table([("HOLDER", "KIND", "DEVICES"), *rows]) if rows else ["No holder of a card was found."]
