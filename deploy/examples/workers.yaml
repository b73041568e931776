# Three workers that start together or not at all, each in either shape.
apiVersion: batch/v1
kind: Job
metadata:
  name: workers
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    metadata:
      annotations:
        orslot.io/workers: "3"
        orslot.io/or_slot: |
          - label: gpu
            resources: {cpu: 4, memory: 8Gi, nvidia.com/gpu: 1}
          - label: cpu
            resources: {cpu: 8, memory: 8Gi}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, 'echo "worker $JOB_COMPLETION_INDEX has the shape $ORSLOT_SHAPE"']
