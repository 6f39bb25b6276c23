# These assume one Prometheus job for each set of workers that share a config file or a group.
# Alerts keep only the labels that they name, so those that differ between workers, such as
# instance, pod, node and pod_template_hash, never make a second alert of the same thing.
groups:
  - name: theta-incidents
    rules:
      # An incident fires from when a worker shows it open until one shows it ended. Its series
      # going away, as while the workers restart, resolves nothing for a day.
      - alert: ThetaIncident
        expr: |
          max by (job, monitor, group, incident, direction) (
            max_over_time(theta_incident_open[1d])
          ) == 1
          unless on (job, group, incident) min_over_time(theta_incident_open[1d]) == 0
        labels:
          severity: page
        # The cause and the figures can change, so they are looked up, and are not labels.
        annotations:
          summary: >-
            {{ or $labels.monitor $labels.group }}:
            {{ range printf "topk(1, last_over_time(theta_incident_revision{group=%q,incident=%q}[1d]))"
            $labels.group $labels.incident | query }}{{ .Labels.summary }}{{ end }}
          cause: >-
            {{ range printf "topk(1, last_over_time(theta_incident_revision{group=%q,incident=%q}[1d]))"
            $labels.group $labels.incident | query }}{{ .Labels.cause }}{{ end }}
          description: |
            Any worker's page shows the incident and the streams that it touches.
            It resolves when new data show that θ is back, or the new level has lasted.

  - name: theta-workers
    rules:
      - record: job:theta_consumer_lag_records:sum
        expr: sum by (job, monitor) (theta_consumer_lag_records)

      # The second half keeps it from speaking of 15 minutes that it has not seen.
      - alert: ThetaNoData
        expr: |
          sum by (job, monitor) (increase(theta_observations_total[15m])) == 0
          and sum by (job, monitor) (last_over_time(theta_observations_total[5m] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.monitor $labels.job }} has counted nothing for 15 minutes"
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
          summary: "{{ or $labels.monitor $labels.job }} is falling behind its topic"
          description: |
            Estimates and alerts are late, and input may be lost to retention.
            If the workers use all their CPU, add workers, up to the number of partitions.
            If not, see theta_commit_duration_seconds and theta_recoveries_total.

      - alert: ThetaRejectsHigh
        expr: |
          sum by (job, monitor) (rate(theta_rejected_total[5m]))
            / sum by (job, monitor) (rate(theta_records_total[5m])) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.monitor $labels.job }} rejects {{ $value | humanizePercentage }} of its records"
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
          and on (job, monitor) (max_over_time(theta_ready[5m]) == 1)
        for: 10m
        labels:
          severity: page
        annotations:
          summary: "The worker {{ $labels.instance }} of {{ or $labels.monitor $labels.job }} makes no progress"
          description: |
            Its share of the input waits in Kafka, and alerts wait with it.
            Ask its /readyz what it is doing, and read its log for the cause.
            Look for a quota, a slow link or a schema registry that refuses it.

      # Service discovery drops a dead worker, which then has no `up` to be 0.
      - alert: ThetaGroupDown
        expr: |
          group by (job, monitor) (last_over_time(theta_info[1d])) unless on (job, monitor) (theta_ready == 1)
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "No worker of {{ or $labels.monitor $labels.job }} is counting"
          description: |
            No incident can open or end until one is. Input waits in Kafka.
            Ask a worker's /readyz what it is doing, and read its log for the cause.
            If it was retired on purpose, silence this for a day.

      - alert: ThetaNotificationsFailing
        expr: |
          max by (job, monitor, receiver) (theta_notification_delay_seconds) > 300
          or sum by (job, monitor, receiver) (
            increase(theta_notifications_total{result="refused"}[1h])
          ) > 0
          or max by (job, monitor) (max_over_time(theta_notifier_ready[5m])) == 0
          and on (job, monitor) min_over_time(theta_ready[5m] offset 1m) == 1
        for: 1m
        labels:
          severity: page
        annotations:
          summary: >-
            Incidents of {{ or $labels.monitor $labels.job }} do not reach
            {{ or $labels.receiver "any receiver" }}
          description: |
            The workers' logs say what the receiver answers. `theta notify` tries it by hand.
            Messages wait in Kafka, but for those that it has refused as malformed.
