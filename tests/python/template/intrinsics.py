"""Builds and evaluates CloudFormation intrinsic functions, in the form that the YAML parser produces."""

from collections.abc import Mapping
from typing import Any


def build_ref(name):
    return {"Ref": name}


def build_get_att(resource, name):
    return {"Fn::GetAtt": [resource, name]}


def build_arn(resource):
    return build_get_att(resource, "Arn")


def evaluate_intrinsics(value: object, parameters: Mapping[str, object], conditions: Mapping[str, object]) -> Any:
    """Returns `value` with the intrinsics that depend only on `parameters` and `conditions` evaluated."""

    def evaluate_nested(nested: object) -> Any:
        return evaluate_intrinsics(nested, parameters, conditions)

    match value:
        case {"Ref": "AWS::NoValue"}:
            return None
        case {"Ref": name} if name in parameters:
            return str(parameters[name])
        case {"Fn::If": [condition, if_true, if_false]}:
            return evaluate_nested(if_true if evaluate_nested(conditions[condition]) else if_false)
        case {"Fn::Equals": [left, right]}:
            return evaluate_nested(left) == evaluate_nested(right)
        case {"Fn::Not": [condition]}:
            return not evaluate_nested(condition)
        case {"Fn::Or": alternatives}:
            return any(evaluate_nested(alternatives))
        case {"Fn::Split": [separator, text]}:
            return evaluate_nested(text).split(separator)
        case {"Fn::Join": [separator, parts]}:
            return separator.join(evaluate_nested(parts))
        case dict():
            return {key: evaluate_nested(nested) for key, nested in value.items()}
        case list():
            return [evaluate_nested(nested) for nested in value]
    return value
