"""An Ansible callback that prints how long each task took, from its start on the controller to its result."""

import json
import time

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "task_times"

    def v2_playbook_on_task_start(self, task, is_conditional):
        self._name, self._start = task.get_name(), time.perf_counter()

    def v2_runner_on_ok(self, result):
        row = {"name": self._name, "seconds": time.perf_counter() - self._start, "changed": result.is_changed()}
        self._display.display(json.dumps(row))

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._display.display(f"{self._name} failed: {result._result}", stderr=True)
