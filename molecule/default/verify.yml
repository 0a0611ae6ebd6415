---
- name: Verify the healthy hosts
  hosts: healthy
  gather_facts: false
  tasks:
    - name: Read the tallies
      ansible.builtin.raw: wc -l </run/modules-provision; wc -l </run/modules-report
      register: tallies
      changed_when: false

    - name: Lose the specs, and run the command of the refresh unit
      ansible.builtin.shell: |
        set -e
        rm /etc/cdi/gpufleet-*.json
        eval "$(sed -n 's/^ExecStart=//p' /etc/systemd/system/gpufleet-cdi-refresh.service)" >&2
        cat /etc/cdi/gpufleet-{{ gpufleet_expect.vendor }}.json
        rm /run/modules
      register: refreshed
      changed_when: true

    - name: Check the tallies and the spec
      ansible.builtin.assert:
        quiet: true
        that:
          - 0 < tallies.stdout_lines[0] | int <= 8
          - 0 < tallies.stdout_lines[1] | int <= 3
          - uuids | difference((refreshed.stdout | from_json).devices | map(attribute='name')) == []

- name: Verify that a hung driver fails its host, with the cause
  hosts: hung
  gather_facts: false
  tasks:
    - name: Try to provision
      block:
        - name: Provision
          ansible.builtin.import_role:
            name: gpufleet.core.provision
      rescue:
        - name: Keep the cause
          ansible.builtin.set_fact:
            cause: "{{ ansible_failed_result.problems | map(attribute='code') | list }}"

    - name: Try to accept
      block:
        - name: Accept
          ansible.builtin.import_role:
            name: gpufleet.core.accept
      rescue:
        - name: Keep the findings
          ansible.builtin.set_fact:
            findings: "{{ gpufleet_acceptance.findings | map(attribute='code') | list }}"

    - name: Look for the refresh unit, which is to write the spec after a reboot
      ansible.builtin.raw: test -e /etc/systemd/system/multi-user.target.wants/gpufleet-cdi-refresh.service
      changed_when: false

    - name: Check both failures
      ansible.builtin.assert:
        quiet: true
        that:
          - cause == ['driver_timeout']
          - "'driver_timeout' in findings"

- name: Verify the report and the baselines
  hosts: all
  gather_facts: false
  vars:
    report: "{{ lookup('ansible.builtin.file', gpufleet_report_dir ~ '/fleet.json') | from_json }}"
    entry: "{{ report.hosts | selectattr('name', '==', inventory_hostname) | first }}"
    baselines: "{{ query('ansible.builtin.fileglob', gpufleet_baseline_dir ~ '/' ~ inventory_hostname ~ '*') }}"
  tasks:
    - name: Check each host's entry
      ansible.builtin.assert:
        quiet: true
        that:
          - entry.status == status
          - entry.devices | map(attribute='uuid') | select | list == uuids
          - (entry.count is none) == (status == 'unknown')
          - baselines | length == (1 if status == 'ok' else 0)
