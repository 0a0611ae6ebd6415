---
# Hands chosen cards to containers.podman. The host needs CDI specs, which the provision playbook writes.
#
#   ansible-playbook -i hosts examples/podman_container.yml -e image=IMAGE
#
# select_accelerators sees no containers, so the same facts give the same cards. Name busy ones in exclude.
- name: Start a Podman container on two well-connected cards with 40 GiB or more
  hosts: all
  gather_facts: false
  tasks:
    - name: Read the cards, with their health and links
      gpufleet.core.accelerator_facts:
        usage: true
        topology: true
        root: "{{ gpufleet_root | default(omit) }}"

    - name: Start the container
      containers.podman.podman_container:
        name: trainer
        image: "{{ image }}"
        command: [sleep, "86400"]
        device: "{{ ansible_facts.accelerators | gpufleet.core.select_accelerators(gpus=2, min_memory='40G') }}"
