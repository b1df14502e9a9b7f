# Prometheus alerting rules for `leery serve`. LeeryDown expects the scrape job to be called "leery".
groups:
  - name: leery
    rules:
      # No `for`: the monitor has its own budget of false alarms, so waiting would only add delay.
      - alert: LeeryEpisodeOpen
        expr: leery_alarming == 1
        labels:
          severity: warning
        annotations:
          summary: "Predictions on {{ $labels.instance }} differ from the reference."
          description: "The sidecar's page says since when, in what way, and what accuracy may be."

      - alert: LeerySilent
        expr: time() - leery_last_row_timestamp_seconds > 15 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "No predictions have reached {{ $labels.instance }} lately, so nothing is being watched."

      - alert: LeeryLosingBatches
        expr: increase(leery_requests_total{outcome=~"refused|failed"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Batches posted to {{ $labels.instance }} are not being watched ({{ $labels.outcome }})."
          description: "Refused posts have a bad body. Failed ones could not be stored, so check the disk."

      - alert: LeeryDown
        expr: up{job="leery"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The sidecar on {{ $labels.instance }} does not answer."
