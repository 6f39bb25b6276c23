# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: an incident is one alert through an update, a new pod and a long restart, until it ends
    interval: 1m
    input_series:
      - series: theta_incident_open{job="theta",monitor="cards",group="g",incident="i",direction="up",instance="a",pod="a",node="m",pod_template_hash="1"}
        values: _x5 1x9 stale
      - series: theta_incident_open{job="theta",monitor="cards",group="g",incident="i",direction="up",instance="b",pod="b",node="n",pod_template_hash="2"}
        values: _x45 1x9 0x20
      - series: theta_incident_revision{job="theta",group="g",incident="i",instance="a",cause="psp=b",summary="psp=b went from 5% to 20%"}
        values: _x5 1x4 stale
      - series: theta_incident_revision{job="theta",group="g",incident="i",instance="a",cause="issuer=US-0",summary="issuer=US-0 went from 5% to 80%"}
        values: _x10 2x4 stale
    alert_rule_test:
      - eval_time: 30m
        alertname: ThetaIncident
        exp_alerts:
          - exp_labels:
              { job: theta, monitor: cards, group: g, incident: i, direction: up, severity: page }
            exp_annotations:
              summary: "cards: issuer=US-0 went from 5% to 80%"
              cause: issuer=US-0
              description: |
                Any worker's page shows the incident and the streams that it touches.
                It resolves when new data show that θ is back, or the new level has lasted.
    promql_expr_test:
      - expr: count_over_time(ALERTS[70m])
        eval_time: 70m
        exp_samples:
          - labels: '{alertname="ThetaIncident",alertstate="firing",job="theta",monitor="cards",group="g",incident="i",direction="up",severity="page"}'
            value: 50
      - { expr: ALERTS, eval_time: 4m }
      - { expr: ALERTS, eval_time: 55m }

  - name: a worker that lags keeps no incident open, and another group's end resolves none
    interval: 1m
    input_series:
      - { series: 'theta_incident_open{job="theta",group="g",incident="i",instance="a"}', values: 1x4 0x5 }
      - { series: 'theta_incident_open{job="theta",group="g",incident="i",instance="b"}', values: 1x10 }
      - { series: 'theta_incident_open{job="theta",group="h",incident="i",instance="a"}', values: 1x10 }
    promql_expr_test:
      - expr: count by (group) (ALERTS)
        eval_time: 8m
        exp_samples: [{ labels: '{group="h"}', value: 1 }]

  - name: data that stop are noticed, and data that flow are not
    interval: 1m
    input_series:
      - series: theta_observations_total{job="stopped",outcome="0"}
        values: 0+5x10 50x30
      - series: theta_observations_total{job="flowing",outcome="0"}
        values: 0+5x40
      - series: theta_observations_total{job="flowing",outcome="1"}
        values: 0x40
    promql_expr_test:
      - expr: &firing count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 24m
      - expr: *firing
        eval_time: 26m
        exp_samples: [{ labels: '{alertname="ThetaNoData",job="stopped"}', value: 1 }]

  - name: a monitor that has never had data is given its 15 minutes, beside one that has data
    interval: 1m
    input_series:
      - { series: 'theta_observations_total{job="theta",monitor="new"}', values: _x30 0x30 }
      - { series: 'theta_observations_total{job="theta",monitor="busy"}', values: 0+5x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 44m }
      - expr: count by (alertname, monitor) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: [{ labels: '{alertname="ThetaNoData",monitor="new"}', value: 1 }]

  - name: a monitor that has failed pages, though its process runs others
    interval: 1m
    input_series:
      - { series: 'theta_info{job="theta",monitor="failed"}', values: 1x10 }
      - { series: 'theta_ready{job="theta",monitor="failed"}', values: 0x10 }
      - { series: 'theta_info{job="theta",monitor="well"}', values: 1x10 }
      - { series: 'theta_ready{job="theta",monitor="well"}', values: 1x10 }
    promql_expr_test:
      - expr: count by (alertname, monitor) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: [{ labels: '{alertname="ThetaGroupDown",monitor="failed"}', value: 1 }]

  - name: notifications that wait long, are refused or have no sender page, and a short outage does not
    interval: 1m
    input_series:
      - { series: 'theta_notification_delay_seconds{job="long",receiver="slack-1"}', values: 0+60x10 }
      - { series: 'theta_notification_delay_seconds{job="short",receiver="slack-1"}', values: 0x7 0+60x2 }
      - series: theta_notifications_total{job="refused",receiver="slack-1",result="refused"}
        values: 0x4 1x5
      - { series: 'theta_notifier_ready{job="no-sender"}', values: 0x10 }
      - { series: 'theta_ready{job="no-sender"}', values: 1x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="ThetaNotificationsFailing",job="long"}', value: 1 }
          - { labels: '{alertname="ThetaNotificationsFailing",job="refused"}', value: 1 }
          - { labels: '{alertname="ThetaNotificationsFailing",job="no-sender"}', value: 1 }

  - name: lag that rises fires, and a backlog that shrinks does not
    interval: 1m
    input_series:
      - series: theta_consumer_lag_records{job="behind",partition="0"}
        values: 0+5000x30
      - series: theta_consumer_lag_records{job="catching-up",partition="0"}
        values: 9000000-5000x30
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="ThetaLagRising",job="behind"}', value: 1 }]

  - name: many rejects fire, and a few do not
    interval: 1m
    input_series:
      - { series: 'theta_records_total{job="many"}', values: 0+1000x20 }
      - { series: 'theta_rejected_total{job="many",reason="malformed_json"}', values: 0+50x20 }
      - { series: 'theta_records_total{job="few"}', values: 0+1000x20 }
      - { series: 'theta_rejected_total{job="few",reason="malformed_json"}', values: 0+1x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{ labels: '{alertname="ThetaRejectsHigh",job="many"}', value: 1 }]

  - name: a dead worker warns, and a dead group pages even when its targets are gone
    interval: 1m
    input_series:
      - { series: 'up{job="theta",instance="dead"}', values: 0x20 }
      - { series: 'up{job="not-ours",instance="dead"}', values: 0x20 }
      - { series: 'theta_info{job="theta",instance="alive"}', values: 1x20 }
      - { series: 'theta_ready{job="theta",instance="alive"}', values: 1x20 }
      - { series: 'theta_info{job="gone",instance="a"}', values: 1x4 stale }
      - { series: 'theta_ready{job="gone",instance="a"}', values: 1x4 stale }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="ThetaWorkerDown",job="theta"}', value: 1 }
          - { labels: '{alertname="ThetaGroupDown",job="gone"}', value: 1 }

  - name: a worker that makes no progress pages, alone or among others, steadily or not
    interval: 1m
    input_series:
      - { series: 'theta_info{job="alone",instance="a"}', values: 1x30 }
      - { series: 'theta_ready{job="alone",instance="a"}', values: 1x4 0x25 }
      - { series: 'theta_ready{job="among-others",instance="a"}', values: 1x30 }
      - { series: 'theta_ready{job="among-others",instance="b"}', values: 1x4 0x25 }
      # It counts, but its other stage fails again and again.
      - series: theta_ready{job="flapping",instance="a"}
        values: 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1
      - { series: 'theta_records_total{job="flapping",instance="a"}', values: 0+100x20 }
      - series: theta_ready{job="mostly-ready",instance="a"}
        values: 1 1 1 1 0 1 1 1 1 0 1 1 1 1 0 1 1 1 1 0 1
      - { series: 'theta_records_total{job="mostly-ready",instance="a"}', values: 0x20 }
    promql_expr_test:
      - expr: count by (alertname, job, instance) (ALERTS{alertstate="firing",severity="page"})
        eval_time: 18m
        exp_samples:
          - { labels: '{alertname="ThetaGroupDown",job="alone"}', value: 1 }
          - { labels: '{alertname="ThetaWorkerStalled",job="among-others",instance="b"}', value: 1 }
          - { labels: '{alertname="ThetaWorkerStalled",job="flapping",instance="a"}', value: 1 }
          - { labels: '{alertname="ThetaWorkerStalled",job="mostly-ready",instance="a"}', value: 1 }

  - name: a slow start, a rebalance now and then, and an idle topic page nobody
    interval: 1m
    input_series:
      - { series: 'theta_ready{job="starting",instance="a"}', values: 0x3 1x26 }
      - { series: 'theta_records_total{job="starting",instance="a"}', values: 0x30 }
      - series: theta_ready{job="rebalancing",instance="a"}
        values: 1x3 0 1x3 0 1x3 0 1x3 0 1x10
      - { series: 'theta_records_total{job="rebalancing",instance="a"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m }
