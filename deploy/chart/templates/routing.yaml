{{- if (.Values.routing).enabled }}
{{- if not (include "kube-extender.schedules" .) }}
{{- fail "routing.enabled needs scheduler.enabled: the routed pods would stay pending" }}
{{- end }}
{{- /* Stable, and so always served, from 1.36. `helm template` knows no more than it is told. */}}
{{- $version := semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if not $version }}
{{- fail "routing.enabled needs MutatingAdmissionPolicy, which this cluster does not serve. It is on by default from Kubernetes 1.36; before that, the API server needs the feature gate and the API version. With `helm template`, pass --kube-version or --api-versions admissionregistration.k8s.io/VERSION/MutatingAdmissionPolicy." }}
{{- end }}
{{- $ours := .Values.schedulerName }}
{{- $gate := "{'name': 'kube-extender.dev/flavor'}" }}
{{- $route := printf "[JSONPatch{op: 'add', path: '/spec/schedulerName', value: '%s'}]" $ours }}
{{- $addGate := printf "has(object.spec.schedulingGates) ? [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: %s}] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: [%s]}]" $gate $gate }}
{{- $policies := dict "schedule" (dict "labels" (list "schedule") "from" (list "default-scheduler") "patch" $route) }}
{{- if .Values.config.flavors }}
{{- /* Policies run in no set order, so in a routed namespace the gate goes on before the routing or after it. */}}
{{- $_ := set $policies "flavor" (dict "labels" (list "flavor") "unless" "schedule" "from" (list $ours) "patch" $addGate) }}
{{- $_ = set $policies "flavor-of-routed" (dict "labels" (list "flavor" "schedule") "from" (list "default-scheduler" $ours) "patch" $addGate) }}
{{- end }}
{{- range $suffix, $policy := $policies }}
{{- $name := printf "%s-%s" (include "kube-extender.name" $) $suffix }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "kube-extender.selector" $ | nindent 4 }}
spec:
  failurePolicy: Ignore  # the pod is then created as it was written
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels:
        {{- range $policy.labels }}
        kube-extender.dev/{{ . }}: "true"
        {{- end }}
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote $.Release.Namespace }}]}
        {{- with $policy.unless }}
        - {key: kube-extender.dev/{{ . }}, operator: NotIn, values: ["true"]}
        {{- end }}
  matchConditions:
    - name: names-no-node
      expression: "object.spec.?nodeName.orValue('') == ''"
    - name: names-the-scheduler
      expression: "object.spec.?schedulerName.orValue('default-scheduler') in ['{{ join "', '" $policy.from }}']"
    {{- if has "flavor" $policy.labels }}
    - name: lacks-the-gate
      expression: "!object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'kube-extender.dev/flavor')"
    # Its one node may be in no flavor.
    - name: is-no-daemon
      expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
    {{- end }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: {{ quote $policy.patch }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "kube-extender.selector" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
{{- end }}
