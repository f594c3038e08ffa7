"""Deploys a bundle to the emulator with the real SAM CLI."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import boto3

from local import emulator_workarounds, ports, prerequisites, processes, progress, tools
from local.emulator import REGION, Emulator

STACK_NAME = "taskhook"
# The bucket that SAM would create denies requests without TLS, which the emulator does not offer.
ARTIFACT_BUCKET = "taskhook-artifacts"
# Tests run in parallel against a stack with these parameters, so MaxConcurrency is raised too.
FAST_RETRIES = {"RetryDelays": "1,2,3,4", "MaxQueueDelay": "2", "RequestTimeout": "2", "MaxConcurrency": "10"}
ORDERED = {"OrderedEvents": "true"}


@dataclass(frozen=True)
class Stack:
    """The contents of stack.json, which the tests and the CLI read."""

    stack_name: str
    api_url: str
    app_url: str
    aws_endpoint: str
    region: str
    events_queue_url: str
    events_dead_letter_url: str
    ordered_events_queue_url: str | None
    ordered_events_dead_letter_url: str | None
    deliveries_queue_url: str
    deliveries_dead_letter_url: str
    slow_deliveries_queue_url: str
    slow_deliveries_dead_letter_url: str
    notices_queue_url: str
    table_name: str
    token_secret: str
    mail_from: str
    operator_email: str
    emulator_pid: int

    def publish_events(self, *bodies: str) -> None:
        """Sends each of `bodies` to the events queue."""
        sqs = boto3.client("sqs", endpoint_url=self.aws_endpoint, region_name=self.region)
        for body in bodies:
            sqs.send_message(QueueUrl=self.events_queue_url, MessageBody=body)


def build_local_parameters() -> dict[str, str]:
    return {
        "MailFrom": "webhooks@example.com",
        "OperatorEmail": "operator@example.com",
        "AppUrl": f"http://{ports.HOST}:{ports.find_free_port()}",
        "AllowedNetworks": f"{ports.HOST}/32",
        "Architecture": prerequisites.HOST_ARCHITECTURE,
    }


def deploy_stack(emulator: Emulator, bundle_directory: Path, parameters: Mapping[str, str]) -> Stack:
    """Creates or updates the stack from `bundle_directory` with the template `parameters`, and describes it."""
    # Verify the sender's domain, as docs/deploying.md instructs. The emulator does not check DNS records.
    emulator.create_client("ses").verify_domain_dkim(Domain=parameters["MailFrom"].partition("@")[2])
    emulator.create_client("s3").create_bucket(Bucket=ARTIFACT_BUCKET)
    overrides = [f"{name}={value}" for name, value in parameters.items()]
    with progress.report_step("Deploying template.yaml with `sam deploy`"):
        _run_sam(emulator, bundle_directory, "deploy", "--no-confirm-changeset", "--parameter-overrides", *overrides)
        stack_outputs = get_outputs(emulator)
        emulator_workarounds.apply_workarounds(emulator, stack_outputs)
    return _describe_stack(emulator, stack_outputs, parameters)


def delete_stack(emulator: Emulator, bundle_directory: Path) -> None:
    with progress.report_step("Deleting the stack with `sam delete`"):
        _run_sam(emulator, bundle_directory, "delete", "--no-prompts")


def get_outputs(emulator: Emulator) -> dict[str, str]:
    [stack] = emulator.create_client("cloudformation").describe_stacks(StackName=STACK_NAME)["Stacks"]
    return {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}


def _run_sam(emulator: Emulator, bundle_directory: Path, action: str, *arguments: str) -> None:
    # Bypass samconfig.toml's default environment, where `sam deploy --guided` saves a real AWS profile and region.
    options = ["--config-env", "local", "--stack-name", STACK_NAME, "--region", REGION]
    if action == "deploy":
        options += ["--s3-bucket", ARTIFACT_BUCKET, "--capabilities", "CAPABILITY_IAM"]
    processes.run_command(
        [tools.SAM.bin_directory / "sam", action, *options, *arguments],
        env=os.environ | {"SAM_CLI_POLL_DELAY": "0.5"},
        log=emulator.log.with_name("sam.log"),
        cwd=bundle_directory,
    )


def _describe_stack(emulator: Emulator, stack_outputs: Mapping[str, str], parameters: Mapping[str, str]) -> Stack:
    secret = emulator.create_client("secretsmanager").get_secret_value(SecretId=stack_outputs["TokenSecretArn"])
    return Stack(
        stack_name=STACK_NAME,
        api_url=emulator_workarounds.get_reachable_api_url(emulator, stack_outputs["ApiUrl"]),
        app_url=parameters["AppUrl"],
        aws_endpoint=emulator.endpoint,
        region=REGION,
        events_queue_url=stack_outputs["EventsQueueUrl"],
        events_dead_letter_url=stack_outputs["EventsDeadLetterUrl"],
        ordered_events_queue_url=stack_outputs.get("OrderedEventsQueueUrl"),
        ordered_events_dead_letter_url=stack_outputs.get("OrderedEventsDeadLetterUrl"),
        deliveries_queue_url=stack_outputs["DeliveriesQueueUrl"],
        deliveries_dead_letter_url=stack_outputs["DeliveriesDeadLetterUrl"],
        slow_deliveries_queue_url=stack_outputs["SlowDeliveriesQueueUrl"],
        slow_deliveries_dead_letter_url=stack_outputs["SlowDeliveriesDeadLetterUrl"],
        notices_queue_url=stack_outputs["NoticesQueueUrl"],
        table_name=stack_outputs["TableName"],
        token_secret=secret["SecretString"],
        mail_from=parameters["MailFrom"],
        operator_email=parameters["OperatorEmail"],
        emulator_pid=emulator.process.pid,
    )
