# A Deployment, not a StatefulSet: all state is in Kafka.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: theta
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: theta
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9471"
    spec:
      automountServiceAccountToken: false
      # Or a service called theta would set THETA_PORT and others among the worker's options.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: worker
          image: theta-worker:0.1.0
          args: [run, --config, /etc/theta-config/theta.toml]
          envFrom:
            - secretRef:
                name: theta-notify
                optional: true
          ports:
            - name: http
              containerPort: 9471
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          # Passes while Kafka is away, since a restart would not help.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { cpu: "2", memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: kafka, mountPath: /etc/theta, readOnly: true }
            - { name: config, mountPath: /etc/theta-config, readOnly: true }
      volumes:
        - name: config
          configMap:
            name: theta
        - name: kafka
          secret:
            secretName: theta-kafka
            defaultMode: 288 # 0440
