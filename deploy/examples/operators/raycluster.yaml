# A head and two workers that start together. Each worker takes one H100 or two A100s.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      metadata:
        annotations:
          orslot.io/workers: auto
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.46.0-gpu
            resources:
              limits: {cpu: 1, memory: 4Gi}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 0
      maxReplicas: 2
      rayStartParams: {}
      template:
        metadata:
          annotations:
            orslot.io/workers: auto
            orslot.io/or_slot: |
              - label: h100
                resources: {nvidia.com/gpu: 1}
                nodeSelector: {nvidia.com/gpu.product: H100}
              - label: a100
                resources: {nvidia.com/gpu: 2}
                nodeSelector: {nvidia.com/gpu.product: A100}
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.46.0-gpu
              # KubeRay passes these to `ray start`, so leave out what the shapes set.
              resources:
                limits: {cpu: 4, memory: 16Gi}
