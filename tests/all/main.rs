//! All integration tests. Those under a module named `e2e` need the local stack.

mod aws_requests;
mod chat;
mod cli;
mod conformance;
mod e2e;
mod http_server;
mod lambda;
mod openapi;
mod panics;
mod pinned_names;
mod pki;
mod properties;
mod receiving_page;
mod releases;
mod scenarios;
mod simulation;
mod tokens;
mod transport;
