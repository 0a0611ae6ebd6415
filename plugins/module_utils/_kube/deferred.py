"""Imports the `kubernetes` package, leaving what we do not use of it to be loaded on first use.

A plain import is a third of a task's time, most of it for API models and OAuth. A module that is put off runs its own
code as soon as a name is asked of it, so a release that needs more of them is only slower. importlib's LazyLoader
does not serve: importing a submodule wakes its package.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_PUT_OFF = {
    *(f"kubernetes.{part}" for part in ("client", "dynamic", "informer", "leaderelection", "stream", "utils", "watch")),
    *("oauthlib.oauth2", "requests_oauthlib", "google.auth", "google.auth.transport.requests"),
}
# The kubeconfig loader imports these classes by name, and calls them only to refresh an OpenID Connect token.
_CALLED_LATER = {"kubernetes.client": ["ApiClient"], "requests_oauthlib": ["OAuth2Session"]}


def import_kubernetes() -> Any:
    """The package, with `config` and `client.Configuration` ready."""
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    try:
        import kubernetes
    finally:
        sys.meta_path.remove(finder)
    return kubernetes


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _PUT_OFF else None
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]  # importlib.abc is slow to import
        return spec


class _Loader:
    def __init__(self, real: Any) -> None:
        self._real = real
        self._stand_ins: dict[str, Any] = {}

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__spec__.loader = module.__loader__ = self._real
        promises = {name: self._promise(module, name) for name in _CALLED_LATER.get(module.__name__, ())}
        self._stand_ins = {**promises, "__getattr__": lambda name: self._loaded(module, name)}
        vars(module).update(self._stand_ins)
        if module.__name__ == "kubernetes.client":
            module.Configuration = import_module("kubernetes.client.configuration").Configuration

    def _promise(self, module: ModuleType, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            return self._loaded(module, name)(*arguments, **keywords)

        return call

    def _loaded(self, module: ModuleType, name: str) -> Any:
        stand_ins, self._stand_ins = self._stand_ins, {}
        for each in stand_ins:
            delattr(module, each)
        if stand_ins:
            self._real.exec_module(module)
        return getattr(module, name)
