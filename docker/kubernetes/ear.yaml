# Two replicas with a GPU each, on one PostgreSQL database. docs/deploying.md has the steps: the secret `ear` and a key
# come first.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ear
spec:
  replicas: 2
  serviceName: ear-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: ear
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ear
    spec:
      # The service `ear` would set EAR_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Above the pause before the stop and the server's --shutdown-grace together.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ear
      containers:
        - name: ear
          image: registry.example.com/ear:cuda
          env:
            # Named, so that a failed download cannot leave the replicas with different models.
            - name: EAR_MODEL
              value: Qwen/Qwen3-4B-Instruct-2507
            - name: EAR_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: ear
                  key: database-url
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef:
                  name: ear
                  key: hf-token
                  optional: true
          ports:
            - name: http
              containerPort: 8080
          # Half an hour to download and load the model. After a restart, a download goes on where it stopped.
          startupProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          # Not /readyz: a restart does not bring a lost database back.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          # Requests keep coming until every proxy has heard that the pod is leaving.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests:
              cpu: "4"
              memory: 24Gi
              nvidia.com/gpu: 1
            limits:
              memory: 24Gi
              nvidia.com/gpu: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /data
            - name: models
              mountPath: /models
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    # Above --kv-disk.
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 30Gi
    - metadata:
        name: models
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
---
apiVersion: v1
kind: Service
metadata:
  name: ear
spec:
  selector:
    app.kubernetes.io/name: ear
  ports:
    - name: http
      port: 80
      targetPort: http
---
# Every replica by its own address, ready or not, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: ear-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: ear
  ports:
    - name: http
      port: 8080
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ear
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ear
