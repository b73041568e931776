image:
  # No image is published: make one with `./dev image` and push it to a registry of yours.
  repository: orslot
  tag: "" # Defaults to the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads. All of them answer the webhook.
replicas: 2

# orslot's configuration file. The chart fills in leaderElection and takeResources.
config:
  schedulerName: orslot
  narrowFilter: true

# For both orslot and kube-scheduler. Scheduling resumes about leaseDuration after a crash.
leaderElection:
  leaseDuration: 10s
  renewDeadline: 7s
  retryPeriod: 1s

resources:
  requests: {cpu: 500m, memory: 256Mi}

# A probe, or one of its fields, is removed by null.
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2

kubeScheduler:
  image:
    repository: registry.k8s.io/kube-scheduler
    tag: "" # Defaults to the cluster's version, without a vendor's suffix.
  qps: 500
  burst: 1000
  # Such as --feature-gates=DRAExtendedResource=true. Give it the gates of the cluster's own.
  extraArgs: []
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  startupProbe:
    httpGet: {path: /livez, port: 10259, scheme: HTTPS}
    periodSeconds: 2
    timeoutSeconds: 5
    failureThreshold: 150
  livenessProbe:
    httpGet: {path: /livez, port: 10259, scheme: HTTPS}
    timeoutSeconds: 5
  # It passes once kube-scheduler has read the cluster, whether or not it leads.
  readinessProbe:
    httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
    periodSeconds: 5
    timeoutSeconds: 5

webhook:
  # Without the webhook orslot runs in advisory mode, and never changes a pod's resources.
  enabled: true
  # The API server connects to this port of the pods, so a firewall between them must allow it.
  port: 9443
  # In place of the Service, for an orslot that runs outside this chart: https://127.0.0.1:9443
  url: ""
  timeoutSeconds: 10
  # Left alone, like kube-system and the release's namespace.
  excludedNamespaces: []
  # Such as [nvidia.com/gpu]. Every pod that asks for one of these, or has a ResourceClaim, comes to
  # orslot, so that no other scheduler can give out the same device.
  takeResources: []
  # Of both webhook configurations.
  annotations:
    # Otherwise AKS edits their selectors, and Helm 4's next upgrade conflicts with that.
    admissions.enforcer/disabled: "true"
  certificate:
    # helm: made at install, valid for ten years, and kept over upgrades.
    # cert-manager: issued and renewed by it.
    # existing: you provide the Secret <name>-tls, with tls.crt, tls.key and ca.crt, and caBundle.
    source: helm
    # For cert-manager: an issuer of yours. The default is a CA of the chart's own.
    issuerRef: {}
    # For existing: the CA's certificate, as PEM.
    caBundle: ""

admissionPolicy:
  # Keeps tenants from forging a grant, removing the gate or resizing a pod past its shape.
  enabled: true
  # Exempt, as is anyone who may write an Allocation's status.
  exemptUsers: []

# An uninstall begins with a Job that stops the replicas and hands the waiting pods back.
ungateOnUninstall: true

networkPolicy:
  enabled: false
  # Peers that may reach each port. An empty list allows all.
  webhookFrom: []
  metricsFrom: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Alert rules for the Prometheus Operator. They need the serviceMonitor, or another scrape.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with the Grafana dashboard, labelled for Grafana's sidecar to find.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Has the API server serve the two Leases apart from bulk requests, which could starve them.
flowSchema:
  enabled: false
  # A PriorityLevelConfiguration. Every cluster has this one, for the control plane's own Leases.
  priorityLevel: leader-election
  matchingPrecedence: 1000

# Without a name, the pods get a class of the chart's own, with the highest priority below the
# system's. With createPriorityClass false as well, they get none.
priorityClassName: ""
createPriorityClass: true

# Where the platform gives the ids, as OpenShift does, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# Of every container.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# On every object, and on the pods.
commonLabels: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# Do not set this. Its absence shows that `--reuse-values` has kept an earlier chart's defaults.
valuesVersion: 2
