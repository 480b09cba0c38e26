# A place to run `ear-server keys create` while no server can start. It only waits: what `kubectl exec` prints stays out
# of the cluster's logs.
apiVersion: v1
kind: Pod
metadata:
  name: ear-first-key
spec:
  restartPolicy: Never
  enableServiceLinks: false
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: ear
      # The CUDA image's programs start only beside a GPU's driver.
      image: registry.example.com/ear:cpu
      command: [sleep, "600"]
      env:
        - name: EAR_DATABASE_URL
          valueFrom:
            secretKeyRef:
              name: ear
              key: database-url
      resources:
        requests:
          cpu: 100m
          memory: 256Mi
        limits:
          memory: 256Mi
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: data
          mountPath: /data
  volumes:
    - name: data
      emptyDir: {}
