//! Where an envelope names its cluster.

use std::borrow::Cow;

use crate::json::Json;

/// Logs Insights has the first, which is the other two with a colon between them.
const LOG_GROUP: [&str; 3] = ["@log", "owner", "logGroup"];
const RESOURCE_ID: [&str; 3] = ["resourceId", "_ResourceId", "ResourceId"];

#[derive(Clone, Copy)]
pub(crate) enum ClusterName {
    /// The first of these lists of fields that a record has whole. Each field is a part of the name.
    Fields(&'static [&'static [&'static str]]),
    /// The account and the name in a CloudWatch log group.
    LogGroup,
    /// The subscription, the group and the name in an Azure resource ID.
    ResourceId,
}

impl ClusterName {
    /// The fields that it is read from.
    pub(super) fn paths(self) -> Vec<&'static str> {
        match self {
            Self::Fields(choices) => choices.concat(),
            Self::LogGroup => LOG_GROUP.into(),
            Self::ResourceId => RESOURCE_ID.into(),
        }
    }

    /// The name in lower case, with slashes between its parts.
    pub(crate) fn of(self, record: &Json<'_>) -> Option<String> {
        match self {
            Self::Fields(choices) => choices.iter().find_map(|paths| join(paths.iter().map(|path| record.word(path)))),
            Self::LogGroup => {
                let [log, owner, group] = LOG_GROUP.map(|path| record.word(path));
                let (account, group) = log.split_once(':').unwrap_or((&owner, &group));
                join([account, group.strip_prefix("/aws/eks/")?.strip_suffix("/cluster")?].map(Cow::from))
            }
            Self::ResourceId => {
                let id = RESOURCE_ID.iter().find_map(|path| record.get(path)?.text())?;
                // /subscriptions/S/resourceGroups/G/providers/Microsoft.ContainerService/managedClusters/NAME
                let mut parts = id.split(['/']);
                let name = [parts.nth(2)?, parts.nth(1)?, parts.nth(3)?];
                join(name.map(Cow::from)).filter(|_| parts.next().is_none())
            }
        }
    }
}

/// None if a part is empty.
fn join<'a>(parts: impl IntoIterator<Item = Cow<'a, str>>) -> Option<String> {
    let mut name = String::with_capacity(128);
    for part in parts {
        name.extend([if name.is_empty() { "" } else { "/" }, Some(&*part).filter(|part| !part.is_empty())?]);
    }
    Some(name.to_lowercase())
}
