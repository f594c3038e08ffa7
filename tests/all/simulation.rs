//! Runs the fault simulation, and verifies that its checks detect injected bugs.

use taskhook_tests::environment::InjectedBug;
use taskhook_tests::sim::{run_seed, run_seeds};

#[test]
fn two_thousand_seeds_satisfy_all_invariants() {
    let statistics = run_seeds(0..2000, |_, violation| {
        if let Some(violation) = violation {
            panic!("{violation}");
        }
    });
    assert!(
        statistics.crashes > 2000 && statistics.redeliveries > 2000 && statistics.mails > 200,
        "too few crashes, redeliveries or mails: {statistics:?}"
    );
}

#[test]
fn same_seed_produces_same_statistics() {
    for seed in 0..10 {
        assert_eq!(run_seed(seed, None).unwrap(), run_seed(seed, None).unwrap());
    }
}

#[test]
fn checks_detect_each_injected_bug() {
    for (injected_bug, expected_message) in [
        (InjectedBug::UnconditionalWrites, "two chains"),
        (InjectedBug::UnfinishedRecordsAreDeleted, "stays pending"),
        (InjectedBug::RejectedEntriesAreIgnored, "0 deliveries"),
        (InjectedBug::JobsLoseDueTime, "came early"),
        (InjectedBug::FifoOrderIsIgnored, "out of order"),
        (InjectedBug::WorkerMissesFinalQueueRead, "without a worker"),
        (InjectedBug::ClocksAreNotSynchronized, "came early"),
    ] {
        let mut violations = (0..10_000).filter_map(|seed| run_seed(seed, Some(injected_bug)).err());
        assert!(
            violations.any(|violation| violation.message.contains(expected_message)),
            "{injected_bug:?} was not detected"
        );
    }
}

#[test]
fn scope_scenarios_satisfy_invariants_and_detect_injected_bugs() {
    let seeds = || (7..4000).step_by(8);
    // The first 250 of these seeds are covered by the test of 2,000 seeds.
    for seed in seeds().skip(250) {
        run_seed(seed, None).unwrap_or_else(|violation| panic!("{violation}"));
    }
    for (injected_bug, expected_message) in
        [(InjectedBug::UnconditionalWrites, "was erased"), (InjectedBug::RejectedEntriesAreIgnored, "never arrived")]
    {
        let mut violations = seeds().filter_map(|seed| run_seed(seed, Some(injected_bug)).err());
        assert!(
            violations.any(|violation| violation.message.contains(expected_message)),
            "{injected_bug:?} was not detected"
        );
    }
}
