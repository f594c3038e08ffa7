//! Classifies a request that got no status code by the types in the error's source chain, never by message text.

use std::error::Error;
use std::io::{self, ErrorKind};

use rustls::{AlertDescription, CertificateError, PeerIncompatible};
use taskhook_rules::request::attempt::TransportError;
use url::Url;

use super::dial::DialInfo;
use super::local_failure::find_exhaustion;
use super::resolver::ResolveError;
use crate::transport::RequestError;

pub fn classify_error(error: &reqwest::Error, url: &Url, dial: DialInfo) -> RequestError {
    match find_cause::<io::Error>(error).and_then(find_exhaustion) {
        Some(cause) => RequestError::from_local_failure(cause),
        None => classify_remote_error(error, url, dial).into(),
    }
}

pub fn classify_timeout(dial: DialInfo) -> TransportError {
    if dial.was_asked_to_renegotiate { TransportError::TlsRenegotiation } else { TransportError::Timeout }
}

fn classify_remote_error(error: &reqwest::Error, url: &Url, dial: DialInfo) -> TransportError {
    if dial.was_asked_to_renegotiate {
        return TransportError::TlsRenegotiation;
    }
    let transport_error = classify_reqwest_error(error, url);
    // Under TLS 1.2, OpenSSL rejects a missing client certificate with the same alert as unsupported ciphers, and other
    // servers close the connection. So this cause is identified by the server's earlier certificate request.
    let was_rejected = matches!(
        transport_error,
        TransportError::TlsNoCommonCipher | TransportError::TlsHandshake | TransportError::ConnectionClosed
    );
    if was_rejected && dial.was_certificate_requested {
        TransportError::TlsClientCertificateRequired
    } else {
        transport_error
    }
}

fn classify_reqwest_error(error: &reqwest::Error, url: &Url) -> TransportError {
    if let Some(resolve_error) = find_cause::<ResolveError>(error) {
        return match resolve_error {
            ResolveError::NotFound => TransportError::NameNotFound,
            ResolveError::Blocked => TransportError::BlockedAddress,
            ResolveError::NoRoute => TransportError::Unreachable,
        };
    }
    if let Some(tls) = find_cause::<rustls::Error>(error) {
        return classify_tls_error(tls);
    }
    if find_cause::<hyper::Error>(error).is_some_and(hyper::Error::is_parse) {
        return TransportError::InvalidResponse;
    }
    let in_handshake = error.is_connect() && url.scheme() == "https";
    match find_cause::<io::Error>(error).map(io::Error::kind) {
        Some(ErrorKind::ConnectionRefused) => TransportError::ConnectionRefused,
        Some(ErrorKind::TimedOut) => TransportError::Timeout,
        Some(kind) if is_disconnect(kind) && in_handshake => TransportError::TlsHandshake,
        Some(kind) if is_disconnect(kind) => TransportError::ConnectionClosed,
        _ if find_cause::<hyper::Error>(error).is_some() => TransportError::ConnectionClosed,
        _ => TransportError::Unreachable,
    }
}

fn classify_tls_error(error: &rustls::Error) -> TransportError {
    use AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    use CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
    match error {
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => TransportError::CertificateExpired,
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            TransportError::CertificateWrongName
        }
        rustls::Error::InvalidCertificate(_) => TransportError::CertificateUntrusted,
        // A server limited to TLS versions before 1.2 also shares no cipher suite with the client.
        rustls::Error::AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion)
        | rustls::Error::PeerIncompatible(PeerIncompatible::ServerDoesNotSupportTls12Or13) => {
            TransportError::TlsNoCommonCipher
        }
        _ => TransportError::TlsHandshake,
    }
}

fn is_disconnect(kind: ErrorKind) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(kind, BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof)
}

/// The innermost cause of type `E`.
fn find_cause<E: Error + 'static>(error: &reqwest::Error) -> Option<&E> {
    let chain = std::iter::successors(Some(error as &dyn Error), |&error| match error.downcast_ref::<io::Error>() {
        // `io::Error::source` would skip the wrapped error.
        Some(io) => io.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    });
    chain.filter_map(<dyn Error>::downcast_ref).last()
}
