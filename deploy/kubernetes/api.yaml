apiVersion: apps/v1
kind: Deployment
metadata:
  name: ngg-api
spec:
  # Request permits are counted in each pod.
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: ngg-stream
      app.kubernetes.io/component: api
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # The Service ngg-api would set NGG_API_PORT to a URL, and that is a setting's name.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: ngg-stream:0.1.0
          # Until `image` names your registry: never a stranger's image of the same name.
          imagePullPolicy: Never
          args: [run, api, --config, /etc/ngg/api.toml]
          envFrom:
            - secretRef: {name: ngg-servers}
          env:
            - name: NGG_API_TOKEN
              valueFrom:
                secretKeyRef: {name: ngg-api, key: token}
          ports:
            - {name: metrics, containerPort: 9464}
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            # The idle size plus twice the learner's memory_mb.
            limits: {cpu: "2", memory: 4608Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/ngg, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: ngg-config}
        - name: tmp
          # An archive of up to 2 GiB is unpacked here.
          emptyDir: {sizeLimit: 3Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: ngg-api
spec:
  selector:
    app.kubernetes.io/name: ngg-stream
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: 8080, targetPort: http}
