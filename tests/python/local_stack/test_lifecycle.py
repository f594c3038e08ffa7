"""Runs the procedures of docs/deploying.md with the real SAM CLI: deploy, update, delete and reattach."""

import os
import zipfile
from http import HTTPStatus
from unittest import mock

import pytest

from local import bundle, deployment, emulator, ports, receiver
from local.progress import wait_until
from local.receiver import Response
from local.tracker import Project

SECRET = "rehearsal-secret"
# Longer than a stack update. A retry with this delay uses SQS, and one with a longer delay uses Scheduler.
RETRY_DELAY_SECONDS = 60
PATHS = ("/through-sqs", "/through-scheduler")


@pytest.fixture
def aws(tmp_path):
    with mock.patch.dict(os.environ), emulator.start_emulator(tmp_path, ports.find_free_port()) as aws_emulator:
        yield aws_emulator


@pytest.fixture
def receivers():
    def fail_first_attempt(request):
        if request.attempt > 1:
            return Response(HTTPStatus.OK)
        retry_after = RETRY_DELAY_SECONDS + 2 if "scheduler" in request.path else None
        return Response(HTTPStatus.SERVICE_UNAVAILABLE, retry_after=retry_after)

    with receiver.start_receiver(fail_first_attempt) as webhook_receiver:
        yield webhook_receiver


def test_update_preserves_pending_retries_and_reattach_preserves_webhooks(aws, receivers, tmp_path):
    bundle_directory = bundle.write_development_bundle(tmp_path / "bundle")
    parameters = deployment.build_local_parameters() | {
        "RetryDelays": f"{RETRY_DELAY_SECONDS},1,1,1",
        "MaxQueueDelay": str(RETRY_DELAY_SECONDS),
    }
    stack = deployment.deploy_stack(aws, bundle_directory, parameters)
    project = Project(stack)
    webhook_ids = [create_webhook(project, receivers.url + path) for path in PATHS]
    project.publish_example("task.created")
    wait_until("one retry in SQS and one in Scheduler", lambda: count_pending_retries(aws, stack) == (1, 1))

    original_configuration = get_dispatcher_configuration(aws)
    change_zip_checksum(bundle_directory / "functions/dispatcher.zip")
    assert deployment.deploy_stack(aws, bundle_directory, parameters | {"RequestTimeout": "5"}) == stack
    assert get_dispatcher_configuration(aws)["CodeSha256"] != original_configuration["CodeSha256"]
    assert get_dispatcher_configuration(aws)["Environment"]["Variables"]["REQUEST_TIMEOUT"] == "5"
    assert count_pending_retries(aws, stack) == (1, 1)
    wait_until(
        "both retries",
        lambda: list_delivery_statuses(project, webhook_ids) == ["succeeded"] * 2,
        timeout_seconds=2 * RETRY_DELAY_SECONDS,
    )

    outputs = deployment.get_outputs(aws)
    deployment.delete_stack(aws, bundle_directory)
    assert aws.create_client("lambda").list_functions()["Functions"] == []
    assert aws.create_client("sqs").list_queues().get("QueueUrls", []) == []

    retained = {"RetainedTableName": outputs["TableName"], "RetainedSealingKeyArn": outputs["SealingKeyArn"]}
    project = Project(
        deployment.deploy_stack(aws, bundle_directory, parameters | retained), project.tenant_id, project.id
    )
    assert list_delivery_statuses(project, webhook_ids) == ["succeeded"] * 2
    project.publish_example("task.updated")
    wait_until("a delivery to each retained webhook", lambda: len(receivers.requests) == 6)
    assert all(request.is_signed_with(SECRET) for request in receivers.requests)


def create_webhook(project, url):
    return project.call_api("POST", "/webhooks", {"url": url, "secret": SECRET, "events": ["*"]})["id"]


def list_delivery_statuses(project, webhook_ids):
    return [delivery["status"] for webhook_id in webhook_ids for delivery in project.list_deliveries(webhook_id)]


def get_dispatcher_configuration(aws):
    name = deployment.get_outputs(aws)["DispatcherFunctionName"]
    return aws.create_client("lambda").get_function_configuration(FunctionName=name)


def count_pending_retries(aws, stack):
    """Returns the number of delayed messages in the deliveries queue of `stack`, and the number of schedules."""
    attribute_name = "ApproximateNumberOfMessagesDelayed"
    queue = aws.create_client("sqs").get_queue_attributes(
        QueueUrl=stack.deliveries_queue_url, AttributeNames=[attribute_name]
    )
    return int(queue["Attributes"][attribute_name]), len(aws.create_client("scheduler").list_schedules()["Schedules"])


def change_zip_checksum(path):
    """Appends an entry to the zip file at `path`, so that SAM deploys it as new code."""
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("release", "next")
