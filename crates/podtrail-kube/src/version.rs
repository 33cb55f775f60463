//! Versions of servers, kubelets, kernels and runtimes.

use std::fmt;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

/// The numeric core of a version. Vendors put their own marks where semver has a pre-release, so
/// `v1.29.0-eks-5e0fdde` is 1.29.0 and `17.03.2-ce` is 17.3.2.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Version(semver::Version);

/// Text that does not start with a major and a minor number.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a version such as 1.31 or v1.31.4")]
pub struct BadVersion(String);

impl Version {
    /// One version for each set of rules that a server of unknown version may follow, the likeliest first.
    pub(crate) fn eras() -> &'static [Self] {
        const fn minor(minor: u64) -> Version {
            Version(semver::Version::new(1, minor, 0))
        }
        static ERAS: [Version; 7] = [minor(34), minor(33), minor(32), minor(31), minor(28), minor(20), minor(37)];
        &ERAS
    }

    /// The version if it is known, else one for each set of rules that it may stand for, the likeliest first.
    pub fn or_eras(known: Option<&Self>) -> &[Self] {
        known.map_or(Self::eras(), std::slice::from_ref)
    }

    /// The major and minor number, which are all that rules depend on.
    pub fn release(&self) -> (u64, u64) {
        (self.0.major, self.0.minor)
    }

    /// Whether this is `major.minor` or later.
    pub fn at_least(&self, major: u64, minor: u64) -> bool {
        self.release() >= (major, minor)
    }

    /// The version in a user agent such as `kubelet/v1.31.5 (linux/amd64)`, if it is `program`'s, or that of a
    /// binary that holds all of Kubernetes' programs.
    pub fn of_user_agent(agent: &str, program: &str) -> Option<Self> {
        let (binary, version) = agent.split_once('/')?;
        // k3s's downloads have the architecture in their names.
        let has_all = matches!(binary, "kubelite" | "hyperkube") || binary.split('-').next() == Some("k3s");
        let version: Self = version.parse().ok().filter(|_| binary == program || has_all)?;
        // A build without version information calls itself v0.0.0.
        version.at_least(1, 0).then_some(version)
    }
}

impl FromStr for Version {
    type Err = BadVersion;

    fn from_str(text: &str) -> Result<Self, BadVersion> {
        let bare = text.trim().trim_start_matches(['v', 'V']);
        let core = bare.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
        let mut numbers = core.split('.').map(|part| part.parse::<u64>().ok());
        match (numbers.next().flatten(), numbers.next().flatten()) {
            (Some(major), Some(minor)) => {
                Ok(Self(semver::Version::new(major, minor, numbers.next().flatten().unwrap_or(0))))
            }
            _ => Err(BadVersion(text.to_owned())),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendor_marks_are_not_pre_releases() {
        for (text, core) in [
            ("v1.29.0-eks-5e0fdde", "1.29.0"),
            ("17.03.2-ce", "17.3.2"),
            ("v1.31.5+rke2r1", "1.31.5"),
            ("5.10.16.3-microsoft", "5.10.16"),
            (" 1.30 ", "1.30.0"),
        ] {
            assert_eq!(text.parse::<Version>().unwrap().to_string(), core);
        }
        for text in ["", "1", "latest", "v1.x", "1..2"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_user_agent_counts_only_for_its_program() {
        let agent = "kube-apiserver/v1.31.5 (linux/amd64) kubernetes/af64d83";
        assert_eq!(Version::of_user_agent(agent, "kube-apiserver").unwrap().to_string(), "1.31.5");
        assert_eq!(Version::of_user_agent(agent, "kubelet"), None);
        assert_eq!(Version::of_user_agent("k3s/v1.30.4+k3s1 (linux/amd64)", "kubelet").unwrap().to_string(), "1.30.4");
        assert_eq!(Version::of_user_agent("kubelet/v0.0.0 (linux/amd64)", "kubelet"), None);
    }
}
