# Copyright (c) 2026, the gpufleet.core maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The path of a kubeconfig on the machine on which the module runs, or its content as a dictionary.
      - If not given, E(K8S_AUTH_KUBECONFIG) is used.
    type: raw
  context:
    description: The kubeconfig's context to use. If not given, E(K8S_AUTH_CONTEXT) is used, and then the current context.
    type: str
  host:
    description: The URL of the Kubernetes API. If not given, E(K8S_AUTH_HOST) is used.
    type: str
  api_key:
    description: A bearer token for the Kubernetes API. If not given, E(K8S_AUTH_API_KEY) is used.
    type: str
  username:
    description: The user for HTTP basic authentication to the Kubernetes API. If not given, E(K8S_AUTH_USERNAME) is used.
    type: str
  password:
    description: The password of O(username). If not given, E(K8S_AUTH_PASSWORD) is used.
    type: str
  validate_certs:
    description:
      - Whether to verify the certificate of the Kubernetes API. It is verified unless this or the kubeconfig says otherwise.
      - If not given, E(K8S_AUTH_VALIDATE_CERTS) or E(K8S_AUTH_VERIFY_SSL) is used.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description:
      - The file of the authority that signed the certificate of the Kubernetes API.
      - If not given, E(K8S_AUTH_CA_CERT) or E(K8S_AUTH_SSL_CA_CERT) is used.
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description:
      - The file of a client certificate for the Kubernetes API.
      - If not given, E(K8S_AUTH_CLIENT_CERT) or E(K8S_AUTH_CERT_FILE) is used.
    type: path
    aliases: [cert_file]
  client_key:
    description: The file of the key of O(client_cert). If not given, E(K8S_AUTH_CLIENT_KEY) or E(K8S_AUTH_KEY_FILE) is used.
    type: path
    aliases: [key_file]
  proxy:
    description: The URL of an HTTP proxy through which to reach the Kubernetes API. If not given, E(K8S_AUTH_PROXY) is used.
    type: str
  no_proxy:
    description: Hosts, domains and networks to reach without O(proxy), separated by commas. If not given, E(K8S_AUTH_NO_PROXY) is used.
    type: str
  proxy_headers:
    description: Headers for O(proxy). Each can also come from a variable such as E(K8S_AUTH_PROXY_HEADERS_PROXY_BASIC_AUTH).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the C(Proxy-Authorization) header.
        type: str
      basic_auth:
        description: C(user:password) for the C(Authorization) header that the proxy receives.
        type: str
      user_agent:
        description: The C(User-Agent) header that the proxy receives.
        type: str
  persist_config:
    description: Whether to write a refreshed token back to the kubeconfig. If not given, E(K8S_AUTH_PERSIST_CONFIG) is used, and then V(false).
    type: bool
  impersonate_user:
    description: The Kubernetes user to act as. If not given, E(K8S_AUTH_IMPERSONATE_USER) is used.
    type: str
  impersonate_groups:
    description: The Kubernetes groups to act as. If not given, E(K8S_AUTH_IMPERSONATE_GROUPS) is used, with commas between the groups.
    type: list
    elements: str
requirements:
  - kubernetes >= 24.2.0, to reach a cluster
notes:
  - The cluster is the first of these that is there. O(host) with a token, password or certificate; O(kubeconfig) or O(context);
    the cluster in which the module runs as a Pod; E(KUBECONFIG) or C(~/.kube/config).
  - AWX sets the C(K8S_AUTH_*) variables only in the execution environment, so run tasks that rely on them on C(localhost).
"""
