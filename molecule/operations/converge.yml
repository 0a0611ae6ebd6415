---
- name: Run
  ansible.builtin.import_playbook: ../../playbooks/run.yml
