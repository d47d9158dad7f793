groups:
  - name: ngg-learner
    rules:
      - alert: NggNoLearnerLeads
        expr: |
          absent(ngg_learner_active{job="learner"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No learner has led for five minutes.
          runbook: services/learner/runbook.md#nggnolearnerleads

      - alert: NggLearnerStalled
        expr: |
          time() - ngg_last_progress_timestamp_seconds{job="learner",service="learner"} > 120
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A learner has made no progress for over a quarter of an hour.
          runbook: services/learner/runbook.md#ngglearnerstalled

      - alert: NggFeedbackFallingBehind
        expr: |
          ngg_feedback_lag{job="learner"} > 1000
          and deriv(ngg_feedback_lag[10m]) >= 0
          and ngg_learner_active == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Over 1,000 feedback messages are waiting, and the backlog is not shrinking.
          runbook: services/learner/runbook.md#nggfeedbackfallingbehind

      - alert: NggFeedbackRejected
        expr: |
          ngg_rejected_share{job="learner",service="learner"} >= 0.9
          and on (job, instance) ngg_learner_active == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Nine in ten of the latest feedback messages were dead-lettered.
          runbook: services/learner/runbook.md#nggfeedbackrejected

      - alert: NggFeedbackLost
        # A loss is often found at the start, before the first scrape could see a zero.
        expr: |
          increase(ngg_offsets_lost_total{job="learner"}[1h]) > 0
          or (ngg_offsets_lost_total{job="learner"} > 0
            and on (job, instance) time() - ngg_process_start_time_seconds < 3600)
        labels:
          severity: critical
        annotations:
          summary: Retention deleted feedback or operators' changes before they were read.
          runbook: services/learner/runbook.md#nggfeedbacklost

      - alert: NggAccuracyFell
        expr: |
          sum(increase(ngg_live_outcomes_total{job="learner",outcome="right"}[1h]))
            / sum(increase(ngg_live_outcomes_total{job="learner"}[1h]))
          < sum(increase(ngg_live_outcomes_total{job="learner",outcome="right"}[1d] offset 1h))
            / sum(increase(ngg_live_outcomes_total{job="learner"}[1d] offset 1h)) - 0.1
          and sum(increase(ngg_live_outcomes_total{job="learner"}[1h])) >= 200
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Live accuracy in the past hour is ten points below that of the day before.
          runbook: services/learner/runbook.md#nggaccuracyfell

      - alert: NggDrift
        expr: |
          increase(ngg_drift_events_total{job="learner"}[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: A label changed its meaning, and its earlier posts were forgotten.
          runbook: services/learner/runbook.md#nggdrift

      - alert: NggHeadNotRenewed
        expr: |
          ngg_unseen_by_head{job="learner"} > 0
          and ngg_learner_active == 1
          unless on (job, instance) increase(ngg_retrainings_total[1h]) > 0
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: Feedback has waited six hours for a retraining.
          runbook: services/learner/runbook.md#nggheadnotrenewed

      - alert: NggHeadsRejected
        expr: |
          sum(increase(ngg_retrainings_total{job="learner",outcome="rejected"}[6h])) >= 3
          and sum(increase(ngg_retrainings_total{job="learner",outcome="promoted"}[6h])) == 0
        labels:
          severity: warning
        annotations:
          summary: Three or more new heads in six hours were rejected, and none promoted.
          runbook: services/learner/runbook.md#nggheadsrejected

      - alert: NggModelOverBudget
        expr: |
          ngg_model_bytes{job="learner"} > 1.1 * (ngg_model_allowance_bytes > 0)
          and ngg_learner_active == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The model stays above its part of the memory budget.
          runbook: services/learner/runbook.md#nggmodeloverbudget
