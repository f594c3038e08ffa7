use std::sync::Arc;
use std::thread;

use taskhook_aws::{Aws, lambda};
use taskhook_dispatcher::http::HttpTransport;
use taskhook_dispatcher::sender::Sender;
use taskhook_dispatcher::{Dispatcher, Limits};
use taskhook_services::config::Config;
use taskhook_services::{Services, logging};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    logging::init();
    let config = Config::from_env()?;
    let guard = config.guard.clone();
    // Parse the root certificates in parallel with loading the sealing key.
    let transport = thread::spawn(move || HttpTransport::new(guard, Limits::LAMBDA));
    let aws = Aws::from_env()?;
    let services = Services::new(aws.build_ports(), config);
    let key = services.load_key().await?;
    lambda::serve_batches(Dispatcher {
        sender: Sender::new(
            Arc::new(transport.join().expect("the thread does not panic")),
            &services,
            &key,
            Limits::LAMBDA,
        ),
        scheduler: aws.build_scheduler(),
        mailer: aws.build_mailer(),
        notices: aws.build_notices_queue(),
        services,
        key,
    })
    .await
}
