# These assume one Prometheus job for each Theta group. A stream moves between workers, so its
# alerts leave out the labels that name a worker: instance and pod.
groups:
  - name: theta-streams
    rules:
      # Looks back, so that the series holds through a rebalance.
      - record: stream:theta_last_shift_timestamp_seconds:max
        expr: |
          max without (instance, pod) (
            max_over_time({__name__=~"theta_(stream_)?last_shift_timestamp_seconds"}[2m])
          )

      # The timestamp is in event time. A shift is news for 15 minutes if it happened just now,
      # if it is later than the one known before, or if the stream was not exported before and
      # the shift is recent by the data's own clock.
      - alert: ThetaShift
        expr: |
          stream:theta_last_shift_timestamp_seconds:max > 0
          and (
            stream:theta_last_shift_timestamp_seconds:max > time() - 900
            or
            stream:theta_last_shift_timestamp_seconds:max
              > max_over_time(stream:theta_last_shift_timestamp_seconds:max[6h] offset 15m)
            or (
              stream:theta_last_shift_timestamp_seconds:max
                > on (job) group_left () (max by (job) (theta_event_time_seconds) - 900)
              unless max_over_time(stream:theta_last_shift_timestamp_seconds:max[6h] offset 15m)
            )
          )
        labels:
          severity: warning
        annotations:
          summary: 'θ shifted {{ $labels.direction }} in {{ or $labels.stream "all" }}'
          description: |
            Open the stream on any worker's page for the onset, and θ before, after and expected.
            Ask what changed then: the population, the test, a release or the feed.

      - alert: ThetaThreshold
        expr: |
          max without (instance, pod) (
            max_over_time({__name__=~"theta_(stream_)?threshold_firing"}[2m])
          ) == 1
        labels:
          severity: page
        annotations:
          summary: 'θ is {{ $labels.side }} its threshold in {{ or $labels.stream "all" }}'
          description: |
            The evidence is more than chance: act as the threshold's owner intended.
            Any worker's page shows the current θ and which other streams are affected.
            It resolves when new data show that θ is back, not when data stop.

  - name: theta-workers
    rules:
      - record: job:theta_consumer_lag_records:sum
        expr: sum by (job) (theta_consumer_lag_records)

      - alert: ThetaNoData
        expr: sum by (job) (increase(theta_observations_total[10m])) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has counted nothing for 15 minutes"
          description: |
            With no lag in `theta status`, look at the producers.
            If records do arrive, see theta_rejected_total and theta_skipped_total.
            For a feed that comes daily or weekly, lengthen this rule's range.

      - alert: ThetaLagRising
        expr: |
          job:theta_consumer_lag_records:sum > 10000
          and deriv(job:theta_consumer_lag_records:sum[10m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} is falling behind its topic"
          description: |
            Estimates and alerts are late, and input may be lost to retention.
            If the workers use all their CPU, add workers, up to the number of partitions.
            If not, see theta_commit_duration_seconds and theta_recoveries_total.

      - alert: ThetaRejectsHigh
        expr: |
          sum by (job) (rate(theta_rejected_total[5m]))
            / sum by (job) (rate(theta_records_total[5m])) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} rejects {{ $value | humanizePercentage }} of its records"
          description: |
            Rejected records are not counted, so θ may be biased.
            The topic <group>.rejects names each one, with the reason in a header.
            Mend the producer, then send those records again.

      - alert: ThetaWorkerDown
        expr: |
          up == 0 and on (job, instance) (up{job=~"theta.*"} or last_over_time(theta_info[1d]))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer"
          description: |
            The other workers take over its share, and no count is lost.
            Its last log line gives the cause; exit code 2 means a wrong setting.

      # A stalled worker keeps its partitions, so the others cannot make up for it. Readiness is
      # judged over a range, or each ready moment would start the wait afresh. A group that is
      # never ready is left to ThetaGroupDown.
      - alert: ThetaWorkerStalled
        expr: |
          (
            avg_over_time(theta_ready[5m]) < 0.75
            or (min_over_time(theta_ready[5m]) == 0 and increase(theta_records_total[5m]) == 0)
          )
          and on (job) (max_over_time(theta_ready[5m]) == 1)
        for: 10m
        labels:
          severity: page
        annotations:
          summary: "The worker {{ $labels.instance }} of {{ $labels.job }} makes no progress"
          description: |
            Its share of the input waits in Kafka, and alerts wait with it.
            Ask its /readyz what it is doing, and read its log for the cause.
            Look for a quota, a slow link or a schema registry that refuses it.

      # Service discovery drops a dead worker, which then has no `up` to be 0.
      - alert: ThetaGroupDown
        expr: |
          group by (job) (last_over_time(theta_info[1d])) unless on (job) (theta_ready == 1)
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "No worker of {{ $labels.job }} is counting"
          description: |
            No shift or threshold alert can fire until one is. Input waits in Kafka.
            Ask a worker's /readyz what it is doing, and read its log for the cause.
            If the group was retired on purpose, silence this for a day.
