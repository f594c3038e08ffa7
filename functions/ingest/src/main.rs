use taskhook_aws::{Aws, lambda};
use taskhook_ingest::Ingest;
use taskhook_services::config::Config;
use taskhook_services::{Services, logging};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    logging::init();
    let aws = Aws::from_env()?;
    let services = Services::new(aws.build_ports(), Config::from_env()?);
    let (dead_letters, ordered_dead_letters) =
        (aws.build_events_dead_letter_queue(), aws.build_ordered_events_dead_letter_queue());
    lambda::serve_batches(Ingest { services, dead_letters, ordered_dead_letters }).await
}
