# A StatefulSet gives each pod a name and a volume that outlast it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: app
spec:
  serviceName: app
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      # 30 s for the application, and then more than Ferry's shutdown.timeout.
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: app
          image: app
      initContainers:
        # A sidecar (Kubernetes 1.29 or later) starts before the application, and stops after it.
        - name: ferry
          image: ferry
          restartPolicy: Always
          ports:
            - {name: ferry-health, containerPort: 7381}
          startupProbe:
            httpGet: {path: /readyz, port: 7381}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: 7381}
          livenessProbe:
            httpGet: {path: /healthz, port: 7381}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: ferry-config, mountPath: /etc/ferry, readOnly: true}
            - {name: ferry-data, mountPath: /var/lib/ferry}
            - {name: ferry-tmp, mountPath: /tmp}
      volumes:
        - {name: ferry-config, configMap: {name: ferry}}
        - {name: ferry-tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: ferry-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
