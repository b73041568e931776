{{- /* The start of one webhook: where it is served and which namespaces it hears from. */}}
{{- define "orslot.webhook" -}}
admissionReviewVersions: [v1]
timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
clientConfig:
  {{- if .root.Values.webhook.url }}
  url: {{ print .root.Values.webhook.url .path | quote }}
  {{- else }}
  service:
    name: {{ include "orslot.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
    port: {{ .root.Values.webhook.port }}
    path: {{ .path }}
  {{- end }}
  {{- with .caBundle }}
  caBundle: {{ . }}
  {{- end }}
namespaceSelector:
  matchExpressions:
    - {{ include "orslot.tenantNamespaces" .root }}
    {{- if ne .scope "any" }}
    - {key: orslot.io/managed, operator: {{ ternary "In" "NotIn" (eq .scope "managed") }}, values: ["true"]}
    {{- end }}
{{- end }}

{{- define "orslot.webhookMetadata" -}}
labels: {{- include "orslot.labels" . | nindent 2 }}
{{- $annotations := include "orslot.mapping" (list . "webhook" "annotations") | fromYaml }}
{{- if eq .Values.webhook.certificate.source "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print .Release.Namespace "/" (include "orslot.name" .)) }}
{{- end }}
{{- with $annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- $name := include "orslot.name" . }}
{{- $caBundle := b64enc .Values.webhook.certificate.caBundle }}

{{- /* The Secret is in this file because the webhooks must carry the CA that is generated for it. */}}
{{- if eq .Values.webhook.certificate.source "helm" }}
{{- $files := (lookup "v1" "Secret" .Release.Namespace (print $name "-tls")).data }}
{{- if not $files }}
{{- $host := include "orslot.serviceHost" . }}
{{- $ca := genCA (print $name "-ca") 3650 }}
{{- $pair := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $files = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $caBundle = get $files "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-tls
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "orslot.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $files | nindent 2 }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Webhooks run in the order of these names, and orslot should see the sidecars that others add.
  name: zz-{{ $name }}
  {{- include "orslot.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range $scope := list "annotated" "managed" }}
  - name: {{ $scope }}.pods.orslot.io
    {{- include "orslot.webhook" (dict "root" $ "scope" $scope "path" "/mutate" "caBundle" $caBundle) | nindent 4 }}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- if eq $scope "annotated" }}
    matchConditions:
      # Also a pod that has only what orslot writes, such as a grant: that is stripped.
      - name: has-our-annotations
        expression: >-
          object.metadata.?annotations.orValue({})
          .exists(k, k == 'or_slot' || k.startsWith('orslot.io/') && k != 'orslot.io/duration') ||
          object.spec.?schedulerName.orValue('') == {{ toJson $.Values.config.schedulerName }} &&
          ('scheduling.x-k8s.io/pod-group' in object.metadata.?labels.orValue({}) ||
          'scheduling.k8s.io/group-name' in object.metadata.?annotations.orValue({}) ||
          has(object.spec.schedulingGroup))
          {{- with include "orslot.orIsTaken" (dict "root" $ "specs" "[object.spec]") }}
          {{ . }}
          {{- end }}
    {{- end }}
    # A pod that got past the webhook would run without its shape.
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
  {{- end }}
  # Keeps a running group at the size that orslot has chosen, when its manifest is applied again.
  - name: sizes.orslot.io
    {{- include "orslot.webhook" (dict "root" $ "scope" "any" "path" "/mutate" "caBundle" $caBundle) | nindent 4 }}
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
    {{- include "orslot.webhook" (dict "root" $ "scope" "any" "path" "/mutate" "caBundle" $caBundle) | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [orslot.io], apiVersions: [v1alpha1], resources: [holds]}
    matchConditions:
      - name: is-not-marked
        expression: "!('orslot.io/administrators' in object.metadata.?annotations.orValue({}))"
      - name: may-bump
        expression: {{ include "orslot.mayBump" $ }}
    failurePolicy: Ignore
    sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  {{- include "orslot.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- range $scope := list "annotated" "managed" }}
  - name: {{ $scope }}.workloads.orslot.io
    {{- include "orslot.webhook" (dict "root" $ "scope" $scope "path" "/validate" "caBundle" $caBundle) | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets]}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs]}
      - {operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments/scale, statefulsets/scale]}
    {{- if eq $scope "annotated" }}
    matchConditions:
      # Also where it is not on the pod template, which earns a warning.
      - name: has-a-request
        expression: >-
          request.?subResource.orValue('') == 'scale' ||
          (has(object.spec.jobTemplate)
          ? [object.?metadata, object.spec.jobTemplate.?metadata, object.spec.jobTemplate.spec.template.?metadata]
          : [object.?metadata, object.spec.template.?metadata])
          .exists(metadata, metadata.?annotations.orValue({})
          {{ include "orslot.asksForUs" $ }})
          {{- $specs := "[has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template.spec : object.spec.template.spec]" }}
          {{- with include "orslot.orIsTaken" (dict "root" $ "specs" $specs) }}
          {{ . }}
          {{- end }}
    {{- end }}
    # This is only an early answer: each pod is checked again when it is created.
    failurePolicy: Ignore
    sideEffects: None
  {{- end }}
  # For groups whose pods these operators would never make all at once.
  - name: operators.orslot.io
    {{- include "orslot.webhook" (dict "root" $ "scope" "any" "path" "/validate" "caBundle" $caBundle) | nindent 4 }}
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
    {{- include "orslot.webhook" (dict "root" $ "scope" "annotated" "path" "/validate" "caBundle" $caBundle) | nindent 4 }}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [orslot.io], apiVersions: [v1alpha1], resources: [allocations]}
    matchConditions:
      - name: has-terms
        expression: has(object.spec.guaranteed) || has(object.spec.limit) || has(object.spec.timeLimit)
    # A mistake that gets past it shows in the condition Valid.
    failurePolicy: Ignore
    sideEffects: None
{{- end }}
