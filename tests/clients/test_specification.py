"""Requests made from the OpenAPI specification, valid and not, get no 5xx and no reply that departs from it."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest
import requests


def test_schemathesis_finds_nothing(tiny_url, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{tiny_url}/openapi.json",
        "--checks=all",
        # A schema cannot say that a text is blank, that a file is damaged, or that a conversation has no question.
        "--exclude-checks=positive_data_acceptance",
        "--seed=1",
        "--max-examples=20",
        "--max-redirects=0",
        "--request-timeout=600",
        "--generation-database=none",
        "--suppress-health-check=all",
        "--no-shrink",
    ]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("path", ["/v1/answers", "/v1/chat/completions", "/v1/messages"])
def test_each_event_of_a_stream_is_as_specified(url, path):
    specification = requests.get(f"{url}/openapi.json").json()
    operation, components = specification["paths"][path]["post"], specification["components"]
    name = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
    example = components["schemas"][name]["examples"][0]
    event = operation["responses"]["200"]["content"]["text/event-stream"]["schema"]
    schema = event["properties"]["data"]["anyOf"][0]["contentSchema"]
    validator = jsonschema_rs.Draft202012Validator(schema | {"components": components})

    lines = requests.post(url + path, json=example | {"stream": True}).content.split(b"\n")
    events = [json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: {")]
    assert len(events) > 3
    for event in events:
        validator.validate(event)
