# A small cluster for `orslot match` and `orslot serve --cluster`. It is not for kubectl apply.
apiVersion: v1
kind: List
items:
  - kind: Node
    metadata:
      name: a100
      labels: {orslot.io/rack: r1, nvidia.com/gpu.product: A100}
      annotations:
        orslot.io/topology: |
          sockets:
            - {cpu: 18, memory: 64Gi, nvidia.com/gpu: 1}
            - {cpu: 18, memory: 64Gi, nvidia.com/gpu: 1}
    status:
      allocatable: {cpu: 36, memory: 128Gi, nvidia.com/gpu: 2}
  - kind: Node
    metadata:
      name: plain
      labels: {orslot.io/rack: r1}
    status:
      allocatable: {cpu: 16, memory: 64Gi}
  - kind: Node
    metadata:
      name: shared
      labels: {orslot.io/rack: r2, orslot.io/shared-gpus: "2"}
      annotations:
        orslot.io/resources: "{example.com/licence: 4}"
    status:
      allocatable: {cpu: 6, memory: 32Gi}
  - kind: Pod
    metadata: {name: database, namespace: default}
    spec:
      nodeName: plain
      containers:
        - name: main
          resources:
            requests: {cpu: 8, memory: 32Gi}
