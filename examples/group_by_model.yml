---
# An inventory source that groups hosts by vendor and model from cached facts, without contacting them.
#
#   export ANSIBLE_CACHE_PLUGIN=jsonfile ANSIBLE_CACHE_PLUGIN_CONNECTION=~/.cache/ansible-facts
#   ansible -i hosts all -m gpufleet.core.accelerator_facts        # or the accept or report playbook
#   ansible-inventory -i hosts -i examples/group_by_model.yml --graph
#
# This gives groups such as vendor_nvidia, model_h100 and model_rtx_4090. A host with two models is in both.
plugin: ansible.builtin.constructed
strict: false
groups:
  accelerated: accelerators.present | default(false)
  accelerators_unknown: accelerators is undefined
keyed_groups:
  - prefix: vendor
    key: accelerators.vendors | list
  - prefix: model
    key: accelerators.devices | map(attribute='model') | select | unique | list
