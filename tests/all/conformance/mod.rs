//! One suite that runs on both the in-memory fakes and the real adapters, so that the simulation cannot diverge from
//! them.

mod e2e;
mod fakes;
mod like_aws;
mod messaging;
mod table;

use std::sync::Arc;
use std::time::Duration;

use taskhook_services::ports::{Mailer, Message, Queue, Scheduler, Table};
use taskhook_tests::fakes::Mail;

/// The ports under test, and methods to observe their effects.
trait Backend {
    fn table(&self) -> Arc<dyn Table>;
    fn queue(&self) -> Arc<dyn Queue>;
    fn scheduler(&self) -> Arc<dyn Scheduler>;
    fn mailer(&self) -> Arc<dyn Mailer>;
    /// Returns the messages, sent or scheduled, that reached the queue since the last call. `delay_seconds` is always
    /// 0.
    async fn receive_messages(&self) -> Vec<Message>;
    async fn list_mail_to(&self, address: &str) -> Vec<Mail>;
}

/// Declares the suite's tests. Each evaluates `$start` to create its own backend.
macro_rules! suite {
    ($start:expr, $paused:literal) => {
        $crate::conformance::suite!($start, $paused, table:
            item_round_trips_with_all_fields,
            get_accepts_any_key_count_and_duplicates,
            put_succeeds_only_if_condition_matches,
            put_is_idempotent,
            exactly_one_concurrent_put_succeeds,
            transaction_is_atomic,
            purge_accepts_any_key_count,
            query_respects_partition_range_order_and_limit,
            pagination_returns_each_large_item_once,
            index_reflects_puts_and_deletes,
            insert_writes_only_absent_items
        );
        $crate::conformance::suite!($start, $paused, messaging:
            messages_arrive_unchanged,
            schedule_fires_when_due,
            mail_arrives_unchanged
        );
    };
    ($start:expr, $paused:literal, like_aws) => {
        $crate::conformance::suite!($start, $paused);
        $crate::conformance::suite!($start, $paused, like_aws:
            rejects_oversized_item_or_invalid_key,
            rejects_entire_batch_outside_limits,
            rejects_only_messages_with_forbidden_characters,
            binary_attribute_arrives_unchanged
        );
    };
    ($start:expr, $paused:literal, $module:ident: $($test:ident),+) => {$(
        #[tokio::test(start_paused = $paused)]
        async fn $test() {
            $crate::conformance::$module::$test(&$start).await;
        }
    )+};
}
use suite;

/// Returns a name that no other test on the same stack uses.
fn generate_unique_name() -> String {
    format!("conformance-{}", uuid::Uuid::new_v4())
}

async fn wait_until<T>(description: &str, mut poll: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..400 {
        if let Some(value) = poll().await {
            return value;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    panic!("timed out waiting for {description}");
}
