# Twelve trials that start one by one, each in whichever shape it can get.
apiVersion: batch/v1
kind: Job
metadata: {name: sweep}
spec:
  completionMode: Indexed
  completions: 12
  parallelism: 12
  template:
    metadata:
      labels: {sweep: lr}
      annotations:
        orslot.io/duration: 1h
        orslot.io/or_slot: |
          - {label: gpu, speed: 1, resources: {cpu: 8, nvidia.com/gpu: 1}}
          - {label: cpu, speed: 0.75, resources: {cpu: 10}}
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: "busybox:1.37", command: [sh, -c, "echo trial $JOB_COMPLETION_INDEX"]}
