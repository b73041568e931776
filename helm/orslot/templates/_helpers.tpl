{{- define "orslot.name" -}}
{{ ternary .Release.Name (printf "%s-orslot" .Release.Name) (contains "orslot" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "orslot.selector" -}}
app.kubernetes.io/name: orslot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "orslot.labels" -}}
{{ include "orslot.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object that has the release's name and is in its namespace. */}}
{{- define "orslot.metadata" -}}
name: {{ include "orslot.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "orslot.labels" . | nindent 2 }}
{{- end }}

{{- define "orslot.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* v1.34.3-eks-113cf36 and v1.34.3+k3s1 both give v1.34.3. */}}
{{- define "orslot.kubeSchedulerImage" -}}
{{- $version := regexFind "[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version -}}
{{- with .Values.kubeScheduler.image }}{{ .repository }}:{{ .tag | default (print "v" $version) }}{{ end }}
{{- end }}

{{/* What the server's pods and the uninstall Job's have in common. */}}
{{- define "orslot.podSettings" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "orslot.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A selector's expression for the namespaces in which orslot may refuse anything. */}}
{{- define "orslot.tenantNamespaces" -}}
{{- $excluded := concat (list "kube-system" .Release.Namespace) .Values.webhook.excludedNamespaces | uniq -}}
{key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $excluded }}}
{{- end }}

{{- define "orslot.serviceHost" -}}
{{ include "orslot.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* In CEL, of a pod's annotations: any of orslot's that users write, but for a duration alone. */}}
{{- define "orslot.asksForUs" -}}
.exists(k, k == 'or_slot' || k.startsWith('orslot.io/') && !k.matches('^orslot[.]io/(duration|ticket|shape|grant|gpus|state|replacing|wake)$'))
{{- end }}
