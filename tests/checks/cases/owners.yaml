- case: the workload is the top of a chain of custom resources, and its author is the top's
  steps:
    - {send: create cronworkflows.argoproj.io export}
    - {send: create workflows.argoproj.io export-1, user: &cron "system:serviceaccount:argo:cron", owner: CronWorkflow.argoproj.io/export}
    - {send: create pods export-1, user: &operator "system:serviceaccount:ops:operator", owner: Workflow.argoproj.io/export-1}
    - {send: create workflows.argoproj.io by-hand, user: on-call, owner: CronWorkflow.argoproj.io/export}
    - {send: create pods by-hand, user: *operator, owner: Workflow.argoproj.io/by-hand, app: {image: "app:2"}}
    - {send: create workflows.argoproj.io export-2, user: *cron, owner: CronWorkflow.argoproj.io/export}
    - {send: create pods export-2, user: *operator, owner: Workflow.argoproj.io/export-2, app: {image: "app:3"}}
    - {send: create workflows.argoproj.io one-off, user: analyst}
    - {send: create pods one-off, user: *operator, owner: Workflow.argoproj.io/one-off}
  revisions:
    - {workload_kind: CronWorkflow, workload_name: export, origin_user: developer}
    - {workload_kind: CronWorkflow, origin_user: on-call}
    - {workload_kind: CronWorkflow, origin_user: developer}
    - {workload_kind: Workflow, workload_name: one-off, origin_user: analyst}
- case: a chain can pass through a group under k8s.io, end in a built-in kind, or be a circle
  steps:
    - {send: create cronjobs nightly}
    - {send: create jobs nightly-1, owner: CronJob/nightly}
    - {send: create sparkapplications.sparkoperator.k8s.io etl, owner: Job/nightly-1}
    - {send: create pods driver, user: *operator, owner: SparkApplication.sparkoperator.k8s.io/etl}
    - {send: create policies.example.com a, owner: Policy.example.com/a}
    - {send: create pods p, user: *operator, owner: Policy.example.com/a}
  revisions: [{}, {}, {workload_kind: CronJob, workload_name: nightly}, {workload_kind: Policy, workload_name: a}]
- case: a link that the log shows later takes the live objects to their workload
  mid_life: true
  steps:
    - {send: create pods run, user: *operator, owner: Workflow.argoproj.io/export-1}
    - {send: update workflows.argoproj.io/status export-1, user: *operator, owner: CronWorkflow.argoproj.io/export, response: {}}
  revisions: [{workload_kind: Workflow}, {change: reevaluated, reason: owner-changed, workload_kind: CronWorkflow, sequence: 2}]
- case: a Knative Revision speaks for its Service at no replicas, until there is a newer one
  check: resource.memory-limit-missing
  steps:
    - {send: create services.serving.knative.dev quotes}
    - {send: create configurations.serving.knative.dev quotes, user: *operator, owner: Service.serving.knative.dev/quotes}
    - {send: create revisions.serving.knative.dev quotes-1, user: *operator, owner: Configuration.serving.knative.dev/quotes}
    - {send: create deployments quotes-1, user: *operator, owner: Revision.serving.knative.dev/quotes-1, app: {resources: null}}
    - {send: patch deployments/scale quotes-1, user: autoscaler, body: {spec: {replicas: 0}}}
    - {send: patch services.serving.knative.dev quotes, user: fixer, body: {spec: {template: {}}}}
    - {send: create revisions.serving.knative.dev quotes-2, user: *operator, owner: Configuration.serving.knative.dev/quotes}
    - {send: create deployments quotes-2, user: *operator, owner: Revision.serving.knative.dev/quotes-2}
  revisions:
    - {workload_kind: Service, workload_name: quotes, origin_user: developer}
    - {replicas: 0}
    - {name: quotes-2, workload_name: quotes, origin_user: fixer}
    - {name: quotes-1, change: reevaluated, reason: owner-changed}
  findings: [{sequence: 1}, {sequence: 2}]
- case: a DeploymentConfig's ReplicationController speaks for it at no replicas, until another has some
  check: resource.memory-limit-missing
  steps:
    - {send: create replicationcontrollers web-1, user: *operator, owner: DeploymentConfig.apps.openshift.io/web, app: {resources: null}, body: {spec: {replicas: 0}}}
    - {send: patch replicationcontrollers/scale web-1, user: *operator, body: {spec: {replicas: 1}}}
    - {send: patch replicationcontrollers/scale web-1, user: *operator, body: {spec: {replicas: 2}}}
    - {send: patch replicationcontrollers/scale web-1, user: *operator, body: {spec: {replicas: 0}}}
    - {send: create replicationcontrollers web-2, user: *operator, owner: DeploymentConfig.apps.openshift.io/web, body: {spec: {replicas: 0}}}
    - {send: patch replicationcontrollers/scale web-2, user: *operator, body: {spec: {replicas: 1}}}
  revisions: [{workload_kind: DeploymentConfig, origin_user: null}, {replicas: 1}, {replicas: 0}, {name: web-2}, {replicas: 1}, {name: web-1, reason: owner-changed}]
  findings: [{sequence: 2}, {sequence: 3}]
- case: one that is scaled down beside a running one is old at once
  check: resource.memory-limit-missing
  steps:
    - {send: create replicationcontrollers web-1, user: *operator, owner: DeploymentConfig.apps.openshift.io/web, app: {resources: null}, body: {spec: {replicas: 1}}}
    - {send: create replicationcontrollers web-2, user: *operator, owner: DeploymentConfig.apps.openshift.io/web, body: {spec: {replicas: 1}}}
    - {send: patch replicationcontrollers/scale web-1, user: *operator, body: {spec: {replicas: 0}}}
  revisions: [{}, {}, {name: web-1, replicas: 0}]
  findings: [{sequence: 1}]
- case: a custom resource belongs to its only owner, and the top's labels are the workload's
  steps:
    - {send: create kafkas.strimzi.io events, body: {metadata: {labels: {team: data}}}}
    - send: create podsets.strimzi.io events-kafka
      user: *operator
      body: {metadata: {ownerReferences: [{apiVersion: strimzi.io/v1, kind: Kafka, name: events, controller: false}]}}
    - {send: create pods events-0, user: *operator, owner: PodSet.strimzi.io/events-kafka, body: {metadata: {labels: {team: ops, role: broker}}}}
  revisions: [{workload_kind: Kafka, workload_name: events, origin_user: developer, workload_labels: {team: data, role: broker}}]

- case: whoever restarts a custom resource is not the author of its pods
  steps:
    - {send: create clusters.cnpg.io db, user: founder}
    - {send: create pods db-1, user: *operator, owner: &db Cluster.cnpg.io/db}
    - {send: patch clusters.cnpg.io db, body: {spec: {resources: null}}}
    - {send: patch clusters.cnpg.io db, user: on-call, body: &restart {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}
    - {send: patch clusters.cnpg.io db, user: *operator, metadata_only: true}
    - {send: create pods db-2, user: *operator, owner: *db, app: {resources: null}}
    - {send: patch clusters.cnpg.io db, user: on-call, body: {spec: {restartAt: now}}}
    - {send: create pods db-3, user: *operator, owner: *db, app: {resources: null}}
  revisions: [{origin_user: founder}, {origin_user: developer}, {origin_user: developer}]
- case: nor is the restarter named for what a pod has lost with a LimitRange
  steps:
    - {send: create limitranges d, body: {spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}}
    - {send: create clusters.cnpg.io db, user: founder}
    - {send: create pods db-1, user: *operator, owner: *db, app: {resources: null}}
    - {send: delete limitranges d, user: admin}
    - {send: patch clusters.cnpg.io db, user: on-call, body: {spec: {restartAt: now}}}
    - {send: create pods db-2, user: *operator, owner: *db, app: {resources: null}}
  revisions: [{origin_user: founder, memory_limit_bytes: 1073741824}, {origin_user: null, memory_limit_bytes: null}]
- case: nobody is named for a container that comes without an edit
  steps:
    - {send: create clusters.cnpg.io db, user: founder}
    - {send: create pods db-1, user: *operator, owner: *db}
    - {send: patch clusters.cnpg.io db, body: {spec: {image: "app:2"}}}
    - {send: create pods db-2, user: *operator, owner: *db, app: {image: "app:2"}}
    - {send: create pods db-3, user: *operator, owner: *db, app: {image: "app:2"}, spec: {initContainers: [{name: exporter, image: a}]}}
  revisions: [{origin_user: founder}, {origin_user: developer}, {origin_user: null}]
- case: the generation tells an update that leaves the spec alone, and an edit that the log lacks
  steps:
    - {send: create clusters.cnpg.io db, user: founder, response: {metadata: {generation: 1}}}
    - {send: create pods db-1, user: *operator, owner: *db}
    - {send: update clusters.cnpg.io db, response: {metadata: {generation: 2}}}
    - {send: update clusters.cnpg.io db, user: on-call, response: {metadata: {generation: 2}}}
    - {send: create pods db-2, user: *operator, owner: *db, app: {image: "app:2"}}
    - {send: update clusters.cnpg.io db, user: on-call, response: {metadata: {generation: 4}}}
    - {send: create pods db-3, user: *operator, owner: *db, app: {image: "app:3"}}
  revisions: [{origin_user: founder}, {origin_user: developer}, {origin_user: null}]
- case: without bodies, nobody is named for what may be the work of either of two editors
  steps:
    - {send: create clusters.cnpg.io db, user: founder, metadata_only: true}
    - {send: create pods db-1, user: *operator, owner: *db}
    - {send: patch clusters.cnpg.io db, metadata_only: true}
    - {send: patch clusters.cnpg.io db, user: on-call, metadata_only: true}
    - {send: create pods db-2, user: *operator, owner: *db, app: {resources: null}}
    - {send: patch clusters.cnpg.io db, user: fixer, metadata_only: true}
    - {send: create pods db-3, user: *operator, owner: *db}
  revisions: [{origin_user: founder}, {origin_user: null}, {origin_user: fixer}]
- case: nor for what a resource that is older than the log may have had all along
  mid_life: true
  steps:
    - {send: patch clusters.cnpg.io db, user: on-call, metadata_only: true}
    - {send: create pods db-1, user: *operator, owner: *db, app: {resources: null}}
  revisions: [{workload_kind: Cluster, origin_user: null}]
- case: an edit of what an operator made is the editor's, and the operator's own is the resource's editor's
  steps:
    - {send: create clusters.cnpg.io db}
    - {send: create statefulsets db, user: *operator, owner: *db}
    - {send: update statefulsets db, user: &ci "system:serviceaccount:ci:deployer", owner: *db, app: {image: "app:2"}}
    - {send: patch clusters.cnpg.io db, user: upgrader, body: {spec: {version: 3}}}
    - {send: update statefulsets db, user: *operator, owner: *db, app: {image: "app:3"}}
  revisions: [{origin_user: developer}, {origin_user: *ci}, {origin_user: upgrader}]

- case: a Job that is made by hand is its maker's, unless it is the CronJob's own template
  steps:
    - {send: create cronjobs nightly}
    - {send: create jobs edited, user: on-call, owner: CronJob/nightly, app: {resources: null}}
    - {send: create pods edited-a, user: controller, owner: Job/edited, app: {resources: null}}
    - {send: create jobs plain, user: on-call, owner: CronJob/nightly}
    - {send: create jobs of-old, user: on-call, owner: CronJob/older-than-the-log}
    - {send: create jobs timed, user: kcm, owner: CronJob/older-than-the-log, event: {userAgent: kube-controller-manager/v1.34.0}}
    - {send: create jobs by-admin, user: &admin "system:serviceaccount:kube-system:admin", owner: CronJob/older-than-the-log, event: {userAgent: kubectl/v1.34.0}}
  revisions: [{}, {origin_user: on-call}, {kind: Pod, workload_name: nightly, origin_user: on-call}, {origin_user: developer}, {origin_user: on-call}, {origin_user: null}, {origin_user: *admin}]
- case: a generation that nothing else explains shows a change to a redacted value
  steps:
    - {send: create statefulsets db, app: &env {env: [{name: A, value: one}]}, response: {metadata: {generation: 1}}}
    - {send: update statefulsets db, user: idle, app: *env, response: {metadata: {generation: 1}}}
    - {send: update statefulsets db, user: rotator, app: *env, response: {metadata: {generation: 2}}}
    - {send: update statefulsets db, user: later, app: *env, response: {metadata: {generation: 4}}}
    - {send: patch statefulsets db, user: undoer, app: *env, body: {spec: {template: {spec: {hostPID: null}}}}, response: {metadata: {generation: 6}}}
  revisions: [{}, {change: updated, origin_user: rotator}, {user: later, origin_user: rotator}, {user: undoer, reason: missed}]
