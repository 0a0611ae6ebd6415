"""Who holds a card: containers that were given it, and processes that have it open."""

from __future__ import annotations

from .facts import Record, reading

_SHORT_ID = 12


def holders_of(device: Record, claims: list[Record]) -> list[Record]:
    """One entry for each container, with its processes folded in, then one for each program outside a container."""
    holders = {
        (claim.get("id") or claim["container"])[:_SHORT_ID]: _container(claim)
        for claim in claims
        if _is_claimed(device, claim)
    }
    names = {claim["id"][:_SHORT_ID]: claim["container"] for claim in claims if claim.get("id")}
    for process in _processes(device):
        container = (process.get("container_id") or "")[:_SHORT_ID]
        name = names.get(container, container) or process.get("name") or f"pid {process.get('pid')}"
        holder = holders.setdefault(container or name, _holder(name, "container" if container else "process"))
        holder["pids"].append(process.get("pid"))
        if process.get("memory_used_mib") is not None:
            holder["memory_used_mib"] = (holder["memory_used_mib"] or 0) + process["memory_used_mib"]
    return list(holders.values())


def _holder(name: str, kind: str) -> Record:
    return {"name": name, "kind": kind, "engine": None, "exclusive": False, "pids": [], "memory_used_mib": None}


def _container(claim: Record) -> Record:
    holder = _holder(claim["container"], "workload" if claim.get("managed") else "container")
    return {**holder, "engine": claim.get("engine"), "exclusive": bool(claim.get("exclusive"))}


def _is_claimed(device: Record, claim: Record) -> bool:
    parts = [device, *(device.get("partitions") or [])]
    claimed_uuids = [uuid for uuid in claim.get("device_uuids") or [] if uuid]
    if any(part.get("uuid") in claimed_uuids for part in parts):
        return True
    claimed_names = claim.get("devices") or []
    # An index names another card once one is lost, so names count only where the claim's UUIDs do not cover it.
    by_name = len(claimed_uuids) < len(claimed_names)
    for part in parts:
        kind, _equals, name = (part.get("cdi_name") or "").partition("=")
        spellings = ("all", name, part.get("uuid")) if by_name else ("all",)
        if kind and any(f"{kind}={spelling}" in claimed_names for spelling in spellings):
            return True
    return False


def _processes(device: Record) -> list[Record]:
    """A driver may list a process both for a partition and for its card."""
    parts = [*(device.get("partitions") or []), device]
    by_pid = {process.get("pid"): process for part in parts for process in reading(part, "processes") or []}
    return list(by_pid.values())
