"""The CLI entry point. It imports only the standard library until the tool environments are installed."""

import argparse
import re
import sys
from pathlib import Path

from local import LocalStackError, postgres, prerequisites, shutdown, state, system_packages, tools


def main() -> int:
    options = _build_parser().parse_args()
    try:
        with shutdown.handle_shutdown_requests(options.lifeline):
            _run_command(options)
    except shutdown.ShutdownRequested:
        print("Stopped.", flush=True)
        return 0 if options.command in ("dev", "serve") else 130
    except LocalStackError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _run_command(options: argparse.Namespace) -> None:
    prerequisites.check_prerequisites(for_building=options.build)
    if options.command == "install":
        for name in options.names:
            tools.ToolEnvironment(name).install()
        return
    if options.command == "interpreters":
        system_packages.install_interpreters()
        return
    if options.command == "with-postgres":
        postgres.run_with_empty_database(options.program)
        return
    if options.command == "serve" or (options.command == "run" and options.server):
        _run_on_postgres(options)
        return

    tools.SAM.install()
    tools.EMULATOR.reexecute_inside()
    from local import dev, dist

    if options.command == "dist":
        dist.build_archive(options.architecture)
    elif options.command == "run":
        dev.run_against_stack((options.state or state.DEV_DIRECTORY).resolve(), options.program, build=options.build)
    else:
        dev.run_until_stopped(
            (options.state or state.DEV_DIRECTORY).resolve(),
            options.port,
            app_url=options.app_url,
            build=options.build,
            fast_retries=options.fast_retries,
            ordered=options.ordered,
            with_demo=options.demo,
            watch_mode=options.watch,
        )


def _run_on_postgres(options: argparse.Namespace) -> None:
    tools.SERVER.reexecute_inside()
    from local import serve

    state_directory = (options.state or state.SERVE_DIRECTORY).resolve()
    if options.command == "run":
        serve.run_against_stack(state_directory, options.program, build=options.build)
    else:
        serve.run_until_stopped(
            state_directory,
            options.port,
            app_url=options.app_url,
            build=options.build,
            fast_retries=options.fast_retries,
            with_demo=options.demo,
        )


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m local", description="Taskhook's local stack.")
    parser.add_argument("--lifeline", type=Path, help="create this sentinel file, and shut down when it is deleted")
    parser.set_defaults(build=not prerequisites.IS_PREBUILT)
    commands = parser.add_subparsers(dest="command", required=True)

    stack_options = argparse.ArgumentParser(add_help=False)
    stack_options.add_argument("--state", type=Path, help="the directory for stack.json and logs")
    stack_options.add_argument(
        "--no-build",
        dest="build",
        action="store_false",
        default=argparse.SUPPRESS,
        help="skip the build and use the existing binaries",
    )

    startup_options = argparse.ArgumentParser(add_help=False, parents=[stack_options])
    startup_options.add_argument(
        "--port",
        type=_parse_port,
        help="listening port (default: 4566 for dev, 8080 for serve, a free port with --state)",
    )
    startup_options.add_argument(
        "--app-url", type=_parse_origin, help="the tracker's origin, which is allowed to frame the settings page"
    )
    startup_options.add_argument("--fast-retries", action="store_true", help="retry after 1, 2, 3 and 4 seconds")
    startup_options.add_argument(
        "--ordered", action="store_true", help="add the emulator's FIFO queue (implied by --fast-retries)"
    )
    startup_options.add_argument("--no-demo", dest="demo", action="store_false", help="do not create the demo project")

    commands.add_parser(
        "serve", parents=[startup_options], help="run the server on PostgreSQL, with the demo, until interrupted"
    )
    dev = commands.add_parser(
        "dev", parents=[startup_options], help="run the stack on the emulator, with the demo, until interrupted"
    )
    dev.add_argument("--watch", action="store_true", help="rebuild a function when its source changes")

    run = commands.add_parser("run", parents=[stack_options], help="run a program against a stack with fast retries")
    run.add_argument("--server", action="store_true", help="use the server on PostgreSQL instead of the emulator")
    run.add_argument("program", nargs="+")

    with_postgres = commands.add_parser("with-postgres", help="run a program against an empty PostgreSQL database")
    with_postgres.add_argument("program", nargs="+")

    install = commands.add_parser("install", help="install pinned tools under .tools/")
    install.add_argument("names", nargs="+", choices=tools.NAMES)

    commands.add_parser("interpreters", help="install PHP and Ruby, if they are missing")

    dist = commands.add_parser("dist", help="build the release archive")
    dist.add_argument("--architecture", choices=["arm64", "x86_64"], default=prerequisites.HOST_ARCHITECTURE)
    return parser


def _parse_port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def _parse_origin(url: str) -> str:
    """Returns the origin of `url`, normalised for the AppUrl parameter: lower case, without a default port."""
    match = re.fullmatch(r"(https?)://([a-z0-9-]+(?:\.[a-z0-9-]+)*)(:[0-9]{1,5})?([/?#].*)?", url.strip().lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{url!r} is not a URL such as http://localhost:3000")
    scheme, host, port, _ = match.groups("")
    is_default_port = (scheme, port) in {("http", ":80"), ("https", ":443")}
    return f"{scheme}://{host}{'' if is_default_port else port}"


if __name__ == "__main__":
    sys.exit(main())
