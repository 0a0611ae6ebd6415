---
ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release. It inventories accelerators of nine vendors,
        writes their CDI specs, runs workloads on Docker, Podman and Kubernetes, and
        answers Kueue's admission checks. Six playbooks run a fleet with them.
    fragments:
      - 1.0.0.yml
    modules:
      - description: Read or store the baseline of the accept role
        name: accelerator_baseline
        namespace: ''
      - description: Inventory a host's GPUs and other accelerators, with or without
          a driver
        name: accelerator_facts
        namespace: ''
      - description: Install the systemd units that keep CDI specs true without Ansible
        name: cdi_refresh
        namespace: ''
      - description: Write the CDI specs that let containers use a host's accelerators
        name: cdi_spec
        namespace: ''
      - description: Find Docker and Podman, and turn CDI on in Docker
        name: container_engines
        namespace: ''
      - description: Write fleet.html, fleet.json and fleet.csv on the controller
        name: fleet_report
        namespace: ''
      - description: Answer a Kueue admission check with whether a workload's cards
          exist
        name: gpu_admission
        namespace: ''
      - description: Run a container with accelerators on Docker, Podman or Kubernetes
        name: gpu_workload
        namespace: ''
      - description: Report workloads, and which containers hold which accelerators
        name: gpu_workload_info
        namespace: ''
      - description: Apply the kubernetes role's objects to a cluster
        name: kubernetes_apply
        namespace: ''
      - description: Publish hosts' accelerators as labels and an annotation on their
          Nodes
        name: kubernetes_node_inventory
        namespace: ''
      - description: Keep the maintain role's record of what it stopped
        name: maintenance_record
        namespace: ''
      - description: Install the Python packages that this collection's modules need
        name: python_packages
        namespace: ''
      - description: Run gpu\_workload with options from one variable
        name: run_workload
        namespace: ''
    plugins:
      filter:
        - description: Hold a host's accelerators against an expectation and a baseline
          name: accelerator_findings
          namespace: null
        - description: The accept role's verdict on one host
          name: acceptance
          namespace: null
        - description: The Kubernetes objects that put the admission check on a cluster
          name: admission_objects
          namespace: null
        - description: Plan the drain of one host
          name: drain_plan
          namespace: null
        - description: Total a fleet's accelerators, drivers and problems
          name: fleet_summary
          namespace: null
        - description: Check the variables of a maintenance
          name: maintenance_settings
          namespace: null
        - description: The labels and the annotation that publish a host's accelerators
            on its Kubernetes Node
          name: node_inventory
          namespace: null
        - description: The provision role's variables, checked and typed
          name: provision_settings
          namespace: null
        - description: List why a maintained host must reboot
          name: reboot_reasons
          namespace: null
        - description: Tabulate how a workload fared on each host
          name: run_outcomes
          namespace: null
        - description: Choose accelerators from the facts
          name: select_accelerators
          namespace: null
        - description: The least RBAC that a workload needs on Kubernetes
          name: workload_rbac
          namespace: null
    release_date: '2026-12-25'
