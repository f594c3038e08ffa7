"""Proxies the stack's Lambda invocations to `cargo lambda watch`, which rebuilds a function when its source changes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from local import bundle, deployment, ports, processes, progress, tools
from local.emulator import Emulator


@contextmanager
def start_watcher(emulator: Emulator) -> Iterator[None]:
    lambda_client = emulator.create_client("lambda")
    outputs = deployment.get_outputs(emulator)
    function_names = {name: outputs[f"{name.title()}FunctionName"] for name in bundle.FUNCTIONS}
    # The template gives all three functions the same environment variables.
    variables = lambda_client.get_function_configuration(FunctionName=function_names["api"])["Environment"]["Variables"]

    port = ports.find_free_port()
    command = ["cargo", "lambda", "watch", "--invoke-address", ports.HOST, "--invoke-port", str(port)]
    with processes.start_process(command, env=os.environ | variables | {"PATH": tools.SAM.build_search_path()}):
        with progress.report_step("Starting `cargo lambda watch`"):
            progress.wait_until("`cargo lambda watch` to listen", lambda: not ports.is_free(port))
            for name, function_name in function_names.items():
                proxy_url = f"http://{ports.HOST}:{port}/2015-03-31/functions/{name}/invocations"
                lambda_client.update_function_configuration(
                    FunctionName=function_name,
                    Environment={"Variables": variables | {"MINISTACK_LAMBDA_PROXY_URL": proxy_url}},
                )
        yield
