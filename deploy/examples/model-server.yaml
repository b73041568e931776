# An inference server whose replicas fall back to cores, and move back when a GPU is free.
apiVersion: apps/v1
kind: Deployment
metadata: {name: server}
spec:
  replicas: 2
  selector: {matchLabels: {app: server}}
  template:
    metadata:
      labels: {app: server}
      annotations:
        orslot.io/move: "true"
        orslot.io/or_slot: |
          - {label: gpu, resources: {cpu: 2, nvidia.com/gpu: 1}, env: {DEVICE: cuda}}
          - {label: cpu, resources: {cpu: 8}, env: {DEVICE: cpu}}
    spec:
      containers:
        - {name: main, image: "busybox:1.37", command: [httpd, -f, -p, "8080"]}
