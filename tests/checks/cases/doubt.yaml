- case: a patch that does not fit leaves the last spec, uncertain until a full body
  check: resource.cpu-limit-missing
  steps:
    - {send: create deployments web, app: {resources: {limits: {cpu: null}}}}
    - {send: patch deployments web, body: [{op: replace, path: /spec/template/spec/containers/5/image, value: b}]}
    - {send: update deployments/status web, user: controller, app: {resources: {limits: {cpu: null}}}}
  revisions: [{certainty: certain}, {change: updated, certainty: possible, images: ["app:1"]}, {change: reevaluated, certainty: certain}]
  findings: [{certainty: certain}, {certainty: possible}, {certainty: certain}]
- case: a finding is certain if both readings of a patch give it
  steps:
    - {send: create deployments web, app: {resources: {limits: {cpu: null}}}}
    - send: patch deployments web
      body: {spec: {template: {spec: {containers: [{name: app, image: b, resources: {limits: {cpu: null, memory: "0"}}}]}}}}
    - send: patch deployments web
      body: {spec: {template: {spec: {$setElementOrder/containers: [{name: app}], containers: [{name: app, image: c}]}}}}
  check: resource.memory-limit-missing
  revisions: [{}, {certainty: possible, cpu_request_millis: 100}, {certainty: possible}]
  findings: [{certainty: certain}, {certainty: certain}]
- case: and possible if a merge patch would have replaced the container that has it
  check: resource.memory-limit-missing
  steps:
    - {send: create deployments web, app: {resources: null}}
    - {send: patch deployments web, body: {spec: {template: {spec: {containers: [{name: other, image: b, resources: {limits: {memory: 1Gi}}}]}}}}}
  findings: [{certainty: certain}, {container: app, certainty: possible}]
- case: a patch that only a merge could have made valid is read as one
  steps:
    - {send: create deployments web, spec: {volumes: [{name: data, emptyDir: {}}]}}
    - {send: patch deployments web, body: {spec: {template: {spec: {volumes: [{name: data, secret: {secretName: s}}]}}}}}
  revisions: [{}, {certainty: certain, spec: '"volumes":[{"name":"data","secret":{"defaultMode":420,"secretName":"s"}}]'}]
- case: a truncated write lowers what follows, and is blamed for what a later body shows
  check: resource.memory-limit-missing
  steps:
    - {send: create deployments web}
    - {send: patch deployments web, user: author, event: {requestObject: null, annotations: {audit.k8s.io/truncated: "true"}}}
    - {send: patch deployments web, user: author, body: [{op: remove, path: /spec/template/spec/containers/0/resources/limits}]}
    - {send: update deployments/status web, user: controller, app: {image: b, resources: null}}
  findings: [{certainty: possible}, {certainty: certain, user: controller, origin_user: author}]
- case: a webhook changed the pod, and its patch was not logged
  check: sidecar.not-injected
  steps:
    - send: create pods p
      annotated: {dapr.io/enabled: "true"}
      event: {annotations: {mutation.webhook.admission.k8s.io/round_0_index_0: '{"mutated": true}'}}
  findings: [{certainty: possible}]
- case: a webhook's patch makes nonsense of the pod
  steps: [{send: create pods p, webhook: [{op: add, path: /spec/containers/0/resources, value: [{cpu: "1"}]}, {op: add, path: /spec/volumes, value: 7}]}]
  revisions: [{change: created, certainty: possible}]
- case: a LimitRange without a body makes its namespace's defaults unknown, until it is deleted
  check: resource.memory-limit-missing
  steps:
    - {send: create limitranges defaults, metadata_only: true}
    - {send: create pods a, app: {resources: null}}
    - {send: delete limitranges defaults}
    - {send: create pods b, app: {resources: null}}
    - {send: patch pods a, body: {spec: {containers: [{name: app, image: b}]}}}
  findings: [{name: a, certainty: possible}, {name: b, certainty: certain}, {name: a, certainty: possible}]
- case: the server's admission rules a LimitRange's default out
  steps:
    - {send: create limitranges a, body: {spec: {limits: [{type: Container, default: {memory: 32Mi}}]}}}
    - {send: create limitranges b, body: {spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}}
    - {send: create pods p, app: {resources: {limits: {memory: null}}}}
  revisions: [{memory_limit_bytes: 1073741824, certainty: certain}]
- case: a patch to an unknown object gives nothing, and an apply stands in for it
  mid_life: true
  steps:
    - {send: patch deployments a, body: {spec: {template: {spec: {containers: [{name: app, image: b}]}}}}}
    - {send: patch deployments b, query: fieldManager=flux&force=true, body: {spec: {template: {spec: {containers: [{name: app, image: b}]}}}}}
  revisions: [{name: b, change: observed, certainty: possible, origin_user: null}]
