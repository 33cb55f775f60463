//! The parts of a PodSpec that checks and columns read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{FieldError, Labels, Sizing, Tree, check_pod_spec};

pub(crate) const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The fields of a PodSpec that the built-in plug-ins fill or add to.
const FIELDS: [&str; 9] = [
    "imagePullSecrets",
    "nodeSelector",
    "overhead",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "serviceAccountName",
    "tolerations",
    "volumes",
];

/// For each of those that a spec has, how many items are in it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filled([Option<usize>; FIELDS.len()]);

impl Filled {
    pub(crate) fn of(spec: &Tree<'_>) -> Self {
        Self(FIELDS.map(|field| spec.get(field).map(|value| value.items().len())))
    }

    pub(crate) fn items(&self, field: &str) -> Option<usize> {
        self.0[FIELDS.iter().position(|known| *known == field)?]
    }
}

/// A PodSpec, boiled down.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// Its containers and their resources.
    pub sizing: Arc<Sizing>,
    /// The images of its init, regular and ephemeral containers, each once.
    pub images: Vec<String>,
    /// For each of those containers, its name and the place of its image in `images`.
    image_places: Vec<(String, usize)>,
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
    pub(crate) filled: Filled,
}

/// Where a volume comes from.
#[derive(Clone, Debug)]
pub enum Volume {
    /// A CSI driver, named in the pod.
    Inline(CsiSource),
    /// The PersistentVolumeClaim of this name.
    Claim(String),
}

/// The `csi` of a pod's volume or of a PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CsiSource {
    /// The driver's name.
    pub driver: String,
    /// A PersistentVolume's identity to its driver.
    pub volume_handle: String,
    /// The driver's options.
    pub volume_attributes: Labels,
}

impl Outline {
    /// The image of an init, regular or ephemeral container.
    pub fn image_of(&self, container: &str) -> Option<&str> {
        self.image_places.iter().find(|(name, _)| name == container).map(|(_, place)| &*self.images[*place])
    }

    /// Reads a PodSpec that has no nulls, and tests every field that this crate knows against its type.
    pub fn of(spec: &Tree<'_>) -> Result<Self, FieldError> {
        check_pod_spec(spec)?;
        let containers = || spec["initContainers"].items().iter().chain(spec["containers"].items());
        let (mut images, mut image_places) = (Vec::<String>::new(), Vec::new());
        for container in containers().chain(spec["ephemeralContainers"].items()) {
            let Some(image) = container["image"].as_str() else { continue };
            let place = images.iter().position(|known| known == image).unwrap_or(images.len());
            if place == images.len() {
                images.push(image.to_owned());
            }
            image_places.push((text(&container["name"]), place));
        }
        let mut mounts = containers().flat_map(|container| container["volumeMounts"].items());
        let (sysctls, volumes) = (spec["securityContext"]["sysctls"].items().iter(), spec["volumes"].items().iter());
        let command = |container: &Tree<'_>| {
            let words: Vec<_> = ["command", "args"].iter().flat_map(|key| container[key].items()).map(text).collect();
            (!words.is_empty()).then(|| (text(&container["name"]), words))
        };
        Ok(Self {
            sizing: Sizing::of(spec)?.into(),
            images,
            image_places,
            commands: containers().filter_map(command).collect(),
            sysctls: sysctls.map(|sysctl| (text(&sysctl["name"]), text(&sysctl["value"]))).collect(),
            volumes: volumes.filter_map(|volume| source(volume).map(|it| (text(&volume["name"]), it))).collect(),
            host_network: spec["hostNetwork"] == Tree::Flag(true),
            host_ipc: spec["hostIPC"] == Tree::Flag(true),
            windows: spec["os"]["name"].as_str() == Some("windows"),
            has_token: mounts.any(|mount| mount["mountPath"].as_str() == Some(TOKEN_PATH)),
            grace_period: spec["terminationGracePeriodSeconds"].as_i64(),
            filled: Filled::of(spec),
        })
    }
}

fn text(value: &Tree<'_>) -> String {
    value.text().to_owned()
}

fn source(volume: &Tree<'_>) -> Option<Volume> {
    match volume.get("persistentVolumeClaim") {
        Some(claim) => Some(Volume::Claim(text(&claim["claimName"]))),
        None => CsiSource::deserialize(volume.get("csi")?).ok().map(Volume::Inline),
    }
}
