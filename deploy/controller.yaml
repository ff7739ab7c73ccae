# Generated from charts/kusync by `make generate`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kusync-controller
  namespace: "kusync-system"
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  # The old leader goes only once its successor stands by, so a broken upgrade leaves it running.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: kusync
      app.kubernetes.io/instance: "kusync"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kusync
        app.kubernetes.io/instance: "kusync"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: controller
    spec:
      serviceAccountName: kusync-controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: controller
          image: "kusync:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --leader-elect
            - --namespace=$(POD_NAMESPACE)
            - --metrics-addr=0.0.0.0:8080
            - --webhook-addr=0.0.0.0:9292
            - --cache-dir=/cache
            - --cache-size=4Gi
            - --log-format=json
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: KUSYNC_MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}
            - {name: RUST_LOG, value: "info"}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhook, containerPort: 9292}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: 4Gi}
        - name: tmp
          emptyDir: {sizeLimit: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: kusync-metrics
  namespace: "kusync-system"
  labels:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: kusync
    app.kubernetes.io/instance: "kusync"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
