use taskhook_api::App;
use taskhook_aws::Aws;
use taskhook_services::config::Config;
use taskhook_services::{Services, logging};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    logging::init();
    let services = Services::new(Aws::from_env()?.build_ports(), Config::from_env()?);
    let metrics = services.metrics.clone();
    taskhook_api_function::serve(taskhook_api::build_router(App::load(services).await?), metrics).await
}
