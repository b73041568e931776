# Made from helm/orslot by `./dev manifests`. Do not edit.
---
# Source: orslot/templates/priority-class.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: orslot
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
description: For orslot's own pods, so that the pods that it schedules cannot preempt it.
# The highest that Kubernetes allows outside its two system classes.
value: 1000000000
---
# Source: orslot/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orslot
  namespace: "orslot-system"
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: orslot
      app.kubernetes.io/instance: "orslot"
---
# Source: orslot/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: orslot
  namespace: "orslot-system"
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
---
# Source: orslot/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: orslot
  namespace: "orslot-system"
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
data:
  orslot.yaml: |
    leaderElection:
      followScheduler: true
      lease: orslot
      leaseDuration: 10s
      namespace: orslot-system
      renewDeadline: 7s
      retryPeriod: 1s
    narrowFilter: true
    schedulerName: orslot
  kube-scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection:
      qps: 500
      burst: 1000
    leaderElection:
      leaderElect: true
      resourceName: orslot-kube-scheduler
      resourceNamespace: "orslot-system"
      leaseDuration: 10s
      renewDeadline: 7s
      retryPeriod: 1s
    profiles:
      - schedulerName: "orslot"
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        bindVerb: bind
        preemptVerb: preempt
        # Only pods with soft preferences are scored, and those should count for more than ours.
        weight: 1
        nodeCacheCapable: true
        # If true, a bind that orslot refused would go to the default binder.
        ignorable: false
        # A group's first members wait in bind while the rest are being created.
        httpTimeout: 2m
---
# Source: orslot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: orslot
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
rules:
  - {apiGroups: [""], resources: [nodes, resourcequotas, limitranges], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/status, pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/binding, pods/eviction, events], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, devicetaintrules], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [patch]}
  # Owners and PodGroups: whether a pod would be made again, and a group's size.
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, patch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [patch]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs], verbs: [get]}
  - {apiGroups: [kubeflow.org], resources: [mpijobs], verbs: [get, list, watch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch]
  - {apiGroups: [orslot.io], resources: [allocations, holds, bumps], verbs: [list, watch]}
  - {apiGroups: [orslot.io], resources: [usagerecords, reports], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [orslot.io], resources: [histories], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [orslot.io], resources: [shapeprofiles], verbs: [get, list, watch]}
  - {apiGroups: [orslot.io], resources: [allocations/status, shapeprofiles/status], verbs: [patch]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, watch]}
---
# Source: orslot/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: orslot-view
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [orslot.io], resources: [reports, histories, holds, bumps], verbs: [get, list, watch]}
---
# Source: orslot/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: orslot-edit
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [orslot.io], resources: [holds], verbs: [create, update, patch, delete]}
---
# Source: orslot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: orslot
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "orslot"}
subjects: [{"kind":"ServiceAccount","name":"orslot","namespace":"orslot-system"}]
---
# Source: orslot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: orslot-kube-scheduler
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects: [{"kind":"ServiceAccount","name":"orslot","namespace":"orslot-system"}]
---
# Source: orslot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: orslot-volume-scheduler
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects: [{"kind":"ServiceAccount","name":"orslot","namespace":"orslot-system"}]
---
# Source: orslot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: orslot
  namespace: "orslot-system"
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [orslot, orslot-kube-scheduler]
    verbs: [get, update]
---
# Source: orslot/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: orslot
  namespace: "orslot-system"
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: orslot}
subjects: [{"kind":"ServiceAccount","name":"orslot","namespace":"orslot-system"}]
---
# Source: orslot/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: orslot
  namespace: "orslot-system"
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: orslot
    app.kubernetes.io/instance: "orslot"
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
    - {name: webhook, port: 9443, targetPort: webhook}
---
# Source: orslot/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orslot
  namespace: "orslot-system"
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: orslot
      app.kubernetes.io/instance: "orslot"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: orslot
        app.kubernetes.io/name: orslot
      annotations:
        checksum/config: 77ccfefff8eb27c19da6725eb419cb0dc9c2f8bfc5029536b0f69eb54fdc5d22
        kubectl.kubernetes.io/default-container: orslot
    spec:
      serviceAccountName: orslot
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: orslot
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: orslot
              app.kubernetes.io/instance: "orslot"
      containers:
        - name: orslot
          image: "orslot:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/orslot/config/orslot.yaml
            - --listen=127.0.0.1:8888
            - --metrics-listen=:9090
            - --leader-elect
            - --webhook-listen=:9443
            - --tls-cert=/etc/orslot/tls/tls.crt
            - --tls-key=/etc/orslot/tls/tls.key
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: metrics, containerPort: 9090}
            - {name: webhook, containerPort: 9443}
          startupProbe:
            failureThreshold: 150
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # The Service stops sending webhook calls before the server stops taking them.
            preStop: {sleep: {seconds: 3}}
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/orslot/config, readOnly: true}
            - {name: tls, mountPath: /etc/orslot/tls, readOnly: true}
        - name: kube-scheduler
          image: "registry.k8s.io/kube-scheduler:v1.34.3"
          command: [kube-scheduler]
          args:
            - --config=/etc/orslot/config/kube-scheduler.yaml
            # Its port only serves probes, so it needs no client CA from kube-system.
            - --authentication-skip-lookup
          startupProbe:
            failureThreshold: 150
            httpGet:
              path: /livez
              port: 10259
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /livez
              port: 10259
              scheme: HTTPS
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: 10259
              scheme: HTTPS
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/orslot/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: orslot}
        - name: tls
          secret: {secretName: orslot-tls}
---
# Source: orslot/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks run in the order of these names, and orslot should see the sidecars that others add.
  name: zz-orslot
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: annotated.pods.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
        - {key: orslot.io/managed, operator: NotIn, values: ["true"]}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      # Also a pod that has only what orslot writes, such as a grant: that is stripped.
      - name: has-our-annotations
        expression: >-
          object.metadata.?annotations.orValue({})
          .exists(k, k == 'or_slot' || k.startsWith('orslot.io/') && k != 'orslot.io/duration') ||
          object.spec.?schedulerName.orValue('') == "orslot" &&
          ('scheduling.x-k8s.io/pod-group' in object.metadata.?labels.orValue({}) ||
          'scheduling.k8s.io/group-name' in object.metadata.?annotations.orValue({}) ||
          has(object.spec.schedulingGroup))
    # A pod that got past the webhook would run without its shape.
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
  - name: managed.pods.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
        - {key: orslot.io/managed, operator: In, values: ["true"]}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    # A pod that got past the webhook would run without its shape.
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
  # Keeps a running group at the size that orslot has chosen, when its manifest is applied again.
  - name: sizes.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
    rules:
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets]}
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    matchConditions:
      - name: has-a-new-size
        expression: >-
          object.spec.?parallelism != oldObject.spec.?parallelism ||
          object.spec.?replicas != oldObject.spec.?replicas
      - name: has-shapes
        expression: >-
          oldObject.spec.template.?metadata.?annotations.orValue({})
          .exists(k, k in ['or_slot', 'orslot.io/or_slot', 'orslot.io/profile'])
    failurePolicy: Ignore
    sideEffects: None
  # Marks the Holds that administrators apply. `orslot hold` does that by itself.
  - name: holds.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [orslot.io], apiVersions: [v1alpha1], resources: [holds]}
    matchConditions:
      - name: is-not-marked
        expression: "!('orslot.io/administrators' in object.metadata.?annotations.orValue({}))"
      - name: may-bump
        expression: authorizer.group('orslot.io').resource('bumps').namespace(request.namespace).check('create').allowed()
    failurePolicy: Ignore
    sideEffects: None
---
# Source: orslot/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: orslot
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
webhooks:
  - name: annotated.workloads.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
        - {key: orslot.io/managed, operator: NotIn, values: ["true"]}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs]}
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments/scale, statefulsets/scale]}
    matchConditions:
      # Also where it is not on the pod template, which earns a warning.
      - name: has-a-request
        expression: >-
          request.?subResource.orValue('') == 'scale' ||
          (has(object.spec.jobTemplate)
          ? [object.?metadata, object.spec.jobTemplate.?metadata, object.spec.jobTemplate.spec.template.?metadata]
          : [object.?metadata, object.spec.template.?metadata])
          .exists(metadata, metadata.?annotations.orValue({})
          .exists(k, k == 'or_slot' || k.startsWith('orslot.io/') && !k.matches('^orslot[.]io/(duration|ticket|shape|grant|gpus|state|replacing|wake|worker-count|evicting|cleared|reserved|reserved-in-team)$')))
    # This is only an early answer: each pod is checked again when it is created.
    failurePolicy: Ignore
    sideEffects: None
  - name: managed.workloads.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
        - {key: orslot.io/managed, operator: In, values: ["true"]}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs]}
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments/scale, statefulsets/scale]}
    # This is only an early answer: each pod is checked again when it is created.
    failurePolicy: Ignore
    sideEffects: None
  # For groups whose pods these operators would never make all at once.
  - name: operators.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
    rules:
      - {operations: [CREATE], apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets]}
      - {operations: [CREATE], apiGroups: [ray.io], apiVersions: [v1], resources: [rayclusters, rayjobs, rayservices]}
      - {operations: [CREATE], apiGroups: [kubeflow.org], apiVersions: [v2beta1], resources: [mpijobs]}
      - {operations: [CREATE], apiGroups: [batch.volcano.sh], apiVersions: [v1alpha1], resources: [jobs]}
      - {operations: [CREATE, UPDATE], apiGroups: [trainer.kubeflow.org], apiVersions: [v1alpha1], resources: [trainingruntimes, clustertrainingruntimes]}
      - {operations: [CREATE, UPDATE], apiGroups: [leaderworkerset.x-k8s.io], apiVersions: [v1], resources: [leaderworkersets]}
    matchConditions:
      - name: has-a-new-spec
        expression: oldObject == null || oldObject.spec != object.spec
    failurePolicy: Ignore
    sideEffects: None
  # For the names of resources, which a schema cannot check. No namespaceSelector applies to it.
  - name: allocations.orslot.io
    admissionReviewVersions: [v1]
    timeoutSeconds: 10
    clientConfig:
      service:
        name: orslot
        namespace: "orslot-system"
        port: 9443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
        - {key: orslot.io/managed, operator: NotIn, values: ["true"]}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [orslot.io], apiVersions: [v1alpha1], resources: [allocations]}
    matchConditions:
      - name: has-terms
        expression: has(object.spec.guaranteed) || has(object.spec.limit) || has(object.spec.timeLimit)
    # A mistake that gets past it shows in the condition Valid.
    failurePolicy: Ignore
    sideEffects: None
---
# Source: orslot/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: orslot
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["kube-system","orslot-system"]}
    resourceRules:
      # A status update and a Binding can both write a pod's annotations.
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status, pods/resize]}
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings]}
  matchConditions:
    - name: not-exempt
      expression: >-
        !(request.userInfo.username in ["system:serviceaccount:orslot-system:orslot"])
  variables:
    # Whoever may write balances gains nothing by breaking these rules.
    - name: trusted
      expression: authorizer.group('orslot.io').resource('allocations').subresource('status').check('patch').allowed()
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: ours
      expression: >-
        variables.after.exists(k, k == 'or_slot' || k.startsWith('orslot.io/') && !k.matches('^orslot[.]io/(duration|ticket|shape|grant|gpus|state|replacing|wake|worker-count|evicting|cleared|reserved|reserved-in-team)$')) ||
        'orslot.io/state' in variables.after ||
        namespaceObject.metadata.?labels[?'orslot.io/managed'].orValue('') == 'true'
    - name: gated
      expression: object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'orslot.io/queue')
  validations:
    - message: only orslot may write the annotations orslot.io/ticket, shape, grant, gpus, state, replacing, wake, worker-count, evicting, cleared, reserved, reserved-in-team and extended
      reason: Forbidden
      expression: >-
        request.operation != 'CREATE' ||
        !variables.after.exists(k, k.matches('^orslot[.]io/(ticket|shape|grant|gpus|state|replacing|wake|worker-count|evicting|cleared|reserved|reserved-in-team|extended)$')) ||
        variables.trusted
    - message: or_slot and the orslot.io/ annotations are fixed once a pod exists
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' ||
        [variables.before, variables.after].all(annotations, annotations.all(k,
          !(k == 'or_slot' || k.startsWith('orslot.io/')) || k == 'orslot.io/extended' ||
          variables.before[?k] == variables.after[?k])) ||
        variables.trusted
    - message: only an administrator, who may bump, can extend a time limit
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' ||
        variables.before[?'orslot.io/extended'] == variables.after[?'orslot.io/extended'] ||
        variables.trusted || authorizer.group('orslot.io').resource('bumps').namespace(request.namespace).check('create').allowed()
    - message: a Binding may not give a pod an or_slot or orslot.io/ annotation
      reason: Forbidden
      expression: >-
        request.kind.kind != 'Binding' ||
        !variables.after.exists(k, k == 'or_slot' || k.startsWith('orslot.io/')) ||
        variables.trusted
    - message: only orslot may remove the scheduling gate orslot.io/queue
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || variables.gated ||
        !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'orslot.io/queue') ||
        variables.trusted
    - message: this pod has the resources that orslot granted and charges for, so it cannot be resized
      reason: Forbidden
      expression: request.?subResource.orValue('') != 'resize' || !variables.ours || variables.trusted
---
# Source: orslot/templates/hold-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: orslot-holds
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [orslot.io], apiVersions: [v1alpha1], resources: [holds]}
  matchConditions:
    - name: is-an-administrators
      expression: >-
        object != null && 'orslot.io/administrators' in object.metadata.?annotations.orValue({}) ||
        oldObject != null && 'orslot.io/administrators' in oldObject.metadata.?annotations.orValue({})
    # A Hold still goes with its workload, and with its namespace.
    - name: not-kubernetes-itself
      expression: >-
        request.userInfo.username != 'system:kube-controller-manager' &&
        !request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
  validations:
    - message: this is an administrator's Hold, so only someone who may bump can change or release it
      reason: Forbidden
      expression: authorizer.group('orslot.io').resource('bumps').namespace(request.namespace).check('create').allowed()
---
# Source: orslot/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: orslot
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: orslot
  validationActions: [Deny]
---
# Source: orslot/templates/hold-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: orslot-holds
  labels:
    app.kubernetes.io/instance: orslot
    app.kubernetes.io/name: orslot
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: orslot-holds
  validationActions: [Deny]
