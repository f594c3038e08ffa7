"""The startup banner, with example commands for a running local stack."""

import shlex
from pathlib import Path

from local import ROOT, bundle, state
from local.tracker import Project


def print_banner(api_url: str, stack_file: Path, log: Path, project: Project | None) -> None:
    taskhook = _format_path(bundle.PROGRAM_DIRECTORY / "taskhook")
    curl_command = f'curl -H "Authorization: Bearer $({taskhook} token)" {api_url}/webhooks'
    webhook_json = '{"url": "http://127.0.0.1:9000/", "secret": "my-secret-token", "events": ["*"]}'
    lines = ["", "Taskhook is up. Ctrl-C stops it.", ""]
    if project:
        lines += ["The demo project's settings page:", f"  {project.build_settings_link()}", ""]
    lines += ["To try next, in another terminal:"]
    if stack_file.parent not in (state.DEV_DIRECTORY, state.SERVE_DIRECTORY):
        lines += [f"  export TASKHOOK_STACK={shlex.quote(str(stack_file))}"]
    lines += [
        f"  {curl_command} -d '{webhook_json}'",
        f"  {taskhook} listen --secret my-secret-token --count 1 &",
        f"  {taskhook} send events/examples/task.created.json",
        f"  {taskhook} doctor",
        "",
        f"Addresses are in {_format_path(stack_file)}, and the log in {_format_path(log)}.",
    ]
    print(*lines, sep="\n", flush=True)


def _format_path(path: Path) -> str:
    """Returns `path` quoted for a shell, and relative to the project root if it is inside it."""
    return shlex.quote(str(path.relative_to(ROOT) if path.is_relative_to(ROOT) else path))
