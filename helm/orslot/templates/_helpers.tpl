{{- define "orslot.name" -}}
{{ ternary .Release.Name (printf "%s-orslot" .Release.Name) (contains "orslot" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "orslot.selector" -}}
app.kubernetes.io/name: orslot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
The mapping at a path of the values, such as (list $ "webhook" "annotations"), or nothing if it is
empty. `--reuse-values` hides the defaults of keys that the earlier chart lacked, so then they are
read from defaults.yaml, a link to values.yaml.
*/}}
{{- define "orslot.mapping" -}}
{{- $root := first . }}
{{- $found := $root.Values | toJson | fromJson }}
{{- if not $found.valuesVersion }}
{{- $found = mergeOverwrite ($root.Files.Get "defaults.yaml" | fromYaml) $found }}
{{- end }}
{{- range rest . }}{{ $found = get $found . | default dict }}{{ end }}
{{- range $key, $value := $found }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $found $key }}{{ end }}
{{- end }}
{{- with $found }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* The same under the path's last key, as a field of an object. */}}
{{- define "orslot.field" -}}
{{- $key := last . }}
{{- with include "orslot.mapping" . }}{{ $key }}: {{- nindent 2 . }}{{ end }}
{{- end }}

{{/* An object's labels with further ones, from (list $ FURTHER). */}}
{{- define "orslot.labelsWith" -}}
{{- $root := first . }}
{{- $own := include "orslot.selector" $root | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- $_ = set $own "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- merge $own (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "orslot.labels" -}}
{{ include "orslot.labelsWith" (list . dict) }}
{{- end }}

{{/* What the values put on a pod. It has none of the selector's labels. */}}
{{- define "orslot.podLabels" -}}
{{- $labels := merge (dict) (.Values.podLabels | default dict) (.Values.commonLabels | default dict) }}
{{- omit $labels "app.kubernetes.io/name" "app.kubernetes.io/instance" | toYaml }}
{{- end }}

{{/* The name of the priority class that the chart makes, or nothing. */}}
{{- define "orslot.ownPriorityClass" -}}
{{- if and (not .Values.priorityClassName) (ne (toString .Values.createPriorityClass) "false") }}
{{- include "orslot.name" . }}
{{- end }}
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
{{- with include "orslot.mapping" (list . "podSecurityContext") -}}
securityContext: {{- nindent 2 . }}
{{- end }}
{{- with include "orslot.ownPriorityClass" . }}
priorityClassName: {{ . }}
{{- end }}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "orslot.containerSecurity" -}}
{{ include "orslot.field" (list . "securityContext") }}
{{- end }}

{{/* A selector's expression for the namespaces in which orslot may refuse anything. */}}
{{- define "orslot.tenantNamespaces" -}}
{{- $excluded := concat (list "kube-system" .Release.Namespace) .Values.webhook.excludedNamespaces | uniq -}}
{key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $excluded }}}
{{- end }}

{{- define "orslot.mayBump" -}}
authorizer.group('orslot.io').resource('bumps').namespace(request.namespace).check('create').allowed()
{{- end }}

{{- define "orslot.serviceHost" -}}
{{ include "orslot.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* In CEL, of a pod's annotations: any of orslot's that users write, but for a duration alone. */}}
{{- define "orslot.asksForUs" -}}
.exists(k, k == 'or_slot' || k.startsWith('orslot.io/') && !k.matches('^orslot[.]io/(duration|ticket|shape|grant|gpus|state|replacing|wake|worker-count|evicting|cleared|reserved|reserved-in-team)$'))
{{- end }}

{{- /* The end of a CEL condition, for the pod specs in `specs` that webhook.takeResources sends to us. */}}
{{- define "orslot.orIsTaken" -}}
{{- with .root.Values.webhook.takeResources -}}
{{- $config := $.root.Values.config -}}
{{- $others := dig "takeOverSchedulers" (list "gke.io/optimize-utilization-scheduler") $config -}}
|| {{ $.specs }}.exists(spec, spec.?nodeName.orValue('') == '' && spec.?schedulerName.orValue('') in {{ concat (list "" "default-scheduler" $config.schedulerName) $others | toJson }} && (has(spec.resourceClaims) || (spec.containers + spec.?initContainers.orValue([])).exists(c, c.?resources.?limits.orValue({}).exists(name, name in {{ toJson . }} || name.startsWith('deviceclass.resource.kubernetes.io/')))))
{{- end }}
{{- end }}
