"""Keeps tests away from any cluster or proxy that the developer's own environment names."""

import os


def forget_clusters(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("K8S_AUTH_", "KUBERNETES_", "GPUFLEET_REGISTRY")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
