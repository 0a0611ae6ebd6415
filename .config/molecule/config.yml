---
# The checkout is used in place, so nothing is installed first.
prerun: false
driver:
  name: default
provisioner:
  name: ansible
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/playbooks/collections
  playbooks:
    create: ../lab/create.yml
    destroy: ../lab/destroy.yml
