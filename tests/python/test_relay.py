"""Runs the manual's outbox relay sample against SQLite and a stubbed SQS client."""

import re
import sqlite3
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import ClientError
from botocore.stub import Stubber

MANUAL_PATH = Path(__file__).parents[2] / "docs/tracker.md"
QUEUE_URL = "https://queue.test/events.fifo"


class FormatStyleConnection(sqlite3.Connection):
    """A SQLite connection that accepts `%s` placeholders, as psycopg does."""

    def execute(self, statement, parameters=()):
        return super().execute(statement.replace("%s", "?"), parameters)


def build_send_parameters(row_id, group_id, body):
    return {
        "QueueUrl": QUEUE_URL,
        "MessageBody": body,
        "MessageGroupId": group_id,
        "MessageDeduplicationId": str(row_id),
        "MessageAttributes": {
            "idempotency_key": {"DataType": "String", "StringValue": str(row_id)},
            "sequence": {"DataType": "Number", "StringValue": str(row_id)},
            "tenant_id": {"DataType": "String", "StringValue": "tenant"},
        },
    }


def test_relay_preserves_order_after_send_failure_and_sends_late_committed_row():
    [source] = re.findall(r"```python\n(def relay\(.*?)```", MANUAL_PATH.read_text(encoding="utf-8"), re.DOTALL)
    namespace = {}
    exec(source, namespace)
    db = sqlite3.connect(":memory:", factory=FormatStyleConnection)
    db.execute("CREATE TABLE outbox (id, tenant_id, project_id, body)")
    insert = "INSERT INTO outbox VALUES (?, 'tenant', ?, ?)"
    db.executemany(insert, [(4, None, "control"), (3, "project", "second"), (2, "project", "first")])
    db.commit()
    sqs = boto3.client("sqs", "us-east-1", aws_access_key_id="test", aws_secret_access_key="test")

    with Stubber(sqs) as stubber:
        stubber.add_response("send_message", {}, build_send_parameters(2, "project", "first"))
        stubber.add_client_error("send_message", expected_params=build_send_parameters(3, "project", "second"))
        with pytest.raises(ClientError):
            namespace["relay"](db, sqs, QUEUE_URL)
        db.rollback()

        db.execute(insert, [1, "another", "late"])
        for row in [(1, "another", "late"), (3, "project", "second"), (4, "tenant", "control")]:
            stubber.add_response("send_message", {}, build_send_parameters(*row))
        namespace["relay"](db, sqs, QUEUE_URL)
        stubber.assert_no_pending_responses()
    assert db.execute("SELECT * FROM outbox").fetchall() == []
