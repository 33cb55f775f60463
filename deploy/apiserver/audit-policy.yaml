# For --audit-policy-file: what podtrail uses, and no more. Needs Kubernetes 1.23 or later.
#
# The first rule that matches decides, and a request that none matches, such as any read, is not logged. To add this to
# a policy that you have, put the RequestResponse rule first and see that other writes get at least Metadata.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
omitManagedFields: true
rules:
  # The objects that podtrail follows. The response to a status update is how it meets one that is older than the log.
  # Never write serviceaccounts/* here: the response of serviceaccounts/token is a credential.
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - group: ""
        resources:
          - pods
          - pods/status
          - pods/binding
          - pods/eviction
          - pods/resize
          - pods/ephemeralcontainers
          - replicationcontrollers
          - replicationcontrollers/status
          - replicationcontrollers/scale
          - namespaces
          - namespaces/status
          - namespaces/finalize
          - nodes
          - nodes/status
          - limitranges
          - resourcequotas
          - resourcequotas/status
          - persistentvolumeclaims
          - persistentvolumeclaims/status
          - persistentvolumes
          - persistentvolumes/status
          - serviceaccounts
          - services
          - services/status
      - group: apps
        resources:
          - deployments
          - deployments/status
          - deployments/scale
          - replicasets
          - replicasets/status
          - replicasets/scale
          - statefulsets
          - statefulsets/status
          - statefulsets/scale
          - daemonsets
          - daemonsets/status
      - group: batch
        resources: [jobs, jobs/status, cronjobs, cronjobs/status]
      - group: scheduling.k8s.io
        resources: [priorityclasses]
      - group: node.k8s.io
        resources: [runtimeclasses]
      - group: admissionregistration.k8s.io
        resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]

  # The user agent of these requests tells the server's version. They also keep a quiet cluster's clock moving.
  - level: Metadata
    users: ["system:apiserver"]
    verbs: [create, update]
    resources: [{group: coordination.k8s.io, resources: [leases]}]

  # Heartbeats and leader elections, in namespaces that are never missing.
  - level: None
    verbs: [update, patch]
    namespaces: [kube-system, kube-node-lease]
    resources: [{group: coordination.k8s.io, resources: [leases]}]

  # Whatever else is outside a namespace, such as token and access reviews.
  - level: None
    namespaces: [""]

  # The error for a malformed patch quotes the whole object, and even Metadata logs errors.
  - level: None
    verbs: [patch]
    resources: [{group: "", resources: [secrets]}]

  # Any write can go to a namespace that is terminating or missing. A policy cannot select by the answer's status.
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
