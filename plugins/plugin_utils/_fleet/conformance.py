"""A host against what it is declared to have. What cannot be read does not pass."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._models import is_model
from ...module_utils._records import LOST, NO_DRIVER, PASSTHROUGH, READY
from ...module_utils._sizes import meets_memory
from .expectation import Expectation, VersionRule
from .facts import Record, addresses, cards_among, counted, link_width, vendor_title
from .finding import ERROR, Finding, about_card
from .health import RESEAT

_REPLACE = "Fit the right card, or correct the expectation."


def conformance_findings(facts: Record, expected: Expectation) -> Iterator[Finding]:
    cards = cards_among([device for device in facts["devices"] if expected.covers(device["vendor"])])
    yield from _count(cards, facts["devices"], expected)
    present = [card for card in cards if card["state"] != LOST]
    for card in present:
        yield from _card(card, expected)
    yield from _unverified(present, expected)
    if expected.driver_version:
        for vendor in dict.fromkeys(card["vendor"] for card in cards):
            yield from _driver(vendor, facts["vendors"].get(vendor, {}).get("driver_version"), expected.driver_version)


def _count(cards: list[Record], devices: list[Record], expected: Expectation) -> Iterator[Finding]:
    if len(cards) == expected.count or (cards and expected.count is None):
        return
    noun = f"{vendor_title(expected.vendor)} card" if expected.vendor else "card"
    wanted = f"{noun}s" if expected.count is None else counted(expected.count, noun)
    others = sorted({vendor_title(device["vendor"]) for device in devices})
    if not cards and others:
        message = f"Expected {wanted}, found only cards by {' and '.join(others)}: {addresses(devices)}."
        yield Finding(ERROR, "wrong_vendor", message, _REPLACE, expected.vendor)
        return
    message = f"Expected {wanted}, found {len(cards)}: {addresses(cards)}." if cards else f"Expected {wanted}, found 0."
    too_many = len(cards) > (expected.count or 0)
    remedy = "Correct the expectation, or remove the extra cards." if too_many else RESEAT
    yield Finding(ERROR, "wrong_count", message, remedy, expected.vendor)


def _card(card: Record, expected: Expectation) -> Iterator[Finding]:
    if expected.model and card.get("model") and not is_model(expected.model, card["model"], card.get("name")):
        yield about_card(card, ERROR, "wrong_model", f"is not the expected model, {expected.model}.", _REPLACE)
    memory = card.get("memory_mib")
    if expected.memory and memory is not None and not meets_memory(memory, expected.memory):
        complaint = f"has {memory} MiB of memory, and {expected.memory} MiB are expected."
        yield about_card(card, ERROR, "low_memory", complaint, _REPLACE)
    width = link_width(card)
    if expected.link_width and width is not None and width < expected.link_width:
        complaint = f"has a PCIe link of x{width}, and x{expected.link_width} is expected."
        yield about_card(card, ERROR, "narrow_link", complaint, RESEAT)


def _unverified(cards: list[Record], expected: Expectation) -> Iterator[Finding]:
    # A card in any other state is an error already.
    cards = [card for card in cards if card["state"] in (READY, NO_DRIVER, PASSTHROUGH)]
    unreadable = {
        "model": [card for card in cards if not card.get("model")],
        "memory": [card for card in cards if card.get("memory_mib") is None],
        "link_width": [card for card in cards if link_width(card) is None],
    }
    for key, unread in unreadable.items():
        if unread and getattr(expected, key):
            driverless = key != "link_width" and any(card["state"] == NO_DRIVER for card in unread)
            remedy = f"{'Install the driver first, or leave' if driverless else 'Leave'} {key} out of the expectation."
            message = (
                f"The expected {key} cannot be checked, because the host does not tell it for {addresses(unread)}."
            )
            yield Finding(ERROR, "unverified", message, remedy, expected.vendor)


def _driver(vendor: str, version: str | None, rule: VersionRule) -> Iterator[Finding]:
    driver = f"The {vendor_title(vendor)} driver"
    remedy = f"Install and load driver {rule}, or correct the expectation."
    if not version:
        yield Finding(ERROR, "unverified", f"{driver} reports no version, and {rule} is expected.", remedy, vendor)
    elif not rule.allows(version):
        yield Finding(ERROR, "wrong_driver", f"{driver} is {version}, and {rule} is expected.", remedy, vendor)
