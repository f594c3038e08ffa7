//! The capacities of the dispatcher's caches and connection pools. Each binary passes its own.

use std::num::NonZeroUsize;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Webhooks whose decrypted OAuth, TLS and template settings are cached. A miss costs one read.
    pub cached_options: NonZeroUsize,
    /// Webhooks whose OAuth token is cached. A miss costs a token request.
    pub cached_tokens: NonZeroUsize,
    /// Connection pools for webhooks with `tls` settings: one per origin and distinct settings.
    pub tls_pools: NonZeroUsize,
    /// Connection pools for all other webhooks: one per origin.
    pub origin_pools: NonZeroUsize,
    pub idle_connections_per_pool: usize,
    /// Successful attempts that could not be written. A miss repeats a request.
    pub unrecorded_successes: usize,
}

impl Limits {
    /// Ten connections serve one batch. The 48 pools hold at most 480 of Lambda's 1,024 file descriptors.
    pub const LAMBDA: Self = Self {
        cached_options: NonZeroUsize::new(128).unwrap(),
        cached_tokens: NonZeroUsize::new(512).unwrap(),
        tls_pools: NonZeroUsize::new(16).unwrap(),
        origin_pools: NonZeroUsize::new(32).unwrap(),
        idle_connections_per_pool: 10,
        // A job seldom comes back to the same execution environment.
        unrecorded_successes: 0,
    };

    /// Sized for 10,000 active webhooks, each with one origin for its receiver and one for its token endpoint.
    pub const SERVER: Self = Self {
        cached_options: NonZeroUsize::new(1_000).unwrap(),
        cached_tokens: NonZeroUsize::new(10_000).unwrap(),
        tls_pools: NonZeroUsize::new(20_000).unwrap(),
        origin_pools: NonZeroUsize::new(20_000).unwrap(),
        idle_connections_per_pool: 1_000,
        unrecorded_successes: 10_000,
    };
}
