"""deploy/request.schema.json agrees with the parser, on the examples that test the parser."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "deploy/request.schema.json").read_text())
EXAMPLES = yaml.safe_load((ROOT / "tests/request_examples.yaml").read_text())


def test_it_is_a_schema():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.get("error", "accepted"))
def test_it_agrees_with_the_parser(example):
    valid = jsonschema.Draft202012Validator(SCHEMA).is_valid(yaml.safe_load(example["request"]))
    assert valid == ("shapes" in example or example.get("beyondSchema", False))
