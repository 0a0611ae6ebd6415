---
- name: Tell the lab to {{ fleet_command[0] }}
  ansible.builtin.command:
    argv: "{{ [ansible_playbook_python, '-m', 'tests.integration.molecule.keeper'] + fleet_command }}"
    chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
  environment:
    PYTHONPATH: playbooks/collections
  delegate_to: localhost
  changed_when: true
