# Name your own image. The job file should keep its data and registry on object storage.
#   kubectl create configmap dlr-job --from-file=job.toml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dlr-retrain
spec:
  schedule: "30 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 10800
      # The pauses double from 10 s, so the later tries outlast a killed pod's lease of 60 s.
      backoffLimit: 4
      # Only a failure of the environment can come out differently.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: retrain, operator: In, values: [2, 3, 4]}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: retrain
              image: registry.example/dlr:latest
              args: [dlr, retrain, /job/job.toml]
              envFrom:
                - secretRef: {name: dlr-storage, optional: true}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {memory: 4Gi}
              volumeMounts:
                - {name: job, mountPath: /job, readOnly: true}
          volumes:
            - {name: job, configMap: {name: dlr-job}}
