{{/* The name of the StatefulSet and of the clients' Service, and the start of all others. */}}
{{- define "tidemark.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tidemark" .Release.Name) (contains "tidemark" .Release.Name) -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,51}$" $name) -}}
{{- fail (printf "%q cannot name a Service and a StatefulSet; give the release a name of up to 43 letters, digits and -, with a letter first" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "tidemark.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{/* Where clients reach the broker. */}}
{{- define "tidemark.host" -}}
{{ .Values.service.host | default (printf "%s.%s" (include "tidemark.name" .) (include "tidemark.domain" .)) }}
{{- end -}}

{{/* The name of every node, ready or not. With a pod's name before it, that of one. */}}
{{- define "tidemark.nodesHost" -}}
{{ include "tidemark.name" . }}-nodes.{{ include "tidemark.domain" . }}
{{- end -}}

{{- define "tidemark.labels" -}}
app.kubernetes.io/name: tidemark
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tidemark.selector" -}}
{{ include "tidemark.labels" . }}
app.kubernetes.io/component: broker
{{- end -}}

{{- define "tidemark.image" -}}
{{ required "image is required: build the repository's Dockerfile, push it, and give its name" .Values.image | quote }}
{{- end -}}

{{- define "tidemark.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* What every pod of the chart has. */}}
{{- define "tidemark.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $key, $value := pick .Values "imagePullSecrets" "serviceAccountName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The volume that has broker.toml, with the secrets beside it. */}}
{{- define "tidemark.configVolume" -}}
name: config
projected:
  defaultMode: 288 # 0440
  sources:
    - configMap: {name: {{ include "tidemark.name" . }}}
    {{- range .Values.secrets }}
    - secret: {name: {{ quote . }}}
    {{- end }}
{{- end -}}
