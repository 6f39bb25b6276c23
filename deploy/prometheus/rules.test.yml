# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

# The clock starts at 0, so a timestamp of 3600 is the 60th minute.
tests:
  - name: a stream's first shift fires, with its labels, and ends after 15 minutes
    interval: 1m
    input_series:
      - series: theta_stream_last_shift_timestamp_seconds{job="theta",instance="a",region="north",stream="region=north",direction="up"}
        values: _x60 3600x30
      - series: theta_last_shift_timestamp_seconds{job="theta",instance="a",direction="up"}
        values: 0x90
    alert_rule_test:
      - eval_time: 61m
        alertname: ThetaShift
        exp_alerts:
          - exp_labels:
              { job: theta, region: north, stream: region=north, direction: up, severity: warning }
            exp_annotations:
              summary: θ shifted up in region=north
              description: |
                Open the stream on any worker's page for the onset, and θ before, after and expected.
                Ask what changed then: the population, the test, a release or the feed.
    promql_expr_test:
      - { expr: ALERTS, eval_time: 1m }
      - { expr: ALERTS, eval_time: 76m }

  - name: a rebalance does not bring back an old shift
    interval: 1m
    input_series:
      - series: theta_last_shift_timestamp_seconds{job="theta",instance="a",pod="a",direction="up"}
        values: 60x59 stale
      - series: theta_last_shift_timestamp_seconds{job="theta",instance="b",pod="b",direction="up"}
        values: _x65 60x30
    promql_expr_test:
      - { expr: "count_over_time(ALERTS[65m])", eval_time: 90m }

  - name: a shift in data that arrive hours late fires when it is found
    interval: 1m
    input_series:
      - series: theta_last_shift_timestamp_seconds{job="theta",instance="a",direction="down"}
        values: 0x179 600x30
      # Past the cap: exported only once it has shifted.
      - series: theta_stream_last_shift_timestamp_seconds{job="theta",instance="a",stream="k=new",direction="up"}
        values: _x180 4900x30
      - series: theta_stream_last_shift_timestamp_seconds{job="theta",instance="a",stream="k=old",direction="up"}
        values: _x180 600x30
      - series: theta_event_time_seconds{job="theta",instance="a"}
        values: 5000x210
    promql_expr_test:
      - expr: count by (alertname, stream) (ALERTS)
        eval_time: 181m
        exp_samples:
          - { labels: '{alertname="ThetaShift"}', value: 1 }
          - { labels: '{alertname="ThetaShift",stream="k=new"}', value: 1 }
      - { expr: ALERTS, eval_time: 200m }

  - name: a threshold pages, holds through a rebalance and resolves
    interval: 30s
    input_series:
      - series: theta_threshold_firing{job="theta",instance="a",side="above"}
        values: 0x9 1x9 stale
      - series: theta_threshold_firing{job="theta",instance="b",side="above"}
        values: _x22 1x9 0x20
    promql_expr_test:
      - { expr: ALERTS, eval_time: 4m }
      - expr: count_over_time(ALERTS[9m30s])
        eval_time: 15m
        exp_samples:
          - labels: '{alertname="ThetaThreshold",alertstate="firing",job="theta",side="above",severity="page"}'
            value: 10
      - { expr: ALERTS, eval_time: 20m }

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
        eval_time: 20m
      - expr: *firing
        eval_time: 26m
        exp_samples: [{ labels: '{alertname="ThetaNoData",job="stopped"}', value: 1 }]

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
