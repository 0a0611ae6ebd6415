---
gpufleet_maintenance_tasks: ""
gpufleet_batch_size: 1
gpufleet_ignore_holders: false
gpufleet_stop_timeout: 30
gpufleet_reboot: auto
gpufleet_reboot_required: false
gpufleet_reboot_command: ""
gpufleet_reboot_timeout: 1200
gpufleet_root: ""
gpufleet_driver_timeout: 60
gpufleet_engine: auto
gpufleet_docker_host: ""
gpufleet_podman_executable: ""
gpufleet_spec_dir: ""
gpufleet_state_dir: ""
