---
- name: Stop the workloads
  gpufleet.core.gpu_workload:
    name: "{{ gpufleet_drained.name }}"
    engine: "{{ gpufleet_drained.engine }}"
    state: stopped
    stop_timeout: "{{ __gpufleet_maintain_settings.stop_timeout }}"
    log_lines: 0  # a task without the secrets cannot mask them
  loop: "{{ __gpufleet_maintain_to_stop }}"
  loop_control:
    loop_var: gpufleet_drained
    label: "{{ gpufleet_drained.name }}"
