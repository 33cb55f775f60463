//! The parts of a PodSpec that checks and columns read.

use k8s_openapi::api::core::v1 as api;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Labels, Misfit, Sizing};

/// A PodSpec, boiled down. It is a small fraction of the size of the typed spec, so state can keep one for each.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outline {
    /// Its containers and their resources.
    pub sizing: Sizing,
    /// The images of its init, regular and ephemeral containers, each once.
    pub images: Vec<String>,
    /// The words of `command` and then of `args`, by container, for those that have any.
    pub commands: Vec<(String, Vec<String>)>,
    /// The names and values in `securityContext.sysctls`.
    pub sysctls: Vec<(String, String)>,
    /// Its volumes that a CSI driver may serve, by name.
    pub volumes: Vec<(String, Volume)>,
    /// `hostNetwork`.
    pub host_network: bool,
    /// `hostIPC`.
    pub host_ipc: bool,
    /// Whether `os.name` is `windows`.
    pub windows: bool,
    /// Whether a container mounts a service account's token.
    pub has_token: bool,
    /// `terminationGracePeriodSeconds`.
    pub grace_period: Option<i64>,
}

/// Where a volume comes from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Volume {
    /// A CSI driver, named in the pod.
    Inline(CsiSource),
    /// The PersistentVolumeClaim of this name.
    Claim(String),
}

/// The `csi` of a pod's volume or of a PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CsiSource {
    /// The driver's name.
    pub driver: String,
    /// A PersistentVolume's identity to its driver.
    pub volume_handle: String,
    /// The driver's options.
    pub volume_attributes: Labels,
}

impl Outline {
    /// Reads a PodSpec that has no nulls, and tests every field that this crate knows against its type.
    pub fn read(json: &Value) -> Result<Self, Misfit> {
        let spec: api::PodSpec = Misfit::read_tree(json)?;
        let containers = || spec.init_containers.iter().flatten().chain(&spec.containers);
        let ephemeral = spec.ephemeral_containers.iter().flatten().map(|container| &container.image);
        let mut images: Vec<String> = Vec::new();
        for image in containers().map(|container| &container.image).chain(ephemeral).flatten() {
            if !images.contains(image) {
                images.push(image.clone());
            }
        }
        let mut mounts = containers().flat_map(|container| container.volume_mounts.iter().flatten());
        let sysctls = spec.security_context.iter().flat_map(|context| context.sysctls.iter().flatten());
        let volumes = spec.volumes.iter().flatten().zip(json["volumes"].as_array().into_iter().flatten());
        let command = |container: &api::Container| {
            let words = [&container.command, &container.args].into_iter().flatten().flatten();
            (container.name.clone(), words.cloned().collect::<Vec<_>>())
        };
        Ok(Self {
            sizing: Sizing::read(json)?,
            images,
            commands: containers().map(command).filter(|(_, words)| !words.is_empty()).collect(),
            sysctls: sysctls.map(|sysctl| (sysctl.name.clone(), sysctl.value.clone())).collect(),
            volumes: volumes.filter_map(|(volume, json)| Some((volume.name.clone(), source(volume, json)?))).collect(),
            host_network: spec.host_network == Some(true),
            host_ipc: spec.host_ipc == Some(true),
            windows: spec.os.as_ref().is_some_and(|os| os.name == "windows"),
            has_token: mounts.any(|mount| mount.mount_path == crate::admission::TOKEN_PATH),
            grace_period: spec.termination_grace_period_seconds,
        })
    }
}

fn source(volume: &api::Volume, json: &Value) -> Option<Volume> {
    match &volume.persistent_volume_claim {
        Some(claim) => Some(Volume::Claim(claim.claim_name.clone())),
        None => CsiSource::deserialize(json.get("csi")?).ok().map(Volume::Inline),
    }
}
