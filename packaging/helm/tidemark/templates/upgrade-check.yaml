{{- /* A StatefulSet begins an upgrade with its last pod, even if another is down. This stops the upgrade before that. */ -}}
{{- if gt (int .Values.nodes) 1 }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tidemark.name" . }}-check
  labels: {{- include "tidemark.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "tidemark.labels" . | nindent 8 }}
    spec:
      {{- include "tidemark.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: check
          image: {{ include "tidemark.image" . }}
          command: [/usr/bin/broker, cluster, status, --config, broker.toml, --admin, "{{ include "tidemark.nodesHost" . }}:8091", --wait, 1m]
          workingDir: /etc/tidemark
          env: {{ toJson .Values.env }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          {{- include "tidemark.confined" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/tidemark, readOnly: true}
      volumes:
        - {{ include "tidemark.configVolume" . | indent 10 | trim }}
{{- end }}
