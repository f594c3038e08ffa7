//! Configuration shared by all of a function's SDK clients: credentials, timeouts, retries and one connection pool.

use std::time::Duration;

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_dynamodb::config::{BehaviorVersion, IdentityCache, StalledStreamProtectionConfig};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};
use aws_smithy_types::retry::RetryConfig;
use aws_smithy_types::timeout::TimeoutConfig;
use aws_types::SdkConfig;
use aws_types::region::Region;

/// Leaves time for a retry when the first attempt hangs on a connection that closed while the sandbox was frozen.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// Two calls of this duration plus the longest request to a receiver still fit in the dispatcher's 70 s timeout.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(7);
const INITIAL_BACKOFF: Duration = Duration::from_millis(50);

pub fn build_config(region: String, credentials: Credentials, endpoint: Option<String>) -> SdkConfig {
    let timeouts =
        TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).operation_timeout(OPERATION_TIMEOUT);
    let mut config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(region))
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        // A sandbox's credentials never change, and the timeouts already detect a stalled body.
        .identity_cache(IdentityCache::no_cache())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .retry_config(RetryConfig::standard().with_initial_backoff(INITIAL_BACKOFF))
        .timeout_config(timeouts.build())
        .sleep_impl(TokioSleep::new())
        .http_client(build_http_client());
    config.set_endpoint_url(endpoint);
    config.build()
}

/// The SDK's default would parse the root certificates twice for each service.
fn build_http_client() -> SharedHttpClient {
    let connector = Connector::builder().tls_provider(Provider::Rustls(CryptoMode::AwsLc)).build();
    let connector = SharedHttpConnector::new(connector);
    http_client_fn(move |_, _| connector.clone())
}
