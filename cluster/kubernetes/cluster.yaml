# A cluster for the Dask Kubernetes operator, over TLS, reachable only inside Kubernetes.
# Name your own registry in `image`, then:
#   cluster/make-tls tls
#   kubectl create secret generic dlr-tls --from-file=tls/
#   kubectl apply -f cluster/kubernetes/cluster.yaml
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dlr
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: registry.example/dlr:latest
          args:
            [dask, scheduler, --host, $(POD_IP), --port, "8786", --dashboard-address, "127.0.0.1:0"]
          env:
            - {name: DASK_CONFIG, value: /tls/container.yaml}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: dlr-tls}}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dlr
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
  worker:
    replicas: 2
    spec:
      containers:
        - name: worker
          image: registry.example/dlr:latest
          args:
            [dask, worker, --name, $(DASK_WORKER_NAME), --host, $(POD_IP), --nthreads, "2",
             --memory-limit, 8GiB, --local-directory, /cache, --dashboard-address, "127.0.0.1:0"]
          env:
            - {name: DASK_CONFIG, value: /tls/container.yaml}
            # The operator's own value would say tcp://.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://dlr-scheduler:8786"}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          envFrom:
            - secretRef: {name: dlr-storage, optional: true} # AWS_ACCESS_KEY_ID and the like
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: cache, mountPath: /cache}
      volumes:
        - {name: tls, secret: {secretName: dlr-tls}}
        - {name: cache, emptyDir: {}}
