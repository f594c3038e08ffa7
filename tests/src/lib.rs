//! In-memory fakes of the ports, the fault simulation, and access to the local stack.

pub mod environment;
pub mod fakes;
pub mod receiver;
pub mod sim;
pub mod stack;

// Only tests use these. As dev-dependencies they would enable features that `cargo build` lacks, and the AWS SDK would
// be compiled twice.
use {insta as _, proptest as _};
