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
              description: Refused posts have a bad body. Failed ones could not be stored, so check the disk.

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
