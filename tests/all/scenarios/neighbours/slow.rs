//! Receivers that are slow, or hang.

use std::time::Duration;

use serde_json::json;
use taskhook_rules::time::{MINUTE, SECOND};
use taskhook_tests::environment::{Project, QueueName, REQUEST_TIMEOUT, ReceivedRequest, TestEnvironment};
use tokio::time::sleep;

use super::{
    MAX_FAST_DELAY, assert_duration_at_most, create_realistic_env, list_requests_with_title, measure_max_delay,
    measure_max_idle_gap, measure_peak_concurrency, measure_time_span, publish_events, set_up_tenant,
};

const TIMEOUT_WITH_MARGIN: Duration = REQUEST_TIMEOUT.saturating_add(MAX_FAST_DELAY);

/// Adds webhooks whose receivers hang, and returns their hosts.
async fn create_hanging_webhooks(project: &Project, count: usize) -> Vec<String> {
    let hosts: Vec<_> = (0..count).map(|number| format!("hanging{number}.{}.test", project.id)).collect();
    for host in &hosts {
        project.env.make_host_hang(host);
        project.create_webhook(host, json!({})).await;
    }
    hosts
}

#[tokio::test(start_paused = true)]
async fn hanging_receiver_delays_other_webhooks_only_once() {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, "sibling.test", json!({})).await;
    let (other_tenant, _) = set_up_tenant(&env, "far.test", json!({})).await;
    let (limited, _) = set_up_tenant(&env, "limited.test", json!({"rate_limit_per_minute": 600})).await;
    create_hanging_webhooks(&project, 1).await;

    publish_events(&project, 150, "first");
    sleep(SECOND).await;
    publish_events(&other_tenant, 10, "first");
    sleep(20 * SECOND).await;
    assert_duration_at_most(
        measure_max_delay(&list_requests_with_title(&env, "sibling.test", "first"), 150),
        TIMEOUT_WITH_MARGIN,
    );
    assert_duration_at_most(
        measure_max_delay(&list_requests_with_title(&env, "far.test", "first"), 10),
        TIMEOUT_WITH_MARGIN,
    );

    // During the later bursts, retries of the first burst are also due.
    for burst in ["second", "third", "fourth"] {
        publish_events(&project, 150, burst);
        publish_events(&other_tenant, 10, burst);
        publish_events(&limited, 10, burst);
        sleep(20 * SECOND).await;
        assert_duration_at_most(
            measure_max_delay(&list_requests_with_title(&env, "sibling.test", burst), 150),
            MAX_FAST_DELAY,
        );
        assert_duration_at_most(
            measure_max_delay(&list_requests_with_title(&env, "far.test", burst), 10),
            MAX_FAST_DELAY,
        );
        assert_duration_at_most(
            measure_max_delay(&list_requests_with_title(&env, "limited.test", burst), 10),
            SECOND + MAX_FAST_DELAY,
        );
    }
}

#[tokio::test(start_paused = true)]
async fn hanging_tenant_delays_other_tenant_by_about_one_timeout() {
    let env = create_realistic_env();
    let (fast_tenant, _) = set_up_tenant(&env, "calm.test", json!({})).await;
    let hanging_tenant = env.create_project();
    create_hanging_webhooks(&hanging_tenant, 10).await;

    publish_events(&hanging_tenant, 40, "hangs");
    for _ in 0..60 {
        sleep(SECOND).await;
        fast_tenant.publish_event("calm");
    }
    sleep(TIMEOUT_WITH_MARGIN).await;
    let requests = env.list_requests_to("calm.test");
    assert_duration_at_most(measure_max_delay(&requests, 60), TIMEOUT_WITH_MARGIN);
    assert_duration_at_most(measure_max_delay(&requests[20..], 40), MAX_FAST_DELAY);
}

#[tokio::test(start_paused = true)]
async fn receiver_stays_marked_slow_for_minutes_after_slow_attempt() {
    let env = TestEnvironment::without_faults();
    let (project, _) = set_up_tenant(&env, "moody.test", json!({})).await;
    for milliseconds in [900, 1100, 20, 20, 20, 20, 1100].into_iter().chain([20; 8]) {
        env.set_response_latency("moody.test", Duration::from_millis(milliseconds));
        project.publish_event("one");
        sleep(MINUTE).await;
    }
    let journal = env.infra.journal.lock().unwrap();
    let is_on_slow_queue =
        |request: &ReceivedRequest| journal.invocations[request.invocation.unwrap()].queue == Some(QueueName::Slow);
    let sent_on_slow_queue: Vec<_> = journal.requests.iter().map(is_on_slow_queue).collect();
    assert_eq!(sent_on_slow_queue, [&[false; 2][..], &[true; 12], &[false]].concat());
}

#[tokio::test(start_paused = true)]
async fn flapping_receiver_delays_fast_receivers_once_despite_edits() {
    let env = create_realistic_env();
    let (flapping, webhook) = set_up_tenant(&env, "flapping.test", json!({})).await;
    let (fast_tenant, _) = set_up_tenant(&env, "calm.test", json!({})).await;
    for round in 0..9 {
        env.set_response_status("flapping.test", 200);
        publish_events(&flapping, 60, "quick");
        flapping.call_api_ok(&format!("PUT {webhook}"), json!({"url": format!("https://flapping.test/{round}")})).await;
        flapping.call_api_ok(&format!("POST {webhook}/test"), json!(null)).await;
        sleep(10 * SECOND).await;
        env.make_host_hang("flapping.test");
        publish_events(&flapping, 60, "hangs");
        sleep(SECOND).await;
        publish_events(&fast_tenant, 5, if round == 0 { "first" } else { "later" });
        sleep(20 * SECOND).await;
    }
    assert_duration_at_most(
        measure_max_delay(&list_requests_with_title(&env, "calm.test", "first"), 5),
        TIMEOUT_WITH_MARGIN,
    );
    assert_duration_at_most(
        measure_max_delay(&list_requests_with_title(&env, "calm.test", "later"), 40),
        MAX_FAST_DELAY,
    );
}

#[tokio::test(start_paused = true)]
async fn hanging_requests_stall_queue_at_most_one_timeout_per_minute() {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, "patchy.test", json!({})).await;
    env.set_responder("patchy.test", Box::new(|request| (!request.body.contains("hangs")).then_some((200, None))));
    project.publish_event("hangs");
    sleep(TIMEOUT_WITH_MARGIN).await;
    for number in 0..2400 {
        project.publish_event(if number % 50 == 0 { "hangs" } else { "quick" });
        sleep(SECOND / 10).await;
    }
    sleep(TIMEOUT_WITH_MARGIN).await;

    let requests = list_requests_with_title(&env, "patchy.test", "quick");
    assert_duration_at_most(measure_max_delay(&requests, 2352), TIMEOUT_WITH_MARGIN);
    let stall_times: Vec<_> =
        requests.windows(2).filter(|pair| measure_time_span(pair) > MAX_FAST_DELAY).map(|pair| pair[0].at).collect();
    assert!(
        stall_times.windows(2).all(|pair| pair[1].duration_since(pair[0]) >= MINUTE - MAX_FAST_DELAY),
        "{stall_times:?}"
    );
}

/// The slow queue has a concurrency of two.
#[tokio::test(start_paused = true)]
async fn slow_webhook_waits_one_timeout_per_two_other_slow_webhooks() {
    for (count, max_batch_size) in [(2, 1), (2, 10), (3, 1), (7, 1), (7, 10), (19, 10)] {
        let env = create_realistic_env();
        let projects: Vec<_> = (0..count).map(|_| env.create_project()).collect();
        let mut hosts = Vec::new();
        for project in &projects {
            hosts.extend(create_hanging_webhooks(project, 1).await);
            project.publish_event("turns it slow");
        }
        sleep(TIMEOUT_WITH_MARGIN * (count / 4 + 1)).await;
        env.infra.faults.lock().unwrap().batch_sizes = 1..=max_batch_size;
        projects.iter().for_each(|project| publish_events(project, 400, "backlog"));
        sleep(4 * MINUTE).await;

        let allowed = MAX_FAST_DELAY + TIMEOUT_WITH_MARGIN * if count <= 2 { 0 } else { (count - 1).div_ceil(2) };
        for host in hosts {
            let mut requests = env.list_requests_to(&host);
            requests.drain(..requests.iter().position(|request| request.body.contains("backlog")).unwrap());
            requests.retain(|request| request.at < env.now() - REQUEST_TIMEOUT);
            assert!(measure_peak_concurrency(&requests) >= 10, "{host}");
            assert_duration_at_most(measure_max_idle_gap(&requests), allowed);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn slow_marked_webhook_keeps_half_its_rate_despite_hanging_webhooks() {
    for max_batch_size in [1, 10] {
        let env = create_realistic_env();
        env.infra.faults.lock().unwrap().batch_sizes = 1..=max_batch_size;
        let (limited, _) = set_up_tenant(&env, "limited.test", json!({"rate_limit_per_minute": 60})).await;
        env.set_response_latency("limited.test", 2 * SECOND);
        limited.publish_event("turns it slow");
        for project in [env.create_project(), env.create_project()] {
            create_hanging_webhooks(&project, 1).await;
            publish_events(&project, 600, "backlog");
        }
        sleep(MINUTE).await;
        env.set_response_latency("limited.test", SECOND / 20);
        publish_events(&limited, 240, "quick");
        sleep(4 * MINUTE).await;
        let sent = list_requests_with_title(&env, "limited.test", "quick").len();
        assert!(sent >= 120, "{sent} in four minutes");
    }
}

#[tokio::test(start_paused = true)]
async fn tenant_with_many_slow_webhooks_does_not_starve_other_tenant() {
    let env = create_realistic_env();
    let large_tenant = env.create_project();
    create_hanging_webhooks(&large_tenant, 50).await;
    let (small_tenant, _) = set_up_tenant(&env, "modest.test", json!({})).await;
    env.set_response_latency("modest.test", 2 * SECOND);
    small_tenant.publish_event("turns it slow");
    publish_events(&large_tenant, 40, "backlog");
    sleep(MINUTE).await;

    small_tenant.publish_event("waits");
    sleep(MINUTE).await;
    assert_duration_at_most(
        measure_max_delay(&list_requests_with_title(&env, "modest.test", "waits"), 1),
        TIMEOUT_WITH_MARGIN,
    );
}

/// Without a webhook queue, the webhook would get 40 concurrent requests: four batches of ten.
#[tokio::test(start_paused = true)]
async fn single_slow_webhook_gets_at_least_40_concurrent_requests() {
    let env = create_realistic_env();
    let (project, _) = set_up_tenant(&env, "slow.test", json!({})).await;
    env.set_response_latency("slow.test", 2 * SECOND);
    project.publish_event("turns it slow");
    sleep(MINUTE).await;

    publish_events(&project, 800, "backlog");
    env.wait_until_idle().await;
    let requests = list_requests_with_title(&env, "slow.test", "backlog");
    assert_eq!(requests.len(), 800);
    assert_duration_at_most(measure_time_span(&requests), 800 / 40 * 2 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn slow_webhook_progresses_under_sqs_lag_and_continuous_events() {
    let env = create_realistic_env();
    env.set_response_latency("slow.test", 2 * SECOND);
    let (project, _) = set_up_tenant(&env, "slow.test", json!({})).await;
    project.publish_event("first");
    sleep(MINUTE).await;
    env.infra.bus.lock().unwrap()[QueueName::Slow].lag = 5 * MINUTE;
    for _ in 0..12 {
        project.publish_event("later");
        sleep(30 * SECOND).await;
    }
    assert!(list_requests_with_title(&env, "slow.test", "later").len() >= 10);
}
