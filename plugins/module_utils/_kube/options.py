"""The connection options, spelled as in kubernetes.core. Imported whatever the engine, so keep this file light."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

# K8S_AUTH_* variables are read on connecting, not as fallbacks, so that they never look like options of a Docker task.
CONNECTION_OPTIONS: dict[str, dict[str, Any]] = {
    "kubeconfig": {"type": "raw", "no_log": True},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "proxy_headers": {
        "type": "dict",
        "options": {
            "proxy_basic_auth": {"type": "str", "no_log": True},
            "basic_auth": {"type": "str", "no_log": True},
            "user_agent": {"type": "str"},
        },
    },
    "persist_config": {"type": "bool"},
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
}

_CREDENTIAL_KEYS = {"token", "password", "client-key-data", "auth-provider", "env"}


def harmless_values(argument_spec: Mapping[str, Any], params: Mapping[str, Any]) -> set[str]:
    """What `kubeconfig` holds that is no secret, to be taken out of a module's `no_log_values`.

    The option is `no_log` to keep inline credentials out of the system log. Ansible then masks each of its words,
    `v1` and `default` among them, wherever they occur in a result.
    """
    kubeconfig = params.get("kubeconfig")
    others = {name: spec for name, spec in argument_spec.items() if name != "kubeconfig"}
    return set(_texts(kubeconfig)) - set(_credentials(kubeconfig)) - set(_secrets(others, params))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _credentials(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item) if key in _CREDENTIAL_KEYS else _credentials(item)
    elif isinstance(value, list):
        for item in value:
            yield from _credentials(item)
    elif isinstance(value, str) and ("\n" in value or value.startswith("{")):
        yield value  # a whole file's text


def _secrets(argument_spec: Mapping[str, Any], params: Mapping[str, Any]) -> Iterator[str]:
    for name, spec in argument_spec.items():
        if spec.get("no_log"):
            yield from _texts(params.get(name))
        elif isinstance(params.get(name), dict):
            yield from _secrets(spec.get("options", {}), params[name])
