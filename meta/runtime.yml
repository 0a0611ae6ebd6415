---
requires_ansible: ">=2.16.0"
action_groups:
  workload:
    - gpu_workload
    - gpu_workload_info
