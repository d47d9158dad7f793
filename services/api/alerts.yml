groups:
  - name: ngg-api
    rules:
      - alert: NggApiDown
        expr: |
          absent(up{job="api"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No API process answers.
          runbook: services/api/runbook.md#nggapidown

      - alert: NggApiFailing
        expr: |
          sum(rate(ngg_api_requests_total{job="api",status=~"5.."}[5m]))
          / sum(rate(ngg_api_requests_total{job="api"}[5m])) > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Over 5% of API requests fail with a server error.
          runbook: services/api/runbook.md#nggapifailing

      - alert: NggApiOverloaded
        expr: |
          sum(rate(ngg_api_requests_total{job="api",status="429"}[5m]))
          / sum(rate(ngg_api_requests_total{job="api"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of API requests are turned away.
          runbook: services/api/runbook.md#nggapioverloaded
