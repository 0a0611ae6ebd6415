"""Turns each present vendor's PCI functions and its driver's answers into one report."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._host import Host
from .._pci import PciFunction
from .._records import Problem, VendorReport
from .._vendors import registry
from . import checks, join
from .probe import Outcome, run_all
from .vendor_bus import VendorBus


def survey(
    host: Host, present: dict[str, list[PciFunction]], *, usage: bool, topology: bool, timeout: float
) -> dict[str, VendorReport]:
    buses = [VendorBus(host, vendor, registry.load(vendor), functions) for vendor, functions in present.items()]
    deadline = time.monotonic() + timeout
    # A library is left alone where no driver is loaded: starting it could load one.
    jobs = {side.vendor: partial(_ask, side, usage, topology, deadline) for side in buses if side.worth_asking}
    outcomes = run_all(jobs, timeout)
    reports = [_report(side, outcomes.get(side.vendor, Outcome({}, None)), usage, topology) for side in buses]
    return {report.vendor: report for report in reports if report.devices or report.failure}


def _ask(side: VendorBus, usage: bool, topology: bool, deadline: float) -> Iterator[tuple[str, Any]]:
    yield "known", side.plugin.known_devices(side.host)
    if side.switches:
        yield "fabric_manager", side.plugin.fabric_manager(side.host)
    reader = side.plugin.open(side.host, side.functions)
    reader.deadline = deadline
    yield "inventory", reader.inventory()
    if topology:
        yield "links", reader.links()
    if usage:
        yield "usage", reader.usage()


def _report(side: VendorBus, outcome: Outcome, usage: bool, topology: bool) -> VendorReport:
    answers, failure = outcome
    answered = "inventory" in answers
    report: VendorReport = answers["inventory"] if answered else VendorReport(side.vendor)
    report.source = "driver" if answered else "pci"
    report.driver_loaded = answered or side.driver_loaded
    report.driver_version = report.driver_version or side.plugin.kernel_version(side.host)
    report.switches = side.switches
    if side.switches:
        report.fabric_manager = answers.get("fabric_manager") or {"version": None, "running": None}
    cause = Problem(failure.code, f"{side.title}: {failure.message}", side.vendor) if failure else None
    if cause and not answered:
        report.failure = cause
        report.problems.append(cause)

    checks.drop_implausible(report.devices)
    report.devices = join.join(side, report, answers.get("known", []))
    checks.withhold_uncertain(report.devices)
    report.problems.extend(checks.device_problems(side, report))

    if topology:
        from .topology import matrix

        report.topology = matrix(side.host, report.devices, answers.get("links", {}))
        if cause and answered and "links" not in answers:
            message = f"{cause.message} The topology shows PCI distances only."
            report.problems.append(Problem(cause.code, message, side.vendor))
    if usage and answered:
        from .usage import attach

        report.problems.extend(attach(side, report.devices, answers.get("usage"), failure))
    return report
