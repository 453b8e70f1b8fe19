apiVersion: v1
kind: Service
metadata: {name: nimbus}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: nimbus}
  ports: [{name: grpc, port: 6627}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nimbus}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: nimbus}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nimbus}
spec:
  serviceName: nimbus
  podManagementPolicy: Parallel
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: nimbus}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: nimbus}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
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
            matchLabels: {app.kubernetes.io/name: pampero, app.kubernetes.io/component: nimbus}
      containers:
        - name: nimbus
          image: pampero
          args: [nimbus, "--listen=0.0.0.0:6627", --advertise=$(POD).nimbus, --dir=/var/lib/pampero]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          envFrom:
            - configMapRef: {name: pampero}
          ports: [{name: grpc, containerPort: 6627}]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          # Kubernetes's own gRPC probes cannot present a certificate.
          startupProbe:
            exec: {command: [pampero, health, --live]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          readinessProbe:
            exec: {command: [pampero, health]}
            timeoutSeconds: 5
          # It does not depend on etcd, so an outage there restarts nothing.
          livenessProbe:
            exec: {command: [pampero, health, --live]}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/pampero}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: nimbus-tls, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
