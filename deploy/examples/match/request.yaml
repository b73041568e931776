within: socket
slots:
  - label: gpu
    resources: {cpu: 8, nvidia.com/gpu: 1}
  - label: cpu
    resources: {cpu: 10}
  - label: wide
    resources: {cpu: 24}
