{{- $tls := .Values.tlsSecret }}
{{- if not (or $tls .Values.behindProxy) }}
{{- fail "tlsSecret is empty, so keys would cross the network in the clear; name a Secret of type kubernetes.io/tls, or set behindProxy=true if a proxy ends TLS" }}
{{- end }}
{{- if not (or .Values.templates.profiles .Values.templates.policies) }}
{{- fail "templates.profiles and templates.policies are both empty; offer at least one template" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "cordon.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "cordon.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cordon.labels" . | nindent 8 }}
      annotations:
        # A server reads its templates only when it starts.
        checksum/templates: {{ toJson .Values.templates.policies | sha256sum | quote }}
        {{- range $name, $value := .Values.podAnnotations }}
        {{ $name }}: {{ $value | quote }}
        {{- end }}
    spec:
      hostUsers: false
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each start would change the modes of the sandboxes' files.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: cordon
          image: {{ required "image is empty; build packaging/Containerfile, push it, and give its name" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          # fsGroup makes the volume set-group-id. A sandbox may not set that bit, so its folders must not inherit it.
          command: [sh, -ec, 'install -d -m 00700 "$CORDON_HOME"; exec cordon serve "$@"', sh]
          args:
            - --listen={{ .Values.listenAddress }}:3000
            - --keys=/etc/cordon/keys/keys
            - --peers=/etc/cordon/peers/peers
            - --peer-secret=/etc/cordon/peer-secret/secret
            - --peer-index=$(POD_INDEX)
            - --budget={{ include "cordon.budget" . }}
            - --memory={{ .Values.templates.memory }}
            {{- if $tls }}
            - --tls-cert=/etc/cordon/tls/tls.crt
            - --tls-key=/etc/cordon/tls/tls.key
            {{- else }}
            - --behind-proxy
            {{- end }}
            {{- with .Values.domain }}
            - --domain={{ . }}
            {{- end }}
            {{- if .Values.publicPorts }}
            - --public-ports
            {{- end }}
            {{- range .Values.templates.profiles }}
            {{- if not (hasKey $.Values.templates.policies .) }}
            - --profile={{ . }}
            {{- end }}
            {{- end }}
            {{- range $name, $_ := .Values.templates.policies }}
            - --policy=/etc/cordon/templates/{{ $name }}.ini
            {{- end }}
          env:
            - {name: CORDON_HOME, value: /var/lib/cordon/state}
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          envFrom: {{ toJson .Values.envFrom }}
          ports:
            - {name: api, containerPort: 3000}
            - {name: peers, containerPort: 3001}
          startupProbe:
            {{- include "cordon.probe" (dict "path" "/health" "tls" $tls) | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            {{- include "cordon.probe" (dict "path" "/ready" "tls" $tls) | nindent 12 }}
            periodSeconds: 5
          # A restart costs every sandbox its processes, so this one is patient.
          livenessProbe:
            {{- include "cordon.probe" (dict "path" "/health" "tls" $tls) | nindent 12 }}
            periodSeconds: 20
            failureThreshold: 6
          resources:
            requests: {cpu: {{ .Values.cpu | quote }}, memory: {{ .Values.memory }}}
            limits: {memory: {{ .Values.memory }}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            procMount: Unmasked
            appArmorProfile: {type: Unconfined}
            seccompProfile:
              type: {{ .Values.seccompProfile.type }}
              {{- if eq .Values.seccompProfile.type "Localhost" }}
              localhostProfile: {{ .Values.seccompProfile.localhostProfile }}
              {{- end }}
          # None has a subPath, with which a mounted Secret or ConfigMap would never be updated.
          volumeMounts:
            - {name: state, mountPath: /var/lib/cordon}
            - {name: tmp, mountPath: /tmp}
            - {name: keys, mountPath: /etc/cordon/keys, readOnly: true}
            - {name: peers, mountPath: /etc/cordon/peers, readOnly: true}
            - {name: peer-secret, mountPath: /etc/cordon/peer-secret, readOnly: true}
            - {name: templates, mountPath: /etc/cordon/templates, readOnly: true}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/cordon/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: peers, configMap: {name: {{ .Release.Name }}-peers}}
        - {name: templates, configMap: {name: {{ .Release.Name }}-templates}}
        - name: keys
          secret:
            secretName: {{ required "keysSecret is empty; put the file of 'cordon serve key create NAME --keys keys' into a Secret, and give its name" .Values.keysSecret }}
            defaultMode: 0440
        - name: peer-secret
          secret:
            secretName: {{ .Values.peerSecret | default (printf "%s-peer-secret" .Release.Name) }}
            defaultMode: 0440
        {{- if $tls }}
        - name: tls
          secret:
            secretName: {{ $tls }}
            defaultMode: 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
