"""Checks least privilege, and the permissions whose absence AWS reports only at run time or not at all."""

import pytest
from intrinsics import build_arn, build_get_att, build_ref

LOG_ACTIONS = {"logs:CreateLogStream", "logs:PutLogEvents"}
POLL_ACTIONS = {"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}
READ_ACTIONS = {"dynamodb:BatchGetItem", "dynamodb:Query"}
# TransactWriteItems has no IAM action. Each operation in a transaction is authorized separately.
WRITE_ACTIONS = {"dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:BatchWriteItem"}
INSERT_ACTION = "dynamodb:PartiQLInsert"  # authorizes an INSERT in BatchExecuteStatement
COMMON_ACTIONS = {*READ_ACTIONS, *WRITE_ACTIONS, *LOG_ACTIONS, "sqs:SendMessage"}
# Granted to releases 2 and 3, whose code never calls it.
UNUSED_GRANT = ("DispatcherRole", "dynamodb:UpdateItem")
EXPECTED_ACTIONS = {
    "ApiRole": {*COMMON_ACTIONS, "secretsmanager:GetSecretValue"},
    "IngestRole": {*COMMON_ACTIONS, *POLL_ACTIONS, INSERT_ACTION},
    "DispatcherRole": {
        *COMMON_ACTIONS,
        *POLL_ACTIONS,
        INSERT_ACTION,
        "secretsmanager:GetSecretValue",
        "scheduler:CreateSchedule",
        "iam:PassRole",
        "ses:SendEmail",
    },
    "SchedulerRole": {"sqs:SendMessage"},
}


@pytest.mark.parametrize("role", EXPECTED_ACTIONS)
def test_role_has_only_expected_actions_and_no_wildcard_resource(template, role):
    grants = template.get_grants(role)
    assert set(grants) == EXPECTED_ACTIONS[role]
    assert not any("*" in resources for resources in grants.values())
    assert "ManagedPolicyArns" not in template.get_properties(role)


def test_roles_keep_permissions_of_earlier_releases(template, release):
    for role, released in release["grants"].items():
        grants = template.get_grants(role)
        for action, resources in released.items():
            if (role, action) == UNUSED_GRANT:
                continue
            assert set(resources) <= set(map(get_resource_name, grants.get(action, []))), (
                f"{role} no longer allows {action} on all of {resources}"
            )


def test_each_function_has_dedicated_role(template):
    for name, function in template.get_resources("Serverless::Function").items():
        assert function["Properties"]["Role"] == build_arn(name.replace("Function", "Role"))


def test_dispatcher_may_poll_and_send_to_both_delivery_queues(template):
    grants = template.get_grants("DispatcherRole")
    for action in POLL_ACTIONS:
        assert grants[action] == [build_arn("DeliveriesQueue"), build_arn("SlowDeliveriesQueue")]
    assert grants["sqs:SendMessage"] == [
        build_arn("DeliveriesQueue"),
        build_arn("SlowDeliveriesQueue"),
        build_arn("NoticesQueue"),
    ]
    assert template.environment["SLOW_QUEUE_URL"] == build_ref("SlowDeliveriesQueue")


def test_api_and_ingest_may_send_jobs_only_to_deliveries_queue(template):
    assert template.get_grants("ApiRole")["sqs:SendMessage"] == [build_arn("DeliveriesQueue")]
    assert template.get_grants("IngestRole")["sqs:SendMessage"] == [
        build_arn("DeliveriesQueue"),
        build_arn("EventsDeadLetters"),
    ]


def test_dispatcher_cannot_read_token_secret(template):
    readable_secrets = template.get_grants("DispatcherRole")["secretsmanager:GetSecretValue"]
    assert readable_secrets == [template.environment["SEALING_KEY_ID"]]


def test_schedule_group_matches_scheduler_role_trust_policy(template):
    assert template.environment["SCHEDULE_GROUP"] == build_ref("ScheduleGroup")
    [allowed] = template.get_grants("DispatcherRole")["scheduler:CreateSchedule"]
    assert allowed["Fn::Sub"].endswith(":schedule/${ScheduleGroup}/*")

    [trust] = template.get_properties("SchedulerRole")["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "scheduler.amazonaws.com"}
    assert trust["Condition"] == {
        "StringEquals": {"aws:SourceAccount": build_ref("AWS::AccountId"), "aws:SourceArn": build_arn("ScheduleGroup")}
    }


def test_dispatcher_may_pass_scheduler_role_to_scheduler(template):
    statement = template.find_statement("DispatcherRole", "iam:PassRole")
    assert statement["Resource"] == template.environment["SCHEDULER_ROLE_ARN"] == build_arn("SchedulerRole")
    assert statement["Condition"] == {"StringEquals": {"iam:PassedToService": "scheduler.amazonaws.com"}}


def test_scheduler_role_may_send_to_target_and_dead_letter_queues(template):
    target_arns = [template.environment[name] for name in ("DELIVERIES_QUEUE_ARN", "SCHEDULER_DEAD_LETTER_ARN")]
    assert target_arns == [build_arn("DeliveriesQueue"), build_arn("SchedulerDeadLetters")]
    assert template.get_grants("SchedulerRole")["sqs:SendMessage"] == target_arns


def test_send_email_allows_any_identity_but_only_configured_sender(template):
    statement = template.find_statement("DispatcherRole", "ses:SendEmail")
    resource_patterns = [resource["Fn::Sub"].rpartition(":")[2] for resource in statement["Resource"]]
    assert resource_patterns == ["identity/*", "configuration-set/*"]
    assert statement["Condition"] == {"StringEquals": {"ses:FromAddress": template.environment["MAIL_FROM"]}}


def test_publisher_may_only_send_events_read_token_secret_and_consume_notices(template):
    statements = template.get_statements("CorePolicy")
    assert [(statement["Action"], statement["Resource"]) for statement in statements] == [
        ("sqs:SendMessage", build_arn("EventsQueue")),
        ("secretsmanager:GetSecretValue", build_get_att("TokenSecret", "Id")),
        (
            ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:GetQueueAttributes"],
            build_arn("NoticesQueue"),
        ),
    ]


def get_resource_name(resource):
    """Returns the name of `resource` as used in *_release.json: its logical id, or the suffix of its ARN."""
    match resource:
        case {"Fn::GetAtt": [name, _]}:
            return name
        case {"Fn::If": [_, if_true, _]}:
            return get_resource_name(if_true)
        case {"Fn::Sub": str(pattern) | [pattern, _]}:
            return pattern.rpartition("}:")[2]
    return resource
