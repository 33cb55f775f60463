# No Service opens a port on every node. The lake keeps no Services, so this works on the log and on manifests only.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-node-ports
  annotations:
    podtrail/severity: low
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
  validations:
    - expression: object.spec.type != 'NodePort'
      message: it is a NodePort, which opens a port on every node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-node-ports
spec:
  policyName: no-node-ports
  validationActions: [Warn, Audit]
