"""The facts of a simulated host."""

from ansible_collections.gpufleet.core.plugins.module_utils._host import Host
from ansible_collections.gpufleet.core.plugins.module_utils._inventory.collect import collect
from ansible_collections.gpufleet.core.plugins.module_utils._inventory.facts import to_facts


def facts_of(host, **options):
    """As accelerator_facts returns them, without the cost of starting the module."""
    return to_facts(collect(Host(str(host.root)), **options), options.get("topology", False))


def column(records, key):
    return [record[key] for record in records]


def problem_codes(facts):
    return column(facts["problems"], "code")
