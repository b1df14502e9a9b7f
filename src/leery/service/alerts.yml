# Prometheus alerting rules for `leery serve`. LeeryDown expects the scrape job to be called "leery".
# Harm has the severity "critical", which should page someone. All the rest has "warning".
groups:
  - name: leery
    rules:
      # The first four have no `for`: the monitor has its own budget of false alarms, so waiting would only add delay.
      # With `last_over_time`, a sidecar that restarts or dies during an incident does not give the all-clear.
      - alert: LeeryHurt
        expr: last_over_time(leery_state{state="hurt"}[1h]) == 1
        labels:
          severity: critical
        annotations:
          summary: "Labels show that the model behind {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} has got worse."
          description: "Act now. The sidecar's page says since when, and by how much."

      - alert: LeeryAtRisk
        expr: last_over_time(leery_state{state="at_risk"}[1h]) == 1
        labels:
          severity: critical
        annotations:
          summary: "The outputs of the model behind {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} point to harm."
          description: "Label some recent rows and post them to /v1{{ with $labels.model }}/models/{{ . }}{{ end }}/labels, which will confirm or clear this."

      # Under --alarm-on change, as without labels in the reference, every change opens an episode.
      - alert: LeeryEpisodeOpen
        expr: leery_alarming == 1
        labels:
          severity: warning
        annotations:
          summary: "Predictions on {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} differ from the reference."
          description: "The sidecar's page says since when, in what way, and what accuracy may be."

      # Under --alarm-on harm, which is the default, a harmless change opens none.
      - alert: LeeryChanged
        expr: leery_state{state="changed"} == 1 unless ignoring (state) leery_alarming == 1
        labels:
          severity: warning
        annotations:
          summary: "Predictions on {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} have changed, with no sign of harm."
          description: "Look when there is time. If this is the new normal, post to /v1{{ with $labels.model }}/models/{{ . }}{{ end }}/rebaseline."

      - alert: LeerySilent
        expr: time() - leery_last_row_timestamp_seconds > 15 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "No predictions have reached {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} lately, so nothing is being watched."

      - alert: LeeryLosingBatches
        expr: increase(leery_requests_total{outcome=~"refused|denied|failed"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Batches posted to {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} are not being watched ({{ $labels.outcome }})."
          description: "Refused is a bad body, denied a wrong token or origin, and failed a fault of the disk."

      - alert: LeerySkippingRows
        expr: increase(leery_skipped_rows_total[5m]) > increase(leery_rows_total[5m]) / 2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Most rows posted to {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} are being skipped as bad. Is the model giving NaN?"

      # Labels may come once a day, so a single lost post counts.
      - alert: LeeryLosingLabels
        expr: increase(leery_label_requests_total{outcome=~"refused|denied|failed"}[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Labels posted to {{ $labels.instance }}{{ with $labels.model }} ({{ . }}){{ end }} were not taken ({{ $labels.outcome }})."
          description: "The sidecar's page gives the cause."

      - alert: LeeryNotLoaded
        expr: leery_loaded == 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} did not load on {{ $labels.instance }}, so nothing is watching it."
          description: "The sidecar's home page gives the cause."

      - alert: LeeryDown
        expr: up{job="leery"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The sidecar on {{ $labels.instance }} does not answer."
