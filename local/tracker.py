"""A simulated tracker, which publishes one project's events and calls the API as the project's administrator."""

import json
import time
import urllib.error
import urllib.request
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

import jwt

from local import ROOT, LocalStackError

_TOKEN_LIFETIME_SECONDS = 24 * 3600


class Stack(Protocol):
    """The interface that the tracker uses, implemented by both the emulator's stack and the server's."""

    @property
    def api_url(self) -> str: ...

    @property
    def token_secret(self) -> str: ...

    def publish_events(self, *bodies: str) -> None: ...


def _generate_id() -> str:
    return str(uuid.uuid4())


@dataclass(frozen=True)
class Project:
    stack: Stack
    tenant_id: str = field(default_factory=_generate_id)
    id: str = field(default_factory=_generate_id)

    def create_token(self) -> str:
        claims = {"sub": _generate_id(), "tenant_id": self.tenant_id, "project_id": self.id, "aud": "webhooks"}
        return jwt.encode(
            claims | {"exp": int(time.time()) + _TOKEN_LIFETIME_SECONDS}, self.stack.token_secret, "HS256"
        )

    def build_settings_link(self) -> str:
        page = f"/tenants/{self.tenant_id}/projects/{self.id}/settings/webhooks"
        return f"{self.stack.api_url}{page}#token={self.create_token()}"

    def call_api(self, method: str, path: str, body: object = None) -> Any:
        """Sends an authenticated API request with `body` as JSON, and returns the parsed response body."""
        request = urllib.request.Request(
            self.stack.api_url + path,
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self.create_token()}", "Content-Type": "application/json"},
        )
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise LocalStackError(f"{method} {path} returned HTTP {error.code}: {error.read().decode()}") from error

    def list_deliveries(self, webhook_id: str) -> Any:
        return self.call_api("GET", f"/webhooks/{webhook_id}/deliveries")["items"]

    def publish_example(self, event_type: str) -> None:
        """Sends the example of `event_type` from events/examples/, with this project's id."""
        example = json.loads((ROOT / "events" / "examples" / f"{event_type}.json").read_bytes())
        self._publish_event(example | {"project_id": self.id})

    def set_owner(self, email: str) -> None:
        now = datetime.now(UTC).isoformat()
        self._publish_event(
            {"event": "tenant.updated", "timestamp": now, "tenant_id": self.tenant_id, "owner_email": email}
        )

    def _publish_event(self, event: object) -> None:
        self.stack.publish_events(json.dumps(event, ensure_ascii=False))
