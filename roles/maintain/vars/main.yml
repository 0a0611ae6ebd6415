---
__gpufleet_maintain_variables:
  gpufleet_maintenance_tasks: "{{ gpufleet_maintenance_tasks }}"
  gpufleet_ignore_holders: "{{ gpufleet_ignore_holders }}"
  gpufleet_stop_timeout: "{{ gpufleet_stop_timeout }}"
  gpufleet_reboot: "{{ gpufleet_reboot }}"
  gpufleet_reboot_timeout: "{{ gpufleet_reboot_timeout }}"
  gpufleet_expect: "{{ gpufleet_expect | default('') }}"
  gpufleet_update_baseline: "{{ gpufleet_update_baseline | default('') }}"
__gpufleet_maintain_engine: "{{ gpufleet_engine | default('auto', true) | lower }}"
__gpufleet_maintain_search_dirs: "{{ ['/etc/cdi', '/var/run/cdi'] + [gpufleet_spec_dir] | select | list }}"
__gpufleet_maintain_names: "{{ __gpufleet_maintain_plan.restore | map(attribute='name') | list }}"
__gpufleet_maintain_will_reboot: "{{ __gpufleet_maintain_reasons | length > 0 and __gpufleet_maintain_settings.reboot != 'never' }}"
# In check mode the host is still as it was before the tasks and the reboot, and would be judged wrongly.
__gpufleet_maintain_can_verify: >-
  {{ not ansible_check_mode or not (__gpufleet_maintain_settings.tasks or __gpufleet_maintain_will_reboot | bool) }}
__gpufleet_maintain_interrupted:
  status: interrupted
  message: The host became unreachable, or the run was cut short.
  holders: []
  workloads: []
  rebooted: false
  reboot_reasons: []
__gpufleet_maintain_progress:
  holders: "{{ __gpufleet_maintain_plan.holders }}"
  workloads: "{{ __gpufleet_maintain_names }}"
  rebooted: "{{ __gpufleet_maintain_rebooted | bool }}"
  reboot_reasons: "{{ __gpufleet_maintain_reasons }}"
__gpufleet_maintain_done:
  status: "{{ 'checked' if ansible_check_mode else 'maintained' }}"
  message: >-
    {{ 'Would start again' if ansible_check_mode else 'Started again' }}: {{ __gpufleet_maintain_names | join(', ') or 'nothing' }}.
# The failed task's result is left out, since that task may be the site's, and hide a secret with no_log.
__gpufleet_maintain_failed:
  status: "{{ 'refused' if __gpufleet_maintain_plan.refusal else 'failed' }}"
  message: >-
    {{ __gpufleet_maintain_plan.refusal or 'Failed at: ' ~ ansible_failed_task.name | default('a task', true) ~ '.' }}{{
       ' The next run starts these again: ' ~ __gpufleet_maintain_names | join(', ') ~ '.'
       if __gpufleet_maintain_names and not ansible_check_mode else '' }}
