# Kubeflow Trainer 2: two nodes that start together. Each takes one H100 or two A100s.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-on-any-gpu
  labels: {trainer.kubeflow.org/framework: torch}
spec:
  # No podGroupPolicy is needed.
  mlPolicy: {numNodes: 2, torch: {}}
  template:
    spec:
      failurePolicy: {maxRestarts: 3}
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              backoffLimit: 0
              template:
                metadata:
                  annotations:
                    orslot.io/workers: auto
                    orslot.io/group-mix: "false"
                    # Trainer cannot see these GPUs, so each shape says how many processes to run.
                    orslot.io/or_slot: |
                      - label: h100
                        resources: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
                        nodeSelector: {nvidia.com/gpu.product: H100}
                        env: {PET_NPROC_PER_NODE: "1"}
                      - label: a100
                        resources: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 2}
                        nodeSelector: {nvidia.com/gpu.product: A100}
                        env: {PET_NPROC_PER_NODE: "2"}
                spec:
                  restartPolicy: Never
                  containers:
                    - name: node
                      image: registry.example.com/train:1
                      command: [torchrun, train.py]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: finetune
spec:
  runtimeRef: {kind: TrainingRuntime, name: torch-on-any-gpu}
