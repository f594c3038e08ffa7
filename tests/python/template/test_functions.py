import re
import tomllib

from intrinsics import build_arn, build_get_att, build_ref
from samtranslator.yaml_helper import yaml_parse

from local import ROOT, bundle


def test_function_timeouts_match_rust_constants(template):
    config = (ROOT / "shared/services/src/config.rs").read_text()
    constants = re.findall(r"const (\w+)_TIMEOUT: Duration = Duration::from_secs\((\d+)\)", config)
    deployed = {name: f["Properties"]["Timeout"] for name, f in template.get_resources("Serverless::Function").items()}
    assert deployed == {f"{name.title()}Function": int(seconds) for name, seconds in constants}


def test_only_dispatcher_allows_recursive_invocation(template):
    loops = {
        name: f["Properties"].get("RecursiveLoop") for name, f in template.get_resources("Serverless::Function").items()
    }
    assert loops == {"ApiFunction": None, "IngestFunction": None, "DispatcherFunction": "Allow"}


def test_functions_use_128_mb_and_al2023_runtime(template):
    defaults = template["Globals"]["Function"]
    assert (defaults["Runtime"], defaults["MemorySize"]) == ("provided.al2023", 128)
    assert defaults["Architectures"] == [build_ref("Architecture")]


def test_gateway_adds_no_stage_prefix_to_paths(template):
    assert template.get_properties("HttpStage")["StageName"] == "$default"
    assert template.get_properties("HttpRoute")["RouteKey"] == "$default"
    assert template.get_properties("HttpIntegration")["PayloadFormatVersion"] == "2.0"


def test_pull_route_has_separate_throttling_limits(template):
    route = template.get_properties("HttpPullRoute")
    assert route == template.get_properties("HttpRoute") | {"RouteKey": "POST /pull/{project}/{id}"}
    stage = template["Resources"]["HttpStage"]
    assert stage["DependsOn"] == "HttpPullRoute"
    throttle = stage["Properties"]["RouteSettings"][route["RouteKey"]]
    assert set(throttle) == {"ThrottlingRateLimit", "ThrottlingBurstLimit"}


def test_public_api_url_defaults_to_gateway_endpoint(template):
    url = template.environment["PUBLIC_API_URL"]
    assert template.resolve_value(url) == build_get_att("HttpApi", "ApiEndpoint")
    assert template.resolve_value(url, PublicApiUrl="https://example.com/hooks") == "https://example.com/hooks"


def test_only_stack_gateway_may_invoke_api_function(template):
    permission = template.get_properties("HttpPermission")
    assert permission["Principal"] == "apigateway.amazonaws.com"
    assert permission["SourceArn"]["Fn::Sub"].endswith(":${HttpApi}/*")


def test_each_function_has_writable_log_group_with_retention(template):
    for function in template.get_resources("Serverless::Function").values():
        group = function["Properties"]["LoggingConfig"]["LogGroup"]["Ref"]
        role, _ = function["Properties"]["Role"]["Fn::GetAtt"]
        assert template.get_properties(group)["RetentionInDays"] == build_ref("LogRetentionDays")
        assert template.get_grants(role)["logs:PutLogEvents"] == [build_arn(group)]


def test_sam_build_cache_is_disabled_to_avoid_hashing_checkout():
    assert tomllib.loads((ROOT / "samconfig.toml").read_text())["default"]["build"]["parameters"]["cached"] is False


def test_prebuilt_template_differs_only_in_code_uri_and_build_metadata(template):
    prebuilt = yaml_parse(bundle.render_prebuilt_template())
    for name in bundle.FUNCTIONS:
        function = prebuilt["Resources"][f"{name.title()}Function"]
        assert function["Properties"]["CodeUri"] == f"functions/{name}.zip"
        function["Properties"]["CodeUri"] = "."
        function["Metadata"] = {"BuildMethod": "rust-cargolambda", "BuildProperties": {"Binary": name}}
    assert prebuilt == template
