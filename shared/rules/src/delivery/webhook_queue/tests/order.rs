use super::*;
use crate::delivery::{Delivery, HeldReason, Progress};

#[test]
fn ordered_head_is_dequeued_only_after_success_or_cancellation() {
    use HeadAction::*;
    let inactive = Webhook::example().with_change(|webhook| webhook.set_active(false, time_at(0)));
    let reactivated = inactive.clone().with_change(|webhook| webhook.set_active(true, time_at(1)));
    for (failures, progress, expected) in [
        (0, Progress::AwaitingPermit { activated_at: Time::default() }, [Attempt, AwaitActivation, Attempt]),
        (0, Progress::Held(HeldReason::Inactive), [Release, AwaitActivation, Release]),
        (1, Progress::RetryAt(time_at(2)), [Attempt, AwaitActivation, Attempt]),
        (1, Progress::RetryAt(time_at(3)), [AwaitFollowUp, AwaitActivation, AwaitFollowUp]),
        (5, Progress::Failed, [AwaitFollowUp, AwaitActivation, Redeliver]),
        (1, Progress::Succeeded, [Dequeue; 3]),
        (1, Progress::CancelledAt(time_at(0)), [Dequeue; 3]),
    ] {
        let head_action =
            |webhook| HeadAction::for_delivery(&Delivery::example(failures, progress), webhook, time_at(2));
        assert_eq!([&Webhook::example(), &inactive, &reactivated].map(head_action), expected, "{progress:?}");
    }
}

#[test]
fn new_entry_sorts_last_regardless_of_id_or_clock() {
    let (older, newer) = (DeliveryId::first_at(time_at(0)), DeliveryId::first_at(time_at(9)));
    let mut tail = QueueTail::from_last_entry(None, time_at(500));
    let (first, second) = (tail.allocate_entry(newer), tail.allocate_entry(older));
    let third = QueueTail::from_last_entry(Some(second), time_at(100)).allocate_entry(older);
    let after_empty_queue = QueueTail::from_last_entry(None, time_at(501)).allocate_entry(older);
    assert!(
        [QueueEntry::new(newer, 1), first, second, third, after_empty_queue]
            .is_sorted_by(|previous, next| previous < next)
    );
}
