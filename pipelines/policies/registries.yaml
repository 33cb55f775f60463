# Images come from the registries that a ConfigMap lists. A rule about objects, so its findings are violations.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: known-registries
  annotations:
    podtrail/severity: high
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets]}
  variables:
    - name: spec
      expression: "object.kind == 'Pod' ? object.spec : object.spec.template.spec"
    - name: foreign
      expression: >
        (variables.spec.containers + variables.spec.?initContainers.orValue([]))
          .map(container, container.image)
          .filter(image, !params.data.prefixes.split(',').exists(prefix, image.startsWith(prefix)))
  validations:
    - expression: variables.foreign.size() == 0
      message: an image is from an unknown registry
      messageExpression: "'image ' + variables.foreign[0] + ' is from an unknown registry'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: known-registries
spec:
  policyName: known-registries
  validationActions: [Warn, Audit]
  paramRef: {name: known-registries, namespace: kube-system, parameterNotFoundAction: Deny}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: known-registries
  namespace: kube-system
data:
  prefixes: registry.example.com/,registry.k8s.io/
