"""Workarounds for the emulator's differences from AWS. Applying them after deployment keeps the template unchanged."""

import json
from collections.abc import Mapping
from urllib.parse import urlsplit

from local.bundle import FUNCTIONS
from local.emulator import Emulator


def apply_workarounds(emulator: Emulator, outputs: Mapping[str, str]) -> None:
    """Applies every workaround to the deployed stack whose CloudFormation outputs are `outputs`."""
    _enable_ttl(emulator, outputs["TableName"])
    _convert_concurrency_to_integer(emulator)
    _delete_duplicate_ses_identities(emulator)
    for name in FUNCTIONS:
        function_name = outputs[f"{name.title()}FunctionName"]
        _rewrite_role_policy(emulator, name, function_name)
        _rewrite_public_api_url(emulator, function_name, outputs["ApiUrl"])


def get_reachable_api_url(emulator: Emulator, api_url: str) -> str:
    """Returns the emulator's path-based URL for `api_url`, whose host name does not resolve in DNS."""
    api_id = urlsplit(api_url).netloc.split(".")[0]
    return f"{emulator.endpoint}/_aws/execute-api/{api_id}"


def _rewrite_public_api_url(emulator: Emulator, function_name: str, api_url: str) -> None:
    """Makes the function's PUBLIC_API_URL reachable if it equals `api_url`. A custom PublicApiUrl is left unchanged."""
    lambda_client = emulator.create_client("lambda")
    variables = lambda_client.get_function_configuration(FunctionName=function_name)["Environment"]["Variables"]
    if variables["PUBLIC_API_URL"] == api_url:
        variables["PUBLIC_API_URL"] = get_reachable_api_url(emulator, api_url)
        lambda_client.update_function_configuration(FunctionName=function_name, Environment={"Variables": variables})


def _enable_ttl(emulator: Emulator, table: str) -> None:
    """Enables TTL on `table`, because the emulator's CloudFormation ignores TimeToLiveSpecification."""
    dynamodb = emulator.create_client("dynamodb")
    if dynamodb.describe_time_to_live(TableName=table)["TimeToLiveDescription"]["TimeToLiveStatus"] != "ENABLED":
        dynamodb.update_time_to_live(TableName=table, TimeToLiveSpecification={"AttributeName": "ttl", "Enabled": True})


def _convert_concurrency_to_integer(emulator: Emulator) -> None:
    """Sets the MaximumConcurrency of each event source mapping as an integer.

    The emulator's CloudFormation passes a Number parameter as a string, which makes its SQS poller fail.
    """
    lambda_client = emulator.create_client("lambda")
    for mapping in lambda_client.list_event_source_mappings()["EventSourceMappings"]:
        limit = int(mapping["ScalingConfig"]["MaximumConcurrency"])
        lambda_client.update_event_source_mapping(UUID=mapping["UUID"], ScalingConfig={"MaximumConcurrency": limit})


def _delete_duplicate_ses_identities(emulator: Emulator) -> None:
    """Deletes the SES v2 copy of each sender identity.

    The emulator stores an identity once per SES API version, so deleting it through one would not block sending.
    """
    ses_v2 = emulator.create_client("sesv2")
    for identity in ses_v2.list_email_identities()["EmailIdentities"]:
        ses_v2.delete_email_identity(EmailIdentity=identity["IdentityName"])


def _rewrite_role_policy(emulator: Emulator, policy_name: str, function_name: str) -> None:
    """Rewrites the inline policy `policy_name` of the function's role for the emulator's IAM implementation."""
    configuration = emulator.create_client("lambda").get_function_configuration(FunctionName=function_name)
    group = configuration["Environment"]["Variables"]["SCHEDULE_GROUP"]
    key = {"RoleName": configuration["Role"].rpartition("/")[2], "PolicyName": policy_name}
    iam = emulator.create_client("iam")
    policy = iam.get_role_policy(**key)["PolicyDocument"]
    for statement in list(policy["Statement"]):
        actions = [statement["Action"]] if isinstance(statement["Action"], str) else statement["Action"]
        if "sqs:SendMessage" in actions:  # on AWS, this action also authorizes SendMessageBatch
            statement["Action"] = sorted({*actions, "sqs:SendMessageBatch"})
        if "dynamodb:PartiQLInsert" in actions:  # the emulator authorizes by operation name, without a table ARN
            policy["Statement"].append({"Effect": "Allow", "Action": "dynamodb:BatchExecuteStatement", "Resource": "*"})
        if "scheduler:CreateSchedule" in actions:  # the emulator assumes the default schedule group
            statement["Resource"] = statement["Resource"].replace(f"/{group}/", "/default/")
        if "ses:SendEmail" in actions:  # the emulator evaluates neither ses:FromAddress nor the identity ARN
            statement["Resource"] = "*"
            statement.pop("Condition", None)
    iam.put_role_policy(**key, PolicyDocument=json.dumps(policy))
