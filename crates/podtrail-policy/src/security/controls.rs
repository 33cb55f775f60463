//! What each control forbids, by level and version.

use std::fmt::Display;

use podtrail_kube::defaults::CONTAINER_LISTS;
use podtrail_kube::{Labels, REDACTED, Tree, sysctl};

use super::Standard;

/// One control of the standards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are named as the standards name them")]
pub enum Control {
    AppArmor,
    Capabilities,
    CgroupOptions,
    HostNamespace,
    HostPath,
    HostPort,
    HostProbe,
    HostProcess,
    PrivilegeEscalation,
    Privileged,
    ProcMount,
    RunAsNonRoot,
    RunAsUser,
    Seccomp,
    SeLinux,
    Sysctl,
    VolumeType,
}

/// One field that a standard forbids, or demands in vain.
#[derive(Debug)]
pub struct Breach {
    /// The control.
    pub control: Control,
    /// The container; empty for the pod.
    pub container: String,
    /// A path in the PodSpec with names for indexes, or that of an annotation.
    pub field: String,
    /// The value at fault; empty if the field is missing.
    pub value: String,
    /// A sentence, without a full stop.
    pub cause: String,
    /// False if the value was redacted, and may be one that is allowed.
    pub certain: bool,
}

const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const POD_SECCOMP_ANNOTATION: &str = "seccomp.security.alpha.kubernetes.io/pod";
const SECCOMP_ANNOTATION: &str = "container.seccomp.security.alpha.kubernetes.io/";

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// Each with the minor version that first allows it.
const SELINUX_TYPES: [(&str, u64); 4] =
    [("container_t", 0), ("container_init_t", 0), ("container_kvm_t", 0), ("container_engine_t", 31)];

const RESTRICTED_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// The paths of a container's probes and hooks.
const HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];

/// How the keys of the pod annotations that the controls read start.
pub const ANNOTATION_PREFIXES: [&str; 3] = [APPARMOR_ANNOTATION, POD_SECCOMP_ANNOTATION, SECCOMP_ANNOTATION];

/// Whether the plugin judges a pod again when its spec is updated in this way. It does so only for a new container or
/// image, so that a running pod can still get a label or another size.
pub fn rechecks_update(old_pod_spec: &Tree<'_>, new_pod_spec: &Tree<'_>) -> bool {
    CONTAINER_LISTS.into_iter().any(|list| {
        let [old, new] = [old_pod_spec, new_pod_spec].map(|spec| spec[list].items().iter().map(|it| &it["image"]));
        old.ne(new)
    })
}

/// Everything that the standard forbids in a pod or template with this PodSpec. Null counts as absent.
pub fn evaluate(standard: Standard, spec: &Tree<'_>, annotations: &Labels) -> Vec<Breach> {
    let pod = &spec["securityContext"];
    let mut review = Review { standard, spec, pod, container: None, breaches: Vec::new() };
    review.host();
    review.volumes();
    review.annotations(annotations);
    review.any_context(pod);
    for list in CONTAINER_LISTS {
        for container in spec[list].items() {
            review.container = Some((list, container["name"].text()));
            let context = &container["securityContext"];
            review.any_context(context);
            review.container_context(context);
            review.capabilities(&context["capabilities"]);
            review.network(container);
        }
    }
    review.breaches
}

struct Review<'a> {
    standard: Standard,
    spec: &'a Tree<'a>,
    /// The pod's `securityContext`.
    pod: &'a Tree<'a>,
    /// The list and the name of the container in hand; none for the pod.
    container: Option<(&'static str, &'a str)>,
    breaches: Vec<Breach>,
}

impl Review<'_> {
    /// `field` is within the container in hand, and `predicate` follows its name.
    fn add(&mut self, control: Control, field: &str, value: impl Display, predicate: impl Display) {
        let (container, field, cause) = match self.container {
            Some((list, name)) => (name, format!("{list}[{name}].{field}"), format!("container {name} {predicate}")),
            None => ("", field.to_owned(), format!("the pod {predicate}")),
        };
        let (container, value) = (container.to_owned(), value.to_string());
        self.breaches.push(Breach { control, container, field, value, cause, certain: true });
    }

    fn forbid(&mut self, control: Control, field: &str, value: impl Display) {
        let (level, name) = (self.standard.level, field.trim_start_matches("securityContext."));
        self.add(control, field, &value, format_args!("sets {name} to {value}, which the {level} standard forbids"));
    }

    fn demand(&mut self, control: Control, field: &str, wanted: &str) {
        let name = field.trim_start_matches("securityContext.");
        self.add(
            control,
            field,
            "",
            format_args!("does not set {name} to {wanted}, as the restricted standard demands"),
        );
    }

    /// The standards follow the kubelet's safe set, in its dotted spelling. They came with 1.22, and their earlier
    /// versions allow what that one does.
    fn allows_sysctl(&self, name: &str) -> bool {
        !name.contains('/') && sysctl::safe(name).is_some_and(|it| it.kubelet <= 22 || self.standard.since(it.kubelet))
    }

    /// Whether it is spared the restricted controls that mean nothing on Windows.
    fn is_windows(&self) -> bool {
        self.standard.since(25) && self.spec["os"]["name"].text() == "windows"
    }

    /// Whether it is spared the controls that a user namespace makes needless.
    fn has_user_namespace(&self) -> bool {
        self.standard.since(35) && self.spec["hostUsers"].as_bool() == Some(false)
    }

    fn host(&mut self) {
        for field in ["hostNetwork", "hostPID", "hostIPC"] {
            if self.spec[field].as_bool() == Some(true) {
                self.forbid(Control::HostNamespace, field, true);
            }
        }
        for name in self.pod["sysctls"].items().iter().map(|sysctl| sysctl["name"].text()) {
            if !self.allows_sysctl(name) {
                let level = self.standard.level;
                let predicate = format_args!("sets sysctl {name}, which the {level} standard forbids");
                self.add(Control::Sysctl, &format!("securityContext.sysctls[{name}]"), name, predicate);
            }
        }
    }

    fn volumes(&mut self) {
        for volume in self.spec["volumes"].items() {
            let name = volume["name"].text();
            for (source, settings) in volume.fields().filter(|(_, settings)| settings.is_object()) {
                if source == "hostPath" {
                    self.forbid(Control::HostPath, &format!("volumes[{name}].hostPath"), settings["path"].text());
                } else if self.standard.restricted_since(0) && !RESTRICTED_VOLUMES.contains(&source) {
                    let predicate = format_args!("has {source} volume {name}, which the restricted standard forbids");
                    self.add(Control::VolumeType, &format!("volumes[{name}].{source}"), source, predicate);
                }
            }
        }
    }

    fn annotations(&mut self, annotations: &Labels) {
        let containers = CONTAINER_LISTS.map(|list| self.spec[list].items());
        let is_container = |name: &str| containers.into_iter().flatten().any(|it| it["name"].text() == name);
        let forbidden = annotations.iter().filter_map(|(key, value)| {
            let confined = value == "runtime/default" || value.starts_with("localhost/");
            if let Some(container) = key.strip_prefix(APPARMOR_ANNOTATION) {
                return (!confined && !value.is_empty()).then_some((Control::AppArmor, container, key, value));
            }
            let container = key.strip_prefix(SECCOMP_ANNOTATION).filter(|name| is_container(name));
            let container = container.or((key == POD_SECCOMP_ANNOTATION).then_some(""))?;
            let allowed = confined || value == "docker/default" || self.standard.since(19);
            (!allowed).then_some((Control::Seccomp, container, key, value))
        });
        for (control, container, key, value) in forbidden {
            self.breaches.push(Breach {
                control,
                container: container.to_owned(),
                field: format!("metadata.annotations[{key}]"),
                value: value.to_owned(),
                cause: format!("annotation {key} is {value:?}, which the {} standard forbids", self.standard.level),
                certain: !value.contains(REDACTED),
            });
        }
    }

    /// The fields that pods and containers both have.
    fn any_context(&mut self, context: &Tree<'_>) {
        if let Some(kind) = unconfined(&context["appArmorProfile"]) {
            self.forbid(Control::AppArmor, "securityContext.appArmorProfile.type", kind);
        }
        if let Some(kind) = unconfined(&context["seccompProfile"]).filter(|_| self.reads_seccomp()) {
            self.forbid(Control::Seccomp, "securityContext.seccompProfile.type", kind);
        }
        for key in ["type", "user", "role"] {
            let value = context["seLinuxOptions"][key].text();
            let is_allowed = |(name, minor): (&str, u64)| key == "type" && value == name && self.standard.since(minor);
            if !value.is_empty() && !SELINUX_TYPES.into_iter().any(is_allowed) {
                self.forbid(Control::SeLinux, &format!("securityContext.seLinuxOptions.{key}"), value);
            }
        }
        if context["windowsOptions"]["hostProcess"].as_bool() == Some(true) {
            self.forbid(Control::HostProcess, "securityContext.windowsOptions.hostProcess", true);
        }
        let forbids_root = self.standard.restricted_since(0) && !self.has_user_namespace();
        if forbids_root && context["runAsNonRoot"].as_bool() == Some(false) {
            self.forbid(Control::RunAsNonRoot, "securityContext.runAsNonRoot", false);
        }
        if forbids_root && self.standard.since(23) && context["runAsUser"].as_i64() == Some(0) {
            self.forbid(Control::RunAsUser, "securityContext.runAsUser", 0);
        }
    }

    /// The restricted control replaces the baseline one, so a Windows pod that it spares is spared both.
    fn reads_seccomp(&self) -> bool {
        self.standard.since(19) && !(self.standard.restricted_since(19) && self.is_windows())
    }

    fn container_context(&mut self, context: &Tree<'_>) {
        let restricted = self.standard.restricted_since(0);
        if context["privileged"].as_bool() == Some(true) {
            self.forbid(Control::Privileged, "securityContext.privileged", true);
        }
        if let Some(mount) = context["procMount"].as_str().filter(|mount| *mount != "Default")
            && (restricted || !self.has_user_namespace())
        {
            self.forbid(Control::ProcMount, "securityContext.procMount", mount);
        }
        let cgroups = context["cgroupOptions"]["mountMode"].as_str();
        if let Some(mode) = cgroups.filter(|mode| *mode != "ReadOnly" && self.standard.restricted_since(38)) {
            self.forbid(Control::CgroupOptions, "securityContext.cgroupOptions.mountMode", mode);
        }
        if self.standard.restricted_since(8) && !self.is_windows() {
            let field = "securityContext.allowPrivilegeEscalation";
            match context["allowPrivilegeEscalation"].as_bool() {
                None => self.demand(Control::PrivilegeEscalation, field, "false"),
                Some(true) => self.forbid(Control::PrivilegeEscalation, field, true),
                Some(false) => {}
            }
        }
        // What the pod sets stands for its containers. If it is wrong, it is the pod's breach alone.
        let [lacks_non_root, lacks_profile] =
            ["runAsNonRoot", "seccompProfile"].map(|key| context[key].is_null() && self.pod[key].is_null());
        if restricted && lacks_non_root && !self.has_user_namespace() {
            self.demand(Control::RunAsNonRoot, "securityContext.runAsNonRoot", "true");
        }
        if restricted && self.reads_seccomp() && lacks_profile {
            self.demand(Control::Seccomp, "securityContext.seccompProfile.type", "RuntimeDefault or Localhost");
        }
    }

    fn capabilities(&mut self, capabilities: &Tree<'_>) {
        let restricted = self.standard.restricted_since(22);
        // As with seccomp, the baseline control does not step in.
        if restricted && self.is_windows() {
            return;
        }
        let allowed: &[&str] = if restricted { &["NET_BIND_SERVICE"] } else { &BASELINE_CAPABILITIES };
        for name in capabilities["add"].items().iter().map(Tree::text) {
            if !allowed.contains(&name) {
                let level = self.standard.level;
                let predicate = format_args!("adds capability {name}, which the {level} standard forbids");
                self.add(Control::Capabilities, &format!("securityContext.capabilities.add[{name}]"), name, predicate);
            }
        }
        if restricted && !capabilities["drop"].items().contains(&"ALL".into()) {
            self.demand(Control::Capabilities, "securityContext.capabilities.drop", "[ALL]");
        }
    }

    fn network(&mut self, container: &Tree<'_>) {
        for port in container["ports"].items() {
            if let Some(number) = port["hostPort"].as_i64().filter(|number| *number != 0) {
                let field = format!("ports[{}].hostPort", port["containerPort"].as_i64().unwrap_or_default());
                self.forbid(Control::HostPort, &field, number);
            }
        }
        for path in HANDLERS {
            let handler = path.split('.').fold(container, |parent, key| &parent[key]);
            for action in ["httpGet", "tcpSocket"] {
                let host = handler[action]["host"].text();
                if !host.is_empty() && self.standard.since(34) {
                    self.forbid(Control::HostProbe, &format!("{path}.{action}.host"), host);
                }
            }
        }
    }
}

/// The type of an AppArmor or seccomp profile, unless it is one that confines.
fn unconfined<'t>(profile: &'t Tree<'_>) -> Option<&'t str> {
    Some(profile["type"].text()).filter(|kind| profile.is_object() && !matches!(*kind, "RuntimeDefault" | "Localhost"))
}
