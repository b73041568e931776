# For the cluster's own kube-scheduler, with orslot on the same host. See docs/operating.md.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    preemptVerb: preempt
    weight: 150
    nodeCacheCapable: true
    ignorable: false
    # A group's first members wait in bind while the rest are being created.
    httpTimeout: 2m
