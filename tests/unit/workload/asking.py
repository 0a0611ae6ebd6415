"""Requests as a task would give them."""

from ansible_collections.gpufleet.core.plugins.module_utils._workload.parse import workload_from_options


def workload(**options):
    return workload_from_options({"name": "job", "image": "busybox", **options})


def request(**options):
    return workload(**options).request
