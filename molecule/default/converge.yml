---
- name: Provision
  ansible.builtin.import_playbook: ../../playbooks/provision.yml
  vars:
    gpufleet_hosts: healthy

- name: Note the modules that provision ran
  ansible.builtin.import_playbook: count.yml
  vars:
    counted: provision

- name: Report
  ansible.builtin.import_playbook: ../../playbooks/report.yml

- name: Note the modules that report ran
  ansible.builtin.import_playbook: count.yml
  vars:
    counted: report

- name: Accept
  ansible.builtin.import_playbook: ../../playbooks/accept.yml
  vars:
    gpufleet_hosts: healthy

- name: Note the modules that accept ran
  ansible.builtin.import_playbook: count.yml
  vars:
    counted: accept
