import re

import pytest

from local import ROOT

# Maps each parameter to its valid and invalid example values.
EXAMPLES = {
    "MailFrom": (
        ["webhooks@example.com", "o'brien+hooks@mail.example.co.jp"],
        ["", "webhooks", "Hooks <a@example.com>", "通知@example.com", "a@example.com,b@example.com"],
    ),
    "OperatorEmail": (["ops@example.com"], ["", "ops@example", " ops@example.com"]),
    "AppUrl": (
        ["https://tasks.example.com", "http://127.0.0.1:3000", "http://localhost"],
        ["", "tasks.example.com", "https://tasks.example.com/", "https://a.example https://b.example", "https://*"],
    ),
    "JwksUrl": (["", "https://id.example.com/.well-known/jwks.json"], ["http://id.example.com/keys", "id.example.com"]),
    "JwtIssuer": (["", "https://id.example.com/", "the tracker"], [" tracker", "tracker "]),
    "PublicApiUrl": (
        ["", "https://hooks.example.com", "https://tasks.example.com/api/hooks", "http://127.0.0.1:4566/_aws/a"],
        ["hooks.example.com", "https://hooks.example.com/", "https://hooks.example.com/?a=b"],
    ),
    "SubnetIds": (
        ["", "subnet-0a1b2c3d", "subnet-0a, subnet-0b"],
        ["sg-0a1b2c3d", "subnet-0a,", "subnet-0a subnet-0b"],
    ),
    "SecurityGroupIds": (["", "sg-0a1b2c3d", "sg-0a,sg-0b"], ["default", ",".join(["sg-0a"] * 6)]),
    "SourceAddresses": (
        ["", "203.0.113.10", "203.0.113.10, 203.0.113.11", "203.0.113.8/30"],
        ["nat.example.com", "203.0.113.256", "203.0.113.10,", "203.0.113.10 203.0.113.11"],
    ),
    "AllowedNetworks": (
        ["", "127.0.0.1/32", "10.1.0.0/16,fd00::/8", "10.0.0.0/8, 192.168.0.0/16"],
        ["10.0.0.1", "10.0.0.0/33", "10.0.0.256/24", "10.0.0.0/8,", "10.0.0.0/810.0.0.0/8", "::1/129", "none"],
    ),
    "RetryDelays": (["1,2,3,4", "30, 300, 1800, 7200"], ["", "30,300,1800", "1,2,3,4,5", "0,1,2,3", "30s,5m,30m,2h"]),
    "RequestTimeout": (["1", "30"], ["0", "31", "1.5"]),
    "EventLogDays": (["0", "30", "999"], ["-1", "007", "1000", ""]),
    "RetentionDays": (["1", "365"], ["0", "1000", "90d"]),
    "MaxQueueDelay": (["1", "99", "899", "900"], ["0", "901"]),
    "RetainedTableName": (["", "taskhook-Table-1A2B3C"], ["arn:aws:dynamodb:us-east-1:123456789012:table/t"]),
    "RetainedSealingKeyArn": (["", "arn:aws:secretsmanager:us-east-1:123456789012:secret:Key-AbCdEf"], ["Key"]),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_allowed_pattern_accepts_only_valid_values(template, name):
    parameter = template["Parameters"][name]
    valid_values, invalid_values = EXAMPLES[name]
    valid_values = [*valid_values, parameter.get("Default", valid_values[0])]
    assert [
        value for value in valid_values + invalid_values if re.fullmatch(parameter["AllowedPattern"], value)
    ] == valid_values
    assert parameter["ConstraintDescription"].startswith("must be ")


def test_released_parameters_keep_their_defaults(template, release):
    defaults = {name: parameter.get("Default") for name, parameter in template["Parameters"].items()}
    assert release["parameters"].items() <= defaults.items()


def test_parameters_added_after_release_have_defaults(template, release):
    required = {name for name, parameter in template["Parameters"].items() if "Default" not in parameter}
    assert required <= set(release["parameters"])


def test_released_outputs_still_exist(template, release):
    assert set(release["outputs"]) <= set(template["Outputs"])


def test_stateful_and_addressable_resources_keep_logical_ids(template, release):
    resource_types = {name: resource["Type"] for name, resource in template["Resources"].items()}
    assert release["resources"].items() <= resource_types.items()


def test_manual_lists_every_parameter_and_output(template):
    manual = (ROOT / "docs/deploying.md").read_text()
    assert [name for name in [*template["Parameters"], *template["Outputs"]] if f"`{name}`" not in manual] == []
