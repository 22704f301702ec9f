{{- $name := include "tidemark.name" . }}
{{- $replicated := gt (int .Values.nodes) 1 }}
{{- $tls := .Values.config.tls | default dict }}
{{- $scheme := ternary "HTTPS" "HTTP" (and (not (empty $tls.cert_file)) (ne (toString $tls.admin) "false")) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "tidemark.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.nodes }}
  serviceName: {{ $name }}-nodes
  podManagementPolicy: Parallel # no node is ready alone, so none may wait for another to start
  updateStrategy: {type: RollingUpdate}
  selector:
    matchLabels: {{- include "tidemark.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tidemark.selector" . | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (include "tidemark.config" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "tidemark.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "tidemark.selector" . | nindent 18 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tidemark.selector" . | nindent 14 }}
      {{- with .Values.plugins }}
      initContainers:
        {{- range . }}
        - name: plugin-{{ .name }}
          image: {{ quote .image }}
          command: [cp, -fL, {{ quote .path }}, /plugins/{{ .name }}]
          resources: {{ toJson $.Values.resources }}
          {{- include "tidemark.confined" . | nindent 10 }}
          volumeMounts:
            - {name: plugins, mountPath: /plugins}
        {{- end }}
      {{- end }}
      containers:
        - name: broker
          image: {{ include "tidemark.image" . }}
          command: [/usr/bin/broker, serve]
          workingDir: /etc/tidemark
          env:
            {{- if $replicated }}
            - name: POD_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
            - {name: TIDEMARK_NODE, value: n$(POD_INDEX)}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: name-server, containerPort: 9876}
            - {name: broker, containerPort: 10911}
            - {name: vip, containerPort: 10909}
            - {name: grpc, containerPort: 8081}
            - {name: admin, containerPort: 8091}
            - {name: peers, containerPort: 10912}
          # /livez answers before the data is opened, so a recovery may take any time.
          livenessProbe:
            httpGet: {path: /livez, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # An election is over before this fails.
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          {{- if $replicated }}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service sends it no new connections
          {{- end }}
          resources: {{ toJson .Values.resources }}
          {{- include "tidemark.confined" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/tidemark, readOnly: true}
            - {name: data, mountPath: /var/lib/tidemark}
            - {name: plugins, mountPath: /plugins, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {{ include "tidemark.configVolume" . | indent 10 | trim }}
        - {name: plugins, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.volume.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.volume.size }}}
