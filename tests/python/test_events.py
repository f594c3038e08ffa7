"""Checks the published event examples against their JSON schemas."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

EVENTS_DIRECTORY = Path(__file__).parents[2] / "events"
EVENT_TYPES = sorted(path.stem for path in (EVENTS_DIRECTORY / "schemas").glob("*.json"))


def read_json(subdirectory, event_type):
    return json.loads((EVENTS_DIRECTORY / subdirectory / f"{event_type}.json").read_text(encoding="utf-8"))


def create_validator(event_type):
    return Draft202012Validator(read_json("schemas", event_type), format_checker=Draft202012Validator.FORMAT_CHECKER)


def find_undeclared_fields(value, schema):
    """Returns the keys in `value`, at any depth, that `schema` does not declare as properties."""
    if isinstance(value, list):
        return [field for item in value for field in find_undeclared_fields(item, schema["items"])]
    if not isinstance(value, dict):
        return []
    properties = schema["properties"]
    return [
        field
        for key in value
        for field in (find_undeclared_fields(value[key], properties[key]) if key in properties else [key])
    ]


def test_all_ten_schemas_have_examples():
    assert len(EVENT_TYPES) == 10
    assert sorted(path.stem for path in (EVENTS_DIRECTORY / "examples").iterdir()) == EVENT_TYPES


@pytest.mark.parametrize("event_type", EVENT_TYPES)
def test_schema_is_valid_and_has_no_refs(event_type):
    schema = read_json("schemas", event_type)
    Draft202012Validator.check_schema(schema)
    assert "$ref" not in json.dumps(schema)


@pytest.mark.parametrize("event_type", EVENT_TYPES)
def test_example_matches_only_its_own_schema(event_type):
    example = read_json("examples", event_type)
    assert [other for other in EVENT_TYPES if create_validator(other).is_valid(example)] == [event_type]
    assert find_undeclared_fields(example, read_json("schemas", event_type)) == []


@pytest.mark.parametrize("event_type", EVENT_TYPES)
def test_schema_allows_additional_fields_and_requires_envelope_fields(event_type):
    example = read_json("examples", event_type)
    create_validator(event_type).validate(example | {"added_later": 1})
    assert not create_validator(event_type).is_valid(example | {"project_id": "uuid"})
    for field in ["event", "timestamp", "project_id"]:
        assert not create_validator(event_type).is_valid({key: value for key, value in example.items() if key != field})
