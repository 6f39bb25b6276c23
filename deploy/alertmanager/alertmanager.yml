# Alerts show at http://127.0.0.1:9093. To be told of them, give each receiver an integration,
# such as the one for Slack below.
templates: [theta.tmpl]

route:
  receiver: warnings
  # Each incident is a message of its own.
  group_by: [alertname, job, monitor, group, incident]
  group_wait: 10s
  # A resolution waits for up to this long.
  group_interval: 30s
  routes:
    - receiver: pages
      matchers: [severity="page"]

receivers:
  - name: warnings
  - name: pages
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack-url
    #     send_resolved: true
    #     title: '{{ template "theta.title" . }}'
    #     title_link: '{{ template "theta.link" . }}'
    #     text: '{{ template "theta.slack.text" . }}'
    #     fallback: '{{ template "theta.slack.text" . }}'
    #     mrkdwn_in: [pretext]

inhibit_rules:
  - source_matchers: [alertname="ThetaGroupDown"]
    target_matchers: ['alertname=~"ThetaWorkerDown|ThetaNoData|ThetaLagRising"']
    equal: [job, monitor]
