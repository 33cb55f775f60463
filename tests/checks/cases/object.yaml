- case: on a node and on a template
  check: object.inert-annotation
  steps:
    - {send: create nodes n, body: {metadata: {annotations: {scheduler.alpha.kubernetes.io/taints: "[{}]"}}}}
    - {send: create deployments web, annotated: {non-convertible.kubernetes.io/field: x}}
  findings: [{kind: Node}, {kind: Deployment}]
- case: empty, or on the wrong kind
  check: object.inert-annotation
  steps:
    - {send: create pods p, annotated: {scheduler.alpha.kubernetes.io/tolerations: "", scheduler.alpha.kubernetes.io/taints: "[{}]"}}
  findings: []

- case: even an empty annotation wins, which is said once
  check: object.storage-class-conflict
  steps:
    - {send: create persistentvolumeclaims c, body: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: ""}}, spec: {storageClassName: fast}}}
    - {send: patch persistentvolumeclaims c, body: {spec: {volumeName: v}}}
  findings: [{verb: create}]
- case: they agree
  check: object.storage-class-conflict
  steps:
    - {send: create persistentvolumeclaims c, body: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: fast}}, spec: {storageClassName: fast}}}
  findings: []

- case: on a patch that leaves the spec alone
  check: object.deletion-cost-invalid
  steps:
    - {send: create pods p}
    - {send: patch pods p, code: 422, body: {metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "+10"}}}}
  findings: [{outcome: denied, revision_id: null}]
- case: too large
  check: object.deletion-cost-invalid
  steps:
    - {send: create pods p, annotated: {controller.kubernetes.io/pod-deletion-cost: "2147483648"}}
  findings: [{value: "2147483648"}]
- case: zeros after a minus sign
  check: object.deletion-cost-invalid
  steps:
    - {send: create pods p, annotated: {controller.kubernetes.io/pod-deletion-cost: "-008"}}
  findings: []

- case: no domain
  check: object.finalizer-invalid
  steps:
    - {send: create deployments web, code: 422, body: {metadata: {finalizers: [cleanup]}}}
  findings: [{value: cleanup}]
- case: standard, or with a domain
  check: object.finalizer-invalid
  steps:
    - {send: create pods p, body: {metadata: {finalizers: [orphan, example.com/cleanup]}}}
  findings: []

- case: none, and an exclusive one in company
  check: object.access-modes-invalid
  steps:
    - {send: create persistentvolumeclaims c, code: 422, body: {spec: {}}}
    - {send: create persistentvolumeclaims c, code: 422, body: {spec: {accessModes: [ReadWriteOncePod, ReadOnlyMany]}}}
  findings: [{message: no access mode}, {message: beside others}]
- case: alone, or a patch to an unknown claim
  check: object.access-modes-invalid
  steps:
    - {send: create persistentvolumeclaims c, body: {spec: {accessModes: [ReadWriteOncePod]}}}
    - {send: patch persistentvolumeclaims other, body: {spec: {volumeName: v}}}
  findings: []

- case: a load balancer
  check: object.headless-exposed
  steps:
    - {send: create services s, code: 422, body: {spec: {type: LoadBalancer, clusterIP: None}}}
  findings: [{kind: Service}]
- case: a plain headless Service
  check: object.headless-exposed
  steps:
    - {send: create services s, body: {spec: {type: ClusterIP, clusterIP: None}}}
  findings: []
