"""The job templates and the credential type agree with the roles and the module."""

import pytest

from ansible_collections.gpufleet.core.plugins.module_utils._workload.options import WORKLOAD_OPTIONS
from tests.support.paths import CHECKOUT
from tests.unit.awx.definitions import CREDENTIAL_TYPE, TEMPLATES, load


def role_options(role):
    options = load(f"roles/{role}/meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    return {**role_options("accept"), **options} if role == "maintain" else options


def test_each_playbook_has_a_template():
    assert set(TEMPLATES) == {path.stem for path in (CHECKOUT / "playbooks").glob("*.yml")}


@pytest.mark.parametrize("playbook", TEMPLATES)
def test_a_survey_asks_only_for_variables_that_the_role_takes_as_text(playbook):
    hosts, *questions = (question["variable"] for question in TEMPLATES[playbook]["survey"])
    options = role_options(playbook)

    assert hosts in load(f"playbooks/{playbook}.yml")[0]["hosts"]
    assert len(set(questions)) == len(questions) > 0
    assert [name for name in questions if options.get(name, {}).get("type") not in ("str", "raw")] == []


@pytest.mark.parametrize("playbook", TEMPLATES)
def test_questions_have_the_fields_that_awx_demands_and_no_default(playbook):
    for question in TEMPLATES[playbook]["survey"]:
        assert [type(question[key]) for key in ("question_name", "variable", "required")] == [str, str, bool]
        assert question["type"] in ("text", "textarea", "multiplechoice")
        assert {type(choice) for choice in question.get("choices", ())} == (
            {str} if question["type"] == "multiplechoice" else set()
        )
        assert "default" not in question


def test_the_credential_sets_the_modules_variables_and_hides_the_password():
    fields = {field["id"]: field for field in CREDENTIAL_TYPE["inputs"]["fields"]}
    options = {"registry": "registry", "username": "registry_username", "password": "registry_password"}

    assert CREDENTIAL_TYPE["injectors"] == {
        "env": {WORKLOAD_OPTIONS[option]["fallback"][1][0]: f"{{{{ {field} }}}}" for field, option in options.items()}
    }
    assert set(CREDENTIAL_TYPE["inputs"]["required"]) == set(fields) == set(options)
    assert [name for name, field in fields.items() if field.get("secret")] == ["password"]
