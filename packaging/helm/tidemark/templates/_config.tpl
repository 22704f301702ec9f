{{/* The text of broker.toml, which all nodes share. */}}
{{- define "tidemark.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $taken := dict "listen" (list "name_server" "broker" "vip" "grpc" "admin" "advertise") "replication" (list "node" "peers" "listen") -}}
{{- range $table, $keys := $taken -}}
  {{- range $keys -}}
    {{- if hasKey (get $config $table | default dict) . -}}
      {{- fail (printf "config.%s.%s is the chart's to set; see the values nodes and service" $table .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if hasKey $config "data_dir" -}}
  {{- fail "config.data_dir is the chart's to set; see the value volume" -}}
{{- end -}}

{{- $nodes := include "tidemark.nodesHost" . -}}
{{- $own := dict "data_dir" "/var/lib/tidemark/data" "listen" (dict
  "name_server" "0.0.0.0:9876" "broker" "0.0.0.0:10911" "vip" "0.0.0.0:10909" "grpc" "0.0.0.0:8081" "admin" "0.0.0.0:8091"
  "advertise" (printf "%s:10911" (include "tidemark.host" .))
  "admin_hosts" (append (dig "listen" "admin_hosts" list $config) $nodes)) -}}
{{- if gt (int .Values.nodes) 1 -}}
  {{- $peers := dict -}}
  {{- range until (int .Values.nodes) -}}
    {{- $_ := set $peers (printf "n%d" .) (printf "%s-%d.%s:10912" (include "tidemark.name" $) . $nodes) -}}
  {{- end -}}
  {{- $_ := set $own "replication" (dict "listen" "0.0.0.0:10912" "peers" $peers) -}}
  {{- if not (pick ($config.replication | default dict) "secret_file" "secret_env" "cert_file") -}}
    {{- $_ := set $own.replication "secret_file" "replication.secret" -}}
  {{- end -}}
{{- else -}}
  {{- $_ := unset $config "replication" -}}
{{- end -}}
{{- $config = mergeOverwrite $config $own -}}

{{- range $key, $value := $config -}}
  {{- if not (or (kindIs "map" $value) (kindIs "invalid" $value)) -}}
    {{- printf "%s = %s\n" (include "tidemark.key" $key) (include "tidemark.value" $value) -}}
  {{- end -}}
{{- end -}}
{{- range $table, $keys := $config -}}
  {{- if kindIs "map" $keys -}}
    {{- printf "\n[%s]\n" (include "tidemark.key" $table) -}}
    {{- range $key, $value := $keys -}}
      {{- if not (kindIs "invalid" $value) -}}
        {{- printf "%s = %s\n" (include "tidemark.key" $key) (include "tidemark.value" $value) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "tidemark.key" -}}
{{ if regexMatch "^[A-Za-z0-9_-]+$" . }}{{ . }}{{ else }}{{ include "tidemark.value" . }}{{ end }}
{{- end -}}

{{/*
One TOML value, on one line. Helm's toToml would write 8 as 8.0. JSON's numbers and
strings are TOML's too, once DEL is escaped, and NEL, which YAML takes for a line's end.
*/}}
{{- define "tidemark.value" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- if not (kindIs "invalid" $value) -}}
      {{- $parts = append $parts (printf "%s = %s" (include "tidemark.key" $key) (include "tidemark.value" $value)) -}}
    {{- end -}}
  {{- end -}}
  {{- printf "{ %s }" (join ", " $parts) -}}
{{- else if kindIs "slice" . -}}
  {{- range . -}}
    {{- $parts = append $parts (include "tidemark.value" .) -}}
  {{- end -}}
  {{- printf "[%s]" (join ", " $parts) -}}
{{- else -}}
  {{- toJson . | replace "\x7f" `\u007f` | replace "\u0085" `\u0085` -}}
{{- end -}}
{{- end -}}
