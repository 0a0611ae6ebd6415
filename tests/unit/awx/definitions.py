"""The files below awx/, as data."""

import yaml

from tests.support.paths import CHECKOUT


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!unsafe", yaml.SafeLoader.construct_scalar)


def load(path):
    return yaml.load((CHECKOUT / path).read_text(), Loader=_Loader)


TEMPLATES = {each["playbook"]: each for each in load("awx/job_templates.yml")["gpufleet_awx_job_templates"]}
CREDENTIAL_TYPE = load("awx/credential_type.yml")["gpufleet_awx_credential_type"]
