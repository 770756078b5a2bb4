# One training run on the cluster of cluster.yaml. Name your own image, data and target.
apiVersion: v1
kind: Pod
metadata:
  name: dlr-train
spec:
  restartPolicy: Never
  containers:
    - name: driver
      image: registry.example/dlr:latest
      args:
        [dlr, train, "s3://BUCKET/train", --target, "y", -o, "s3://BUCKET/model.dlr",
         --scheduler, "tls://dlr-scheduler:8786"]
      env:
        - {name: DASK_CONFIG, value: /tls/container.yaml}
      envFrom:
        - secretRef: {name: dlr-storage, optional: true}
      resources:
        requests: {cpu: "1", memory: 4Gi}
        limits: {memory: 4Gi}
      volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
  volumes:
    - {name: tls, secret: {secretName: dlr-tls}}
