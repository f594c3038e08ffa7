use serde_json::json;
use taskhook_rules::time::HOUR;
use taskhook_tests::environment::OPERATOR_EMAIL;
use tokio::time::sleep;

use super::set_up_webhook;

#[tokio::test(start_paused = true)]
async fn latest_owner_receives_mail_regardless_of_message_order() {
    let (early, late) = ("2026-05-27T19:00:00+09:00", "2026-05-27T10:00:00.000001Z");
    for (latest, recipient) in [(Some("new@tenant.test"), "new@tenant.test"), (None, OPERATOR_EMAIL)] {
        let (project, _) = set_up_webhook(500, json!({})).await;
        project.set_owner(latest, late);
        project.env.wait_until_idle().await;
        project.set_owner(Some("old@tenant.test"), early);
        project.publish_event("one");
        project.env.wait_until_idle().await;
        let sent = project.env.infra.mailer.list_sent_mails();
        assert_eq!(sent.iter().map(|mail| &mail.to).collect::<Vec<_>>(), [recipient]);
    }
}

#[tokio::test(start_paused = true)]
async fn deactivation_persists_through_ses_outage_and_mail_names_failed_host() {
    let (project, webhook) = set_up_webhook(500, json!({})).await;
    let infra = &project.env.infra;
    infra.faults.lock().unwrap().outage = Some("mail");
    (0..5).for_each(|_| project.publish_event("one"));
    sleep(5 * HOUR).await;
    assert_eq!(project.get_json(&webhook).await["is_active"], false);
    project.call_api_ok(&format!("PUT {webhook}"), json!({"url": "https://other.test/"})).await;

    infra.faults.lock().unwrap().outage = None;
    project.env.wait_until_idle().await;
    let [mail] = &infra.mailer.list_sent_mails()[..] else { panic!("{:?}", infra.mailer.list_sent_mails()) };
    assert!(mail.text.contains(super::HOST) && !mail.text.contains("/hook"), "{}", mail.text);
}
