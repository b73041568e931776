# Each pod takes the shape in which it would finish first, counting the wait.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completions: 2
  parallelism: 2
  template:
    metadata:
      annotations:
        orslot.io/or_slot: |
          select: fastest
          slots:
            - label: a100
              resources: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
              nodeSelector: {nvidia.com/gpu.product: A100}
              duration: 1h
              env: {BATCH_SIZE: "256"}
            - label: two-t4
              resources: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 2}
              nodeSelector: {nvidia.com/gpu.product: T4}
              duration: 3h
              env: {BATCH_SIZE: "64"}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, 'echo "training on $ORSLOT_SHAPE in batches of $BATCH_SIZE"']
