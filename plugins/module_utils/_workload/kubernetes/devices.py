"""A request for devices, as a resource limit and a choice of nodes."""

from __future__ import annotations

from ..._errors import OptionError
from ..._kube.client import Json
from ..._placement.wanted import ANY_PARTITION
from ..._vendor_table import VENDORS, Vendor
from ..request import Request


def device_limits(request: Request) -> dict[str, str]:
    count = request.wanted.count
    if count is None:
        raise OptionError("gpus", "Kubernetes cannot honour all, since the node is not known yet. Give a count.")
    return {_resource(request): str(count)} if count else {}


def device_variables(request: Request) -> dict[str, str]:
    vendor = _vendor(request) if request.wanted.count else None
    return request.device_order(vendor.name if vendor else None, several=(request.wanted.count or 0) > 1)


def device_affinity(request: Request) -> Json | None:
    wanted = request.wanted
    if not (wanted.model or wanted.min_memory):
        return None
    from ..._kube.node_inventory import node_selector_terms

    vendor = _vendor(request)
    if vendor is None:
        raise OptionError("vendor", f"is needed to choose a model or memory size of {request.resource_name}. Give it.")
    terms = node_selector_terms(vendor.name, wanted.model, wanted.min_memory)
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def _vendor(request: Request) -> Vendor | None:
    """Reading the Nodes would need a ClusterRole, so a request that names nothing means the table's first vendor."""
    if request.wanted.vendor:
        return VENDORS[request.wanted.vendor]
    if not request.resource_name:
        return next(iter(VENDORS.values()))
    domain = request.resource_name.partition("/")[0] + "/"
    return next((row for row in VENDORS.values() if any(name.startswith(domain) for name in row.resources)), None)


def _resource(request: Request) -> str:
    vendor, partition = _vendor(request), request.wanted.partition
    if request.resource_name or vendor is None:
        return _named_resource(request, request.resource_name or "")
    if not partition:
        return vendor.resources[0]
    if partition == ANY_PARTITION:
        raise OptionError("partition", "on Kubernetes each profile is a resource of its own. Name one, as in 1g.10gb.")
    if not vendor.partition_resource:
        raise OptionError("partition", f"no resource is known for partitions of {vendor.title}. Use resource_name.")
    return vendor.partition_resource + partition.replace("+", ".")


def _named_resource(request: Request, name: str) -> str:
    if "/" not in name:
        raise OptionError("resource_name", f"{name!r} is not a device plugin's resource. Write it as DOMAIN/NAME.")
    if request.wanted.partition:
        raise OptionError("partition", "cannot be combined with resource_name, which decides alone. Remove one.")
    if request.wanted.exclusive and name.endswith(".shared"):
        raise OptionError("exclusive", f"{name} is a share of a card. Ask for the whole card's resource.")
    return name
