"""Pins the storage properties whose change would make CloudFormation replace the table or regenerate a secret."""

import pytest


@pytest.mark.parametrize("secret", ["SealingKey", "TokenSecret"])
def test_secret_generation_properties_match_first_release(template, secret):
    properties = template.get_properties(secret)
    assert properties["GenerateSecretString"] == {"PasswordLength": 64, "ExcludePunctuation": True}
    assert set(properties) == {"Description", "GenerateSecretString"}


@pytest.mark.parametrize("name", ["Table", "SealingKey"])
def test_table_and_sealing_key_are_both_retained(template, name):
    resource = template["Resources"][name]
    assert (resource["DeletionPolicy"], resource["UpdateReplacePolicy"]) == ("Retain", "Retain")
    assert resource["Condition"] == "OwnsStorage"


def test_key_schema_matches_first_release(template):
    table = template.get_properties("Table")
    [index] = table["GlobalSecondaryIndexes"]
    assert "TableName" not in table
    assert [key["AttributeName"] for key in table["KeySchema"]] == ["pk", "sk"]
    assert [key["AttributeName"] for key in index["KeySchema"]] == ["ix", "sk"]
    assert (index["IndexName"], index["Projection"]) == ("unfinished", {"ProjectionType": "KEYS_ONLY"})


def test_table_has_ttl_point_in_time_recovery_and_on_demand_billing(template):
    table = template.get_properties("Table")
    assert table["TimeToLiveSpecification"] == {"AttributeName": "ttl", "Enabled": True}
    assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}
    assert table["BillingMode"] == "PAY_PER_REQUEST"
