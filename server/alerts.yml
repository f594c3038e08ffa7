# Prometheus rules for taskhook-server. `runbook` names the alarms on AWS that a rule stands for, which are the headings
# of docs/runbook.md.
groups:
  - name: taskhook
    rules:
      - alert: TaskhookDown
        expr: absent(taskhook_database_up == 1)
        for: 2m
        annotations:
          summary: No server is up that can reach the database. Events wait, and none is lost.
          runbook: IngestErrorsAlarm, DispatcherErrorsAlarm
      - alert: TaskhookUnfinishedWork
        expr: increase(taskhook_records_returned_total[5m]) > 0
        for: 10m
        annotations:
          summary: The server keeps failing on some messages. Its log has the cause.
          runbook: IngestErrorsAlarm, DispatcherErrorsAlarm
      - alert: TaskhookEventsDeadLetters
        expr: max(taskhook_dead_letters{queue="events"}) > 0
        annotations:
          summary: Events were refused or kept failing. `taskhook dead-letters` says why.
          runbook: EventsDeadLettersAlarm, OrderedEventsDeadLettersAlarm
      - alert: TaskhookDeliveriesDeadLetters
        expr: max by (queue) (taskhook_dead_letters{queue!="events"}) > 0
        annotations:
          summary: The server gave up on some work. Read its log, then run `taskhook dead-letters redrive`.
          runbook: DeliveriesDeadLettersAlarm, SlowDeliveriesDeadLettersAlarm, SchedulerDeadLettersAlarm
      - alert: TaskhookQueueAge
        expr: max by (queue) (taskhook_queue_age_seconds) > 600
        annotations:
          summary: A message has been due for over 10 minutes. Check the log and the database's load, or add a server.
          runbook: EventsAgeAlarm, OrderedEventsAgeAlarm, DeliveriesAgeAlarm, SlowDeliveriesAgeAlarm
      - alert: TaskhookLaneDelay
        expr: taskhook_lane_delay_seconds > 600
        annotations:
          summary: A webhook's line was served over 10 minutes late. Check the log, or add a server.
          runbook: LaneDelayAlarm
      - alert: TaskhookOutage
        expr: sum(increase(taskhook_webhooks_began_to_fail_total[10m])) >= 10
        annotations:
          summary: Many webhooks have begun to fail together, so the way out may be broken.
          runbook: OutageAlarm
      - alert: TaskhookApiErrors
        expr: increase(taskhook_api_errors_total[5m]) > 0
        annotations:
          summary: The API answered 5xx. Its log has the cause.
          runbook: ApiErrorsAlarm
      - alert: TaskhookMailFailures
        expr: increase(taskhook_mail_failures_total[5m]) > 0
        annotations:
          summary: The SMTP server refused a mail about a webhook, or could not be reached.
          runbook: MailFailuresAlarm
      - alert: TaskhookUnreadableSecrets
        expr: increase(taskhook_unreadable_secrets_total[5m]) > 0
        annotations:
          summary: SEALING_KEYS does not open stored webhooks, which are sent nothing. Restore the key.
          runbook: UnreadableSecretsAlarm
      - alert: TaskhookUnreadableItems
        expr: increase(taskhook_unreadable_items_total[5m]) > 0
        annotations:
          summary: Some stored items cannot be read, most likely because a later release wrote them.
          runbook: UnreadableItemsAlarm
