import json

import pytest
from intrinsics import evaluate_intrinsics
from samtranslator.yaml_helper import yaml_parse

from local import ROOT


class Template(dict):
    def get_resources(self, resource_type):
        """Returns the resources of type `AWS::<resource_type>`, by logical id."""
        return {
            name: resource
            for name, resource in self["Resources"].items()
            if resource["Type"] == f"AWS::{resource_type}"
        }

    def get_properties(self, name):
        return self["Resources"][name]["Properties"]

    def get_statements(self, name, **parameters):
        """Returns the statements of the policy or role `name` under `parameters`, excluding the `network` policy."""
        policies = self.get_properties(name).get("Policies", [self.get_properties(name)])
        [policy] = [policy for policy in policies if policy.get("PolicyName") != "network"]
        statements = policy["PolicyDocument"]["Statement"]
        resolved = (self.resolve_value(s, **parameters) if "Fn::If" in s else s for s in statements)
        return [statement for statement in resolved if statement]

    def find_statement(self, role, action):
        [match] = [statement for statement in self.get_statements(role) if action in to_list(statement["Action"])]
        return match

    def get_grants(self, role, **parameters):
        """Returns a mapping from each action that `role` is allowed under `parameters` to its resources."""
        grants = {}
        for statement in self.get_statements(role, **parameters):
            for action in to_list(statement["Action"]):
                grants.setdefault(action, []).extend(to_list(statement["Resource"]))
        return grants

    def get_event_source_mappings(self, function):
        """Returns the event source mappings of `function`, by the logical id of their queue."""
        mappings = [event["Properties"] for event in self.get_properties(function).get("Events", {}).values()]
        standalone = [mapping["Properties"] for mapping in self.get_resources("Lambda::EventSourceMapping").values()]
        mappings += [{"Queue": m["EventSourceArn"], **m} for m in standalone if m["FunctionName"]["Ref"] == function]
        return {mapping["Queue"]["Fn::GetAtt"][0]: mapping for mapping in mappings}

    def resolve_value(self, value, **parameters):
        """Evaluates the intrinsic functions in `value`. `parameters` overrides the template's default values."""
        defaults = {name: parameter.get("Default") for name, parameter in self["Parameters"].items()}
        return evaluate_intrinsics(value, defaults | parameters, self["Conditions"])

    @property
    def environment(self):
        return self["Globals"]["Function"]["Environment"]["Variables"]


@pytest.fixture(scope="session")
def template():
    return Template(yaml_parse((ROOT / "template.yaml").read_text()))


@pytest.fixture(params=["first", "second", "third"])
def release(request):
    """A release's parameters, outputs, resources and IAM grants, which every later template must preserve."""
    return json.loads((ROOT / f"tests/python/template/{request.param}_release.json").read_text())


def to_list(value):
    return value if isinstance(value, list) else [value]
