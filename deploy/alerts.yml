# Counters are summed over replicas. What is read from the database is the same on each replica,
# so those rules take the maximum.
groups:
  - name: sigchart
    rules:
      - alert: SigchartDown
        expr: up{job="sigchart"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: The service or its database is down, or the scrape key was revoked.

      - alert: SigchartAlarm
        expr: max by (site, station, problem, severity) (sigchart_alarm_active) == 1
        annotations:
          summary: "{{ $labels.site }}: {{ $labels.problem }}{{ with $labels.station }} at {{ . }}{{ end }}"
          description: "GET /v1/sites/{{ $labels.site }}/alarms?active=true says what to do."

      - alert: SigchartRequestsFailing
        # determine-location answers 500 and 504 for a device that has no good fix.
        expr: |
          sum(rate(sigchart_http_requests_total{status=~"5..", route!~"/nlmf-loc/.*"}[5m]))
            / sum(rate(sigchart_http_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: major}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail"
          description: A 503 means overload or a busy database. The log has the cause of a 500.

      - alert: SigchartLocateSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(sigchart_http_request_duration_seconds_bucket{route="/v1/sites/{site}/locate"}[5m])
          )) > 0.25
        for: 10m
        labels: {severity: minor}
        annotations:
          summary: "One locate request in 100 takes over {{ $value | humanizeDuration }}"
          description: Add processes or replicas, or send smaller batches.

      - alert: SigchartFixesRefused
        expr: |
          sum by (site) (rate(sigchart_refusals_total[10m]))
            / (sum by (site) (rate(sigchart_refusals_total[10m]))
              + sum by (site) (rate(sigchart_fixes_total[10m]))) > 0.2
        for: 10m
        labels: {severity: major}
        annotations:
          summary: "{{ $labels.site }}: {{ $value | humanizePercentage }} of measurements get no fix"
          description: The `reason` of sigchart_refusals_total says why. Check the stations' health.

      - alert: SigchartUncertaintyGrew
        expr: |
          sum by (site) (rate(sigchart_fix_radius90_meters_sum[30m]))
            / sum by (site) (rate(sigchart_fix_radius90_meters_count[30m]))
            > 2 * max by (site) (sigchart_active_model_error_meters{statistic="p90"})
        for: 30m
        labels: {severity: minor}
        annotations:
          summary: "{{ $labels.site }}: fixes are half as certain as when the model was trained"
          description: Check the stations' health, then survey where devices now go.

      - alert: SigchartFixesStopped
        expr: |
          sum by (site) (rate(sigchart_fixes_total[10m])) == 0
            and sum by (site) (rate(sigchart_fixes_total[1h] offset 10m)) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: fixes have stopped"
          description: Unless the site is idle, check the radios and whatever forwards their data.

      - alert: SigchartJobWaiting
        expr: time() - min by (site) (sigchart_oldest_queued_job_timestamp_seconds) > 3600
        labels: {severity: minor}
        annotations:
          summary: "{{ $labels.site }}: a training job has waited for over an hour"
          description: Start a worker, or add one.

      - alert: SigchartWebhookFailing
        expr: max by (webhook) (sigchart_webhook_failures) > 0
        for: 10m
        labels: {severity: minor}
        annotations:
          summary: "Webhook {{ $labels.webhook }} cannot be delivered to"
          description: "GET /v1/webhooks/{{ $labels.webhook }} has the last error."

      - alert: SigchartEventsDropped
        expr: sum(increase(sigchart_webhook_deliveries_total{outcome="dropped"}[10m])) > 0
        labels: {severity: major}
        annotations:
          summary: Events were dropped from a webhook's backlog
          description: GET /v1/webhooks shows whose receiver is down or too slow.
