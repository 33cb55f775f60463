# Nobody scales a running Deployment to nothing by editing it. A rule about requests, so its findings are incidents.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-scale-to-zero
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}
  matchConditions:
    - name: by-a-person
      expression: "!request.userInfo.username.startsWith('system:')"
  validations:
    - expression: object.spec.replicas > 0 || oldObject.spec.replicas == 0
      message: it was scaled to zero
      messageExpression: "request.userInfo.username + ' scaled it to zero'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-scale-to-zero
spec:
  policyName: no-scale-to-zero
  validationActions: [Warn, Audit]
