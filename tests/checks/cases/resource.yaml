- case: zero counts as none
  check: resource.cpu-request-missing
  steps:
    - {send: create pods p, app: {resources: {requests: {cpu: "0"}}}}
  findings: [{container: app, field: "containers[app].resources.requests.cpu", value: "0"}]
- case: it depends on which LimitRange wins
  check: resource.cpu-request-missing
  steps:
    - {send: create limitranges a, body: {spec: {limits: [{type: Container, defaultRequest: {cpu: "0"}}]}}}
    - {send: create limitranges b, body: {spec: {limits: [{type: Container, defaultRequest: {cpu: "1"}}]}}}
    - {send: create deployments web, app: {resources: {requests: null, limits: null}}}
  findings: [{certainty: possible, evidence: template}]
- case: filled from the limit
  check: resource.cpu-request-missing
  steps:
    - {send: create deployments web, app: {resources: {requests: null}}}
  findings: []

- case: a native sidecar, and not an init container
  check: resource.memory-request-missing
  steps:
    - {send: create pods p, spec: {initContainers: [{name: setup, image: a}, {name: proxy, image: a, restartPolicy: Always}]}}
  findings: [{container: proxy, field: "initContainers[proxy].resources.requests.memory"}]
- case: set for the whole pod
  check: resource.memory-request-missing
  steps:
    - {send: create pods p, app: {resources: {requests: null, limits: null}}, spec: {resources: {limits: {memory: 1Gi}}}}
  findings: []

- case: an injected container
  check: resource.memory-limit-missing
  steps:
    - {send: create pods p, webhook: [{op: add, path: /spec/containers/-, value: {name: proxy, image: a}}]}
  findings: [{message: "Pod team/p: container proxy, added by webhook injector.example.com, has no memory limit."}]
- case: a LimitRange may be older than the log
  check: resource.memory-limit-missing
  mid_life: true
  steps:
    - {send: create pods p, app: {resources: {limits: null}}}
  findings: [{certainty: possible}]
- case: a max is a default too, also for an injected container
  check: resource.memory-limit-missing
  steps:
    - {send: create limitranges defaults, body: {spec: {limits: [{type: Container, max: {memory: 1Gi}}]}}}
    - {send: create pods p, app: {resources: {limits: null}}, webhook: [{op: add, path: /spec/containers/-, value: {name: proxy, image: a}}]}
  findings: []

- case: with its severity changed
  check: resource.cpu-limit-missing
  pipeline: {checks: {severity: {resource.cpu-limit-missing: High}}}
  steps:
    - {send: create pods p, app: {resources: {limits: {cpu: null}}}}
  findings: [{severity: high}]
- case: covered by an exception
  check: resource.cpu-limit-missing
  pipeline: {exceptions: [{id: bursts, check: "resource.cpu-*", workload: p, reason: on purpose}]}
  steps:
    - {send: create pods p, app: {resources: {limits: {cpu: null}}}}
  findings: [{severity: info, exception_id: bursts}]
- case: switched off
  check: resource.cpu-limit-missing
  pipeline: {checks: {disabled: [resource.cpu-limit-missing]}}
  steps:
    - {send: create pods p, app: {resources: {limits: {cpu: null}}}}
  findings: []

- case: the limit is a default
  check: resource.request-above-limit
  steps:
    - {send: create limitranges team-defaults, body: {spec: {limits: [{type: Container, default: {memory: 256Mi}}]}}}
    - {send: create deployments web, app: {resources: {requests: {memory: 1Gi}, limits: null}}}
  findings: [{outcome: admitted, message: "above its limit 256Mi, defaulted by LimitRange team-defaults"}]
- case: the server admitted it, so it knew better
  check: resource.request-above-limit
  steps:
    - {send: create limitranges defaults, body: {spec: {limits: [{type: Container, default: {memory: 256Mi}}]}}}
    - {send: create pods p, app: {resources: {requests: {memory: 1Gi}, limits: null}}}
  findings: []

- case: a max, a ratio and the whole pod
  check: resource.limit-range-violated
  steps:
    - {send: create limitranges defaults, body: {spec: {limits: [{type: Container, max: {memory: 32Mi}, maxLimitRequestRatio: {cpu: 2}}, {type: Pod, min: {cpu: 1}}]}}}
    - {send: create pods p, app: {resources: {limits: {cpu: 201m}}}, code: 403}
  findings: [{message: a maximum of 32Mi}, {message: at most 2 times}, {container: null, field: resources.requests.cpu}]
- case: exactly at the bounds
  check: resource.limit-range-violated
  steps:
    - {send: create limitranges defaults, body: {spec: {limits: [{type: Container, min: {cpu: 0.1}, max: {memory: 64Mi}, maxLimitRequestRatio: {cpu: 2}}]}}}
    - {send: create deployments web, app: {resources: {limits: {cpu: 200m}}}}
  findings: []

- case: below its containers, and a name that pods cannot set
  check: resource.pod-level-invalid
  steps:
    - {send: create pods p, code: 422, spec: {resources: {requests: {cpu: 50m, ephemeral-storage: 1Gi}}}}
  findings: [{field: resources.requests.ephemeral-storage}, {field: resources.requests.cpu}]
- case: on 1.33 an absent request counts as zero, if the gate is on
  check: resource.pod-level-invalid
  version: 1.33.0
  steps:
    - {send: create pods p, code: 422, spec: {resources: {requests: {cpu: 1}}}}
  findings: [{field: resources.requests.memory, certainty: possible}]
- case: from 1.34 it does not
  check: resource.pod-level-invalid
  steps:
    - {send: create deployments web, spec: {resources: {requests: {cpu: 1}}}}
  findings: []

- case: not whole pages, and no such size
  check: resource.hugepages-invalid
  steps:
    - {send: create pods p, app: {resources: {limits: {hugepages-2Mi: 3Mi, hugepages-big: 1Gi}}}, code: 422}
  findings: [{value: 3Mi}, {message: no valid page size}]
- case: alone
  check: resource.hugepages-invalid
  steps:
    - {send: create pods p, app: {resources: {requests: null, limits: {cpu: null, memory: null, hugepages-2Mi: 2Mi}}}, code: 422}
  findings: [{message: no CPU or memory}]
- case: two pages
  check: resource.hugepages-invalid
  steps:
    - {send: create deployments web, app: {resources: {limits: {hugepages-2Mi: 4Mi}}}}
  findings: []

- case: only a request
  check: resource.limit-must-equal-request
  steps:
    - {send: create pods p, app: {resources: {requests: {example.com/gpu: 1}}}, code: 422}
  findings: [{field: "containers[app].resources.limits.example.com/gpu"}]
- case: only a limit
  check: resource.limit-must-equal-request
  steps:
    - {send: create deployments web, app: {resources: {limits: {example.com/gpu: 1}}}}
  findings: []

- case: half a device
  check: resource.fractional
  steps:
    - {send: create pods p, app: {resources: {limits: {example.com/gpu: 500m}}}, code: 422}
  findings: [{value: 500m}]
- case: a whole one in thousandths
  check: resource.fractional
  steps:
    - {send: create deployments web, app: {resources: {limits: {example.com/gpu: 1000m}}}}
  findings: []

- case: a slip, and a quota's key
  check: resource.unknown-name
  steps:
    - {send: create pods p, app: {resources: {limits: {memroy: 1, requests.example.com/gpu: 1}}}, code: 422}
  findings: [{message: memroy}, {message: requests.example.com/gpu}]
- case: standard and prefixed names
  check: resource.unknown-name
  steps:
    - {send: create deployments web, app: {resources: {limits: {ephemeral-storage: 1Gi, example.com/gpu: 1}}}}
  findings: []

- case: m for Mi, and no unit
  check: resource.suspicious-unit
  steps:
    - {send: create pods p, app: {resources: {requests: {memory: 512}, limits: {ephemeral-storage: 400m}}}}
  findings: [{value: "512"}, {value: 400m}]
- case: a fraction of a large unit
  check: resource.suspicious-unit
  steps:
    - {send: create pods p, app: {resources: {limits: {memory: 1.1Gi}}}}
  findings: []

- case: seen once, and expected from then on
  check: resource.pod-level-dropped
  version: 1.32.0
  steps:
    - {send: create pods p, spec: {resources: {limits: {cpu: 1}}}, response: {spec: {resources: null}}}
    - {send: create deployments web, spec: {resources: {limits: {cpu: 1}}}}
  findings: [{evidence: stored}, {evidence: template}]
- case: kept
  check: resource.pod-level-dropped
  version: 1.32.0
  steps:
    - {send: create pods p, spec: {resources: {limits: {cpu: 1}}}, response: {}}
  findings: []

- case: once for a controller's retries
  check: resource.quota-exceeded
  steps:
    - {send: create pods, owner: ReplicaSet/web, code: 403, message: 'pods "web-" is forbidden: exceeded quota: budget, requested: pods=1'}
    - {send: create pods, owner: ReplicaSet/web, code: 403, message: 'pods "web-" is forbidden: exceeded quota: budget, requested: pods=1'}
  findings: [{value: budget, name: null, workload_name: web}]
- case: told only in the response, as before 1.24
  check: resource.quota-exceeded
  steps:
    - {send: create secrets s, code: 403, response: {kind: Status, message: 'secrets "s" is forbidden: exceeded quota: few, used: secrets=9'}}
  findings: [{value: few}]
- case: refused for another reason
  check: resource.quota-exceeded
  steps:
    - {send: create pods p, code: 403, message: 'pods "p" is forbidden: violates PodSecurity'}
  findings: []

- case: a quota
  check: resource.policy-invalid
  steps:
    - {send: create resourcequotas q, code: 422, body: {spec: {hard: {gpus: 1, pods: 0.5, cpu: 1}, scopes: [BestEffort, Sometimes]}}}
  findings: [{field: spec.hard.gpus}, {field: spec.hard.pods}, {message: cannot apply to cpu}, {message: is unknown}]
- case: a LimitRange
  check: resource.policy-invalid
  steps:
    - {send: create limitranges defaults, code: 422, body: {spec: {limits: [{type: Container, min: {cpu: 2}, max: {cpu: 1}, maxLimitRequestRatio: {memory: 0.5}}, {type: Node}]}}}
  findings: [{message: min cpu of 2 is above max of 1}, {message: not between}, {value: Node}]
- case: valid ones
  check: resource.policy-invalid
  steps:
    - {send: create resourcequotas q, body: {spec: {hard: {pods: 5, count/jobs.batch: 2, limits.cpu: 1.5}, scopes: [NotTerminating]}}}
    - {send: create limitranges defaults, body: {spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Ti}}, {type: example.com/widget}]}}}
  findings: []

- case: two defaults, said once
  check: resource.limit-range-conflict
  steps:
    - {send: create limitranges a, body: {spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}}
    - {send: create limitranges b, body: {spec: {limits: [{type: Container, defaultRequest: {cpu: 2}}]}}}
    - {send: patch limitranges b, body: {metadata: {labels: {owner: us}}}}
  findings: [{name: b, message: LimitRange a to 1}]
- case: two spellings of one default
  check: resource.limit-range-conflict
  steps:
    - {send: create limitranges a, body: {spec: {limits: [{type: Container, default: {cpu: 1}}]}}}
    - {send: create limitranges b, body: {spec: {limits: [{type: Container, default: {cpu: 1000m}}]}}}
  findings: []
