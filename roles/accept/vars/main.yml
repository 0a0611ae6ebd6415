---
__gpufleet_accept_settings:
  gpufleet_expect: "{{ gpufleet_expect }}"
  gpufleet_require_driver: "{{ gpufleet_require_driver }}"
  gpufleet_update_baseline: "{{ gpufleet_update_baseline }}"
  gpufleet_smoke_image: "{{ gpufleet_smoke_image }}"
  gpufleet_smoke_command: "{{ gpufleet_smoke_command }}"
__gpufleet_accept_unjudged:
  accepted: false
  summary: "Not accepted: the host could not be checked."
  findings: []
__gpufleet_accept_outcome:
  accepted: "{{ gpufleet_acceptance.accepted }}"
  summary: "{{ gpufleet_acceptance.summary }}"
  findings: "{{ gpufleet_acceptance.findings }}"
# Privilege that was asked for the hosts is not meant for the controller.
__gpufleet_accept_on_controller: "{{ gpufleet_baseline_host in ['localhost', '127.0.0.1'] }}"
# Inventory hosts can share an engine, so the name is the host's own.
__gpufleet_accept_container: "gpufleet-smoke-{{ (inventory_hostname | hash('sha256'))[:8] }}"
