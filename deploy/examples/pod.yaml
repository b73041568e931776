# Runs on a GPU if one is free, and on more cores if not.
apiVersion: v1
kind: Pod
metadata:
  name: gpu-or-cpu
  annotations:
    orslot.io/or_slot: |
      - label: gpu
        resources: {cpu: 8, memory: 16Gi, nvidia.com/gpu: 1}
      - label: cpu
        resources: {cpu: 10, memory: 16Gi}
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sh, -c, 'echo "running in the shape $ORSLOT_SHAPE"']
