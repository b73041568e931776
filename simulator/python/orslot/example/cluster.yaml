# Two fast GPU nodes and two slow ones.
---
kind: Node
metadata: {name: a100-1, labels: {nvidia.com/gpu.product: a100}}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 2, pods: 110}
---
kind: Node
metadata: {name: a100-2, labels: {nvidia.com/gpu.product: a100}}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 2, pods: 110}
---
kind: Node
metadata: {name: t4-1, labels: {nvidia.com/gpu.product: t4}}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4, pods: 110}
---
kind: Node
metadata: {name: t4-2, labels: {nvidia.com/gpu.product: t4}}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4, pods: 110}
