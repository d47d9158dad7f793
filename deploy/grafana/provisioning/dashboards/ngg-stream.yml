apiVersion: 1
providers:
  - name: ngg-stream
    type: file
    options:
      path: /var/lib/grafana/dashboards
