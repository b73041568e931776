# Four replicas, each with a quarter of a card on a node labelled orslot.io/shared-gpus.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  replicas: 4
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
      annotations:
        orslot.io/or_slot: |
          - label: quarter-gpu
            resources: {cpu: 1, memory: 2Gi, nvidia.com/gpu: 0.25}
          - label: cpu
            resources: {cpu: 6, memory: 2Gi}
            after: 5m
    spec:
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, 'echo "serving on card $NVIDIA_VISIBLE_DEVICES"; sleep infinity']
