# A notebook: it starts at once if anything is free, is not evicted for another team, and ends after a day's work.
apiVersion: v1
kind: Pod
metadata:
  name: notebook
  annotations:
    orslot.io/time-limit: 8h
    orslot.io/or_slot: |
      - {label: gpu, resources: {cpu: 2, memory: 8Gi, nvidia.com/gpu: 1}}
      - {label: cpu, resources: {cpu: 2, memory: 8Gi}}
spec:
  restartPolicy: Never
  containers:
    - {name: main, image: jupyter/base-notebook}
