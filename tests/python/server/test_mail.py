"""Checks SMTP delivery with TLS and password authentication."""

import ssl
from contextlib import contextmanager

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from harness import create_certificate, fetch_metrics

from local import ports
from local.progress import wait_until

SMTPS, STARTTLS = "smtps://me:p%40ss@{}", "smtp://me:p%40ss@{}"


@pytest.mark.parametrize(("url", "tls"), [(SMTPS, "ssl_context"), (STARTTLS, "tls_context")])
def test_mail_is_sent_over_tls_with_credentials(harness, receivers, url, tls):
    with start_smtp_relay(harness, tls) as (address, certificate_path, received):
        trigger_webhook_deactivation(
            harness, receivers, SMTP_URL=url.format(address), SSL_CERT_FILE=str(certificate_path)
        )
        wait_until("the mail", lambda: len(received) >= 2)
    assert received[:2] == [(b"me", b"p@ss"), [harness.settings["OPERATOR_EMAIL"]]]


@pytest.mark.parametrize(("url", "tls"), [(SMTPS, "ssl_context"), (STARTTLS, "tls_context"), (STARTTLS, None)])
def test_unverified_relay_receives_no_credentials_or_mail(harness, receivers, url, tls):
    with start_smtp_relay(harness, tls) as (address, _, received):
        server = trigger_webhook_deactivation(harness, receivers, SMTP_URL=url.format(address))
        wait_until("the mail to fail", lambda: fetch_metrics(server)["taskhook_mail_failures_total"])
    assert received == []


def test_tls_none_sends_without_starttls(harness, receivers):
    with start_smtp_relay(harness, None) as (address, _, received):
        trigger_webhook_deactivation(harness, receivers, SMTP_URL=f"{STARTTLS.format(address)}?tls=none")
        wait_until("the mail", lambda: len(received) >= 2)


def test_doctor_authenticates_to_relay(harness, server):
    assert "skip  Mail relay" in harness.run_cli("doctor")
    with start_smtp_relay(harness, "tls_context") as (address, certificate_path, received):
        url, trust_environment = STARTTLS.format(address), {"SSL_CERT_FILE": str(certificate_path)}
        assert "ok    Mail relay" in harness.run_cli("doctor", SMTP_URL=url, **trust_environment)
        assert received == [(b"me", b"p@ss")]
        report = harness.get_cli_error("doctor", SMTP_URL=url.replace("p%40ss", "incorrect"), **trust_environment)
    assert "FAIL  Mail relay" in report
    assert "incorrect" not in report


def trigger_webhook_deactivation(harness, receivers, **settings):
    server, project = harness.start_server(RETRY_DELAYS="1,1,1,1", **settings), harness.create_project()
    project.create_webhook(receivers.configure_endpoint("failing", status=500))
    project.publish_events(1)
    return server


@contextmanager
def start_smtp_relay(harness, tls):
    """Yields a relay's address, its certificate's path, and a list of the logins and recipients that it receives."""
    received, certificate_path = [], create_certificate(harness.directory, "relay", ports.HOST)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_path, certificate_path.with_suffix(".key"))

    class Handler:
        async def handle_DATA(self, _server, _session, envelope):
            received.append(envelope.rcpt_tos)
            return "250 OK"

    def record_login(_server, _session, _envelope, _mechanism, login):
        received.append(tuple(login))
        return AuthResult(success=login.password == b"p@ss", handled=False)

    options = {"authenticator": record_login, "auth_require_tls": False} | ({tls: context} if tls else {})
    controller = Controller(Handler(), ports.HOST, ports.find_free_port(), server_hostname="localhost", **options)
    controller.start()
    try:
        yield f"{ports.HOST}:{controller.port}", certificate_path, received
    finally:
        controller.stop()
