"""The demo project, with three webhooks: one succeeds, one fails each first attempt, and one always fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from local import LocalStackError, processes, progress, receiver
from local.receiver import Receiver, Request, Response
from local.tracker import Project, Stack

# The ids that events/examples/ and `taskhook token` use.
TENANT_ID = "0b9f4c52-8d17-4e3a-b6a0-2f5c7e91d384"
PROJECT_ID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
SECRET = "my-secret-token"

_HEALTHY_DESCRIPTION = "Team dashboard"
_FLAKY_DESCRIPTION = "Release bot (fails each first attempt)"
_UNAVAILABLE_DESCRIPTION = "Reporting (always down)"
_ADDITIONAL_EVENTS = ("task.updated", "comment.created", "github.pr_linked", "github.pr_merged", "sprint.completed")


@contextmanager
def start_demo(stack: Stack, log_path: Path) -> Iterator[Project]:
    """Populates the demo project on `stack`, prints its first delivery and yields the project.

    The receiver runs until the context exits. If the setup fails, the error includes the tail of `log_path`.
    """
    project = Project(stack, TENANT_ID, PROJECT_ID)
    with receiver.start_receiver(_handle_request) as receivers:
        try:
            _populate_project(project, receivers)
        except LocalStackError as error:
            raise LocalStackError(f"{error}\n{processes.format_log_tail(log_path)}") from error
        yield project


def _populate_project(project: Project, receivers: Receiver) -> None:
    # The server persists data between runs. Delete the previous run's webhooks, whose receiver no longer exists.
    for webhook in project.call_api("GET", "/webhooks")["items"]:
        if webhook["description"] in (_HEALTHY_DESCRIPTION, _FLAKY_DESCRIPTION, _UNAVAILABLE_DESCRIPTION):
            project.call_api("DELETE", f"/webhooks/{webhook['id']}")
    with progress.report_step("Creating a webhook and sending task.created"):
        _create_webhook(project, f"{receivers.url}/healthy", _HEALTHY_DESCRIPTION, ["*"])
        project.publish_example("task.created")
        delivery = progress.wait_until("the demo's delivery", lambda: receivers.find_first_request("/healthy"))
    _verify_and_print_delivery(delivery)
    with progress.report_step("Adding retries and failures to the demo project"):
        _create_failing_webhooks(project, receivers)


def _handle_request(request: Request) -> Response:
    if request.path == "/down":
        return Response(HTTPStatus.SERVICE_UNAVAILABLE)
    if request.path == "/flaky" and request.attempt == 1:
        return Response(HTTPStatus.BAD_GATEWAY)
    return Response(HTTPStatus.OK)


def _create_webhook(project: Project, url: str, description: str, events: list[str]) -> str:
    fields = {"url": url, "description": description, "events": events, "secret": SECRET}
    return str(project.call_api("POST", "/webhooks", fields)["id"])


def _create_failing_webhooks(project: Project, receivers: Receiver) -> None:
    # Set an owner, so that the deactivation email is not sent to the operator.
    project.set_owner("demo-owner@example.com")
    _create_webhook(project, f"{receivers.url}/flaky", _FLAKY_DESCRIPTION, ["github.*"])
    webhook_id = _create_webhook(
        project, f"{receivers.url}/down", _UNAVAILABLE_DESCRIPTION, ["sprint.*", "task.updated"]
    )
    for name in _ADDITIONAL_EVENTS:
        project.publish_example(name)
    # A test delivery is never retried, so the history shows a failed delivery immediately.
    project.call_api("POST", f"/webhooks/{webhook_id}/test")
    progress.wait_until(
        "the demo's failed delivery", lambda: any(d["status"] == "failed" for d in project.list_deliveries(webhook_id))
    )


def _verify_and_print_delivery(delivery: Request) -> None:
    if not delivery.is_signed_with(SECRET):
        raise LocalStackError("the demo's delivery has an invalid signature")
    headers = [f"{name}: {value}" for name, value in delivery.headers.items()]
    check_result = f"Verified: both signatures match the secret {SECRET!r}."
    lines = [f"POST {delivery.path}", *headers, "", delivery.body.decode(), "", check_result]
    print("", *(f"    {line}".rstrip() for line in lines), "", sep="\n", flush=True)
