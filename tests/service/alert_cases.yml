# For `promtool test rules`: each alert fires when it should, and at no other time.
rule_files: [../../src/leery/service/alerts.yml]
evaluation_interval: 1m
tests:
  - name: an episode alerts at once, and only while it is open
    interval: 1m
    input_series:
      - {series: 'leery_alarming{job="leery", instance="a"}', values: 0 0 1 1 0}
    alert_rule_test:
      - {alertname: LeeryEpisodeOpen, eval_time: 1m}
      - alertname: LeeryEpisodeOpen
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, severity: warning}
            exp_annotations:
              summary: Predictions on a differ from the reference.
              description: The sidecar's page says since when, in what way, and what accuracy may be.
      - {alertname: LeeryEpisodeOpen, eval_time: 4m}

  - name: harm pages at once, and a sidecar that dies does not give the all-clear
    interval: 1m
    input_series:
      - {series: 'leery_state{job="leery", instance="a", state="at_risk"}', values: 0 1 0 stale _x10 0}
      - {series: 'leery_state{job="leery", instance="a", state="hurt"}', values: 0 0 1 stale _x10 0}
    alert_rule_test:
      - {alertname: LeeryAtRisk, eval_time: 0m}
      - alertname: LeeryAtRisk
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, state: at_risk, severity: critical}
            exp_annotations:
              summary: The outputs of the model behind a point to harm.
              description: Label some recent rows and post them to /v1/labels, which will confirm or clear this.
      - {alertname: LeeryHurt, eval_time: 1m}
      - {alertname: LeeryAtRisk, eval_time: 2m}
      - alertname: LeeryHurt
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, state: hurt, severity: critical}
            exp_annotations:
              summary: Labels show that the model behind a has got worse.
              description: Act now. The sidecar's page says since when, and by how much.
      - {alertname: LeeryHurt, eval_time: 14m}

  - name: a harmless change warns once in either mode, and pages in neither
    interval: 1m
    input_series:
      - {series: 'leery_state{job="leery", instance="on-harm", state="changed"}', values: 1 1}
      - {series: 'leery_alarming{job="leery", instance="on-harm"}', values: 0 0}
      - {series: 'leery_state{job="leery", instance="on-change", state="changed"}', values: 1 1}
      - {series: 'leery_alarming{job="leery", instance="on-change"}', values: 1 1}
    alert_rule_test:
      - alertname: LeeryChanged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: leery, instance: on-harm, state: changed, severity: warning}
            exp_annotations:
              summary: Predictions on on-harm have changed, with no sign of harm.
              description: Look when there is time. If this is the new normal, post to /v1/rebaseline.
      - alertname: LeeryEpisodeOpen
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: leery, instance: on-change, severity: warning}
            exp_annotations:
              summary: Predictions on on-change differ from the reference.
              description: The sidecar's page says since when, in what way, and what accuracy may be.
      - {alertname: LeeryAtRisk, eval_time: 1m}
      - {alertname: LeeryHurt, eval_time: 1m}

  - name: a flood of bad rows alerts, and a trickle does not
    interval: 1m
    input_series:
      - {series: 'leery_rows_total{job="leery", instance="a"}', values: 0+100x10}
      - {series: 'leery_skipped_rows_total{job="leery", instance="a"}', values: 0+100x10}
      - {series: 'leery_rows_total{job="leery", instance="b"}', values: 0+100x10}
      - {series: 'leery_skipped_rows_total{job="leery", instance="b"}', values: 0+5x10}
    alert_rule_test:
      - alertname: LeerySkippingRows
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, severity: warning}
            exp_annotations:
              summary: Most rows posted to a are being skipped as bad. Is the model giving NaN?

  - name: one lost post of labels alerts for an hour
    interval: 1m
    input_series:
      - {series: 'leery_label_requests_total{job="leery", instance="a", outcome="refused"}', values: 0 1+0x70}
      - {series: 'leery_label_requests_total{job="leery", instance="a", outcome="accepted"}', values: 0+1x71}
    alert_rule_test:
      - alertname: LeeryLosingLabels
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, outcome: refused, severity: warning}
            exp_annotations:
              summary: Labels posted to a were not taken (refused).
              description: The sidecar's page gives the cause.
      - {alertname: LeeryLosingLabels, eval_time: 65m}

  - name: silence alerts after twenty minutes, and steady traffic never
    interval: 1m
    input_series:
      - {series: 'leery_last_row_timestamp_seconds{job="leery", instance="a"}', values: 0+60x10 600+0x30}
      - {series: 'leery_last_row_timestamp_seconds{job="leery", instance="b"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: LeerySilent, eval_time: 30m}
      - alertname: LeerySilent
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, severity: warning}
            exp_annotations:
              summary: No predictions have reached a lately, so nothing is being watched.

  - name: steady failures alert, and neither retries nor one bad body do
    interval: 1m
    input_series:
      - {series: 'leery_requests_total{job="leery", instance="a", outcome="failed"}', values: 0+5x20}
      - {series: 'leery_requests_total{job="leery", instance="a", outcome="repeated"}', values: 0+5x20}
      - {series: 'leery_requests_total{job="leery", instance="a", outcome="refused"}', values: 0 1+0x19}
    alert_rule_test:
      - {alertname: LeeryLosingBatches, eval_time: 4m}
      - alertname: LeeryLosingBatches
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, outcome: failed, severity: warning}
            exp_annotations:
              summary: Batches posted to a are not being watched (failed).
              description: Refused is a bad body, denied a wrong token or origin, and failed a fault of the disk.

  - name: posts that are denied access are lost too
    interval: 1m
    input_series:
      - {series: 'leery_requests_total{job="leery", instance="a", outcome="denied"}', values: 0+5x20}
      - {series: 'leery_label_requests_total{job="leery", instance="a", outcome="denied"}', values: 0 1+0x19}
    alert_rule_test:
      - alertname: LeeryLosingBatches
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, outcome: denied, severity: warning}
            exp_annotations:
              summary: Batches posted to a are not being watched (denied).
              description: Refused is a bad body, denied a wrong token or origin, and failed a fault of the disk.
      - alertname: LeeryLosingLabels
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, outcome: denied, severity: warning}
            exp_annotations:
              summary: Labels posted to a were not taken (denied).
              description: The sidecar's page gives the cause.

  - name: a sidecar that stays down alerts, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="leery", instance="a"}', values: 1 0+0x10}
      - {series: 'up{job="leery", instance="b"}', values: 1+0x4 0 0 1+0x4}
      - {series: 'up{job="other", instance="c"}', values: 0+0x11}
    alert_rule_test:
      - alertname: LeeryDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: leery, instance: a, severity: warning}
            exp_annotations:
              summary: The sidecar on a does not answer.

  - name: an alert names its model, and so does one that did not load
    interval: 1m
    input_series:
      - {series: 'leery_state{instance="a", model="fraud", state="at_risk"}', values: 1 1}
      - {series: 'leery_loaded{instance="a", model="fraud"}', values: 1 1}
      - {series: 'leery_loaded{instance="a", model="churn"}', values: 0 0}
    alert_rule_test:
      - alertname: LeeryAtRisk
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, model: fraud, state: at_risk, severity: critical}
            exp_annotations:
              summary: The outputs of the model behind a (fraud) point to harm.
              description: Label some recent rows and post them to /v1/models/fraud/labels, which will confirm or clear this.
      - alertname: LeeryNotLoaded
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, model: churn, severity: warning}
            exp_annotations:
              summary: churn did not load on a, so nothing is watching it.
              description: The sidecar's home page gives the cause.
