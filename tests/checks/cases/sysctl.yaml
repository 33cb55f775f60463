- case: never safe
  check: sysctl.unsafe
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: net.core.somaxconn, value: "1"}]}}}
  findings: [{field: "securityContext.sysctls[net.core.somaxconn]", value: "1", certainty: certain}]
- case: not yet safe
  check: sysctl.unsafe
  version: 1.31.9-eks-5e0fdde
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}]}}}
  findings: [{message: only from Kubernetes 1.32}]
- case: it depends on a version that is unknown
  check: sysctl.unsafe
  version: unknown
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}, {name: kernel.sem, value: "1"}]}}}
  findings: [{certainty: certain}, {certainty: possible}]
- case: in an annotation, on a cluster that reads it
  check: sysctl.unsafe
  version: 1.10.0
  steps:
    - {send: create pods p, annotated: {security.alpha.kubernetes.io/sysctls: kernel.sem=1}}
  findings: [{value: "1"}]
- case: safe, allowed, or not namespaced
  check: sysctl.unsafe
  pipeline: {checks: {allowed_unsafe_sysctls: ["net.core.*"]}}
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: net/ipv4/tcp_rmem, value: "1"}, {name: net.core.somaxconn, value: "1"}, {name: vm.swappiness, value: "1"}]}}}
  findings: []

- case: a setting of the whole node
  check: sysctl.node-level
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: vm.max_map_count, value: "1"}]}}}
  findings: [{severity: high}]
- case: namespaced, or malformed
  check: sysctl.node-level
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: fs.mqueue.msg_max, value: "1"}, {name: VM.Swappiness, value: "1"}]}}}
  findings: []

- case: a safe name on the host network
  check: sysctl.host-namespace
  steps:
    - {send: create pods p, spec: {hostNetwork: true, securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}, {name: kernel.sem, value: "1"}]}}}
  findings: [{message: hostNetwork}]
- case: only the other namespace is shared
  check: sysctl.host-namespace
  steps:
    - {send: create pods p, spec: {hostIPC: true, securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]}}}
  findings: []

- case: malformed and repeated
  check: sysctl.invalid
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: a..b, value: "1"}, {name: kernel.sem, value: "1"}, {name: kernel.sem, value: "1"}]}}}
  findings: [{message: not a valid name}, {message: twice}]
- case: slashes before 1.25
  check: sysctl.invalid
  version: 1.24.3
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: net/ipv4/tcp_syncookies, value: "1"}]}}}
  findings: [{message: not a valid name}]
- case: on Windows
  check: sysctl.invalid
  steps:
    - {send: create pods p, spec: {os: {name: windows}, securityContext: {sysctls: [{name: kernel.sem, value: "1"}]}}}
  findings: [{message: Windows}]
- case: an annotation without a value
  check: sysctl.invalid
  steps:
    - {send: create pods p, annotated: {security.alpha.kubernetes.io/sysctls: kernel.sem}}
  findings: [{value: kernel.sem}]
- case: well formed
  check: sysctl.invalid
  steps:
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: net/ipv4/conf/eth0.100/rp_filter, value: "1"}]}}}
    - {send: create pods p, annotated: {security.alpha.kubernetes.io/sysctls: "a=1,b=2"}}
  findings: []

- case: ignored
  check: sysctl.legacy-annotation
  steps:
    - {send: create pods p, annotated: {security.alpha.kubernetes.io/sysctls: kernel.sem=1}}
  findings: [{severity: medium}]
- case: still read
  check: sysctl.legacy-annotation
  version: 1.10.0
  steps:
    - {send: create pods p, annotated: {security.alpha.kubernetes.io/sysctls: kernel.sem=1}}
  findings: []

- case: an old kernel, once the pod is bound
  check: sysctl.node-unsupported
  steps:
    - {send: create nodes n, body: {status: {nodeInfo: {kubeletVersion: v1.34.0, kernelVersion: "3.10.0-1160.el7", containerRuntimeVersion: "containerd://1.7.0"}}}}
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "1"}]}}}
    - {send: create pods/binding p, body: {target: {name: "n"}}}
  findings: [{verb: create, sequence: 2, origin_user: developer, message: kernel 3.10.0-1160.el7}]
- case: an old kubelet, by nodeName
  check: sysctl.node-unsupported
  steps:
    - {send: create nodes n, body: {status: {nodeInfo: {kubeletVersion: v1.31.0, kernelVersion: "6.8.0", containerRuntimeVersion: "containerd://1.7.0"}}}}
    - {send: create pods p, spec: {nodeName: "n", securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}]}}}
  findings: [{message: kubelet v1.31.0 is below 1.32}]
- case: another runtime under a kubelet below 1.8
  check: sysctl.node-unsupported
  steps:
    - {send: create nodes n, body: {status: {nodeInfo: {kubeletVersion: v1.7.0, kernelVersion: "6.8.0", containerRuntimeVersion: "containerd://1.7.0"}}}}
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "1"}]}}}
    - {send: create pods/binding p, body: {target: {name: "n"}}}
  findings: [{message: only on Docker}]
- case: a Docker whose version is not semver
  check: sysctl.node-unsupported
  steps:
    - {send: create nodes n, body: {status: {nodeInfo: {kubeletVersion: v1.34.0, kernelVersion: "6.8.0", containerRuntimeVersion: "docker://17.03.2-ce"}}}}
    - {send: create pods p, spec: {securityContext: {sysctls: [{name: kernel.shm_rmid_forced, value: "1"}]}}}
    - {send: create pods/binding p, body: {target: {name: "n"}}}
  findings: []

- case: also of a pod that is not known
  check: sysctl.rejected
  steps:
    - {send: patch pods/status p, body: {status: {phase: Failed, reason: SysctlForbidden, message: not allowlisted}}}
  findings: [{name: p, value: SysctlForbidden, origin_user: null}]
- case: failed for another reason
  check: sysctl.rejected
  steps:
    - {send: create pods p}
    - {send: patch pods/status p, body: {status: {phase: Failed, reason: Evicted}}}
  findings: []
