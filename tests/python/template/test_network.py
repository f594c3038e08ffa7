"""Checks the VPC configuration, which gives deliveries fixed source addresses through the operator's subnets."""

VPC_PARAMETERS = {"SubnetIds": "subnet-0a, subnet-0b,subnet-0c", "SecurityGroupIds": "sg-01"}


def test_dispatcher_has_no_vpc_config_without_subnets(template):
    assert template.resolve_value(template.get_properties("DispatcherFunction")["VpcConfig"]) is None


def test_roles_do_not_depend_on_vpc_parameters(template):
    """Lambda still needs the permissions to delete its network interfaces after the subnets are removed."""
    roles = template.get_resources("IAM::Role")
    assert template.resolve_value(roles) == template.resolve_value(roles, **VPC_PARAMETERS)


def test_only_dispatcher_has_vpc_config_with_subnets(template):
    functions = template.resolve_value(template.get_resources("Serverless::Function"), **VPC_PARAMETERS)
    assert {name: function["Properties"].get("VpcConfig") for name, function in functions.items()} == {
        "ApiFunction": None,
        "IngestFunction": None,
        "DispatcherFunction": {"SubnetIds": ["subnet-0a", "subnet-0b", "subnet-0c"], "SecurityGroupIds": ["sg-01"]},
    }


def test_network_interface_actions_are_allowed_for_lambda_and_denied_for_function_code(template):
    _, network = template.resolve_value(template.get_properties("DispatcherRole")["Policies"], **VPC_PARAMETERS)
    allowed, denied = network["PolicyDocument"]["Statement"]
    assert {"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface"} < set(allowed["Action"])
    assert (denied["Effect"], denied["Action"]) == ("Deny", "ec2:*")
    assert list(denied["Condition"]["ArnLike"]) == ["lambda:SourceFunctionArn"]


def test_subnets_do_not_extend_allowed_networks(template):
    assert template.resolve_value(template.environment["ALLOWED_NETWORKS"], **VPC_PARAMETERS) == ""
