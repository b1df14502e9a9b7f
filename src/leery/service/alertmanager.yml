# Alertmanager's configuration for leery's rules: harm goes to one Slack channel, and warnings to another.
# Each of the files named below holds the address of that channel's incoming webhook.
route:
  receiver: warnings
  group_by: [alertname, instance, model]
  group_wait: 1m  # long enough for a page about the same incident to arrive, and silence the warning
  repeat_interval: 24h
  routes:
    - matchers: ['severity="critical"']
      receiver: pages
      group_wait: 0s
      repeat_interval: 4h

inhibit_rules:
  # When labels confirm the harm, "LeeryAtRisk is resolved" would read as good news.
  - source_matchers: ['alertname="LeeryHurt"']
    target_matchers: ['alertname="LeeryAtRisk"']
    equal: [instance, model]
  # While there is harm, nobody needs to be told that there is a change.
  - source_matchers: ['alertname=~"LeeryHurt|LeeryAtRisk"']
    target_matchers: ['alertname=~"LeeryEpisodeOpen|LeeryChanged"']
    equal: [instance, model]

receivers:
  - name: pages
    slack_configs:
      - &message
        api_url_file: slack-pages.url
        send_resolved: true
        title: "{{ .CommonLabels.alertname }} is {{ .Status }}"
        title_link: "http://{{ .CommonLabels.instance }}/{{ with .CommonLabels.model }}v1/models/{{ . }}/{{ end }}"
        text: "{{ if .Alerts.Firing }}{{ .CommonAnnotations.summary }} {{ .CommonAnnotations.description }}{{ end }}"
  - name: warnings
    slack_configs:
      - <<: *message
        api_url_file: slack-warnings.url
