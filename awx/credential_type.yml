---
gpufleet_awx_credential_type:
  name: gpufleet registry
  description: A login with which hosts pull workloads' images
  inputs:
    fields:
      - id: registry
        label: Registry
        type: string
        help_text: HOST or HOST:PORT. The password is sent to no other registry.
      - id: username
        label: Username
        type: string
      - id: password
        label: Password or token
        type: string
        secret: true
    required: [registry, username, password]
  injectors:
    env:
      GPUFLEET_REGISTRY: !unsafe "{{ registry }}"
      GPUFLEET_REGISTRY_USERNAME: !unsafe "{{ username }}"
      GPUFLEET_REGISTRY_PASSWORD: !unsafe "{{ password }}"
