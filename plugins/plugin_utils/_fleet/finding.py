"""What a check found. An error fails acceptance; a warning does not."""

from __future__ import annotations

from dataclasses import dataclass

from .facts import Record, card_label

ERROR = "error"
WARNING = "warning"


@dataclass(frozen=True)
class Finding:
    severity: str
    code: str
    message: str
    remedy: str
    vendor: str | None = None
    pci_address: str | None = None
    pci_slot: str | None = None
    serial: str | None = None
    uuid: str | None = None


def about_card(device: Record, severity: str, code: str, complaint: str, remedy: str) -> Finding:
    """A finding whose message is the card's label followed by `complaint`."""
    identity = {key: device.get(key) for key in ("vendor", "pci_address", "pci_slot", "serial", "uuid")}
    return Finding(severity, code, f"{card_label(device)} {complaint}", remedy, **identity)


def errors_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.severity != ERROR)
