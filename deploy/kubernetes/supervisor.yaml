apiVersion: v1
kind: Service
metadata: {name: supervisor}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: supervisor}
  ports: [{name: health, port: 6699}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: supervisor}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: supervisor}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: supervisor}
spec:
  serviceName: supervisor
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: supervisor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: supervisor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pod's first process then reaps whatever workers leave behind.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: supervisor}
      containers:
        # Workers run as the supervisor's own user here, and end with its container.
        - name: supervisor
          image: pampero
          args: [supervisor, --advertise=$(POD_IP), --slots=6700-6703, --health-port=6699, --dir=/var/lib/pampero]
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          envFrom:
            - configMapRef: {name: pampero}
          ports: [{name: health, containerPort: 6699}]
          # The scheduler gives out what the limits allow.
          resources:
            limits: {cpu: "2", memory: 4Gi}
          # Kubernetes's own gRPC probes cannot present a certificate.
          startupProbe:
            exec: {command: [sh, -c, "pampero health --live $POD_IP:6699"]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          readinessProbe:
            exec: {command: [sh, -c, "pampero health $POD_IP:6699"]}
            timeoutSeconds: 5
          # It does not depend on etcd, so an outage there restarts nothing.
          livenessProbe:
            exec: {command: [sh, -c, "pampero health --live $POD_IP:6699"]}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/pampero}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: supervisor-tls, defaultMode: 0440}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
