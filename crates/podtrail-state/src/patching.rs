//! Telling a patch's type, which the log does not record, and remembering what each field manager applied.

use std::collections::BTreeMap;

use podtrail_kube::defaults;
use podtrail_kube::patch::{self, Applied, Unfit};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::kind::Kind;
use crate::metadata::Header;
use crate::{Cluster, Request, spec};

/// Holds what an object had when it was first applied to: its creator owns that too.
const CREATOR: &str = "";

/// Managers whose patches can carry a whole object without being an apply.
const CLIENT_SIDE: [&str; 3] = ["kubectl-client-side-apply", "kubectl-edit", "kubectl-patch"];

pub(crate) enum Patch {
    Json(Vec<Value>),
    Strategic(Value),
    /// Strategic, or a JSON merge patch.
    Ambiguous(Value),
    Apply {
        manager: String,
        configuration: Value,
    },
}

impl Patch {
    /// None if the request has no body, or one too large to apply.
    pub(crate) fn read(request: &Request<'_>) -> Option<Self> {
        let body: Value = serde_json::from_str(request.event.request.as_ref()?).ok().filter(patch::is_within_limit)?;
        let manager = request.parameter("fieldManager");
        let whole = body["apiVersion"].is_string() && body["kind"].is_string();
        let applies = request.creates()
            || request.parameter("force").is_some()
            || (whole && manager.as_ref().is_some_and(|manager| !CLIENT_SIDE.contains(&&**manager)));
        Some(match body {
            Value::Array(operations) => Self::Json(operations),
            _ if patch::has_directives(&body) => Self::Strategic(body),
            _ if applies => {
                Self::Apply { manager: manager.as_deref().unwrap_or("unknown").to_owned(), configuration: body }
            }
            _ => Self::Ambiguous(body),
        })
    }

    /// Whether it is sure to be about what lies under `pointer`. An apply repeats what it leaves alone.
    pub(crate) fn touches(&self, pointer: &str) -> bool {
        match self {
            Self::Json(operations) => operations
                .iter()
                .any(|operation| operation["path"].as_str().is_some_and(|path| path.starts_with(pointer))),
            Self::Strategic(body) | Self::Ambiguous(body) => body.pointer(pointer).is_some(),
            Self::Apply { .. } => false,
        }
    }

    /// Whether it is sure to leave alone what lies under `pointer`. An apply can remove what it does not name.
    pub(crate) fn avoids(&self, pointer: &str) -> bool {
        match self {
            Self::Json(operations) => {
                let paths = operations.iter().flat_map(|operation| [&operation["path"], &operation["from"]]);
                !paths.filter_map(Value::as_str).any(|path| path.starts_with(pointer) || pointer.starts_with(path))
            }
            Self::Strategic(body) | Self::Ambiguous(body) => body.pointer(pointer).is_none(),
            Self::Apply { .. } => false,
        }
    }

    /// Whether it gives the object at `pointer` any content.
    pub(crate) fn sets(&self, pointer: &str) -> bool {
        match self {
            Self::Json(operations) => {
                self.touches(pointer) && operations.iter().any(|operation| operation["op"] == "add")
            }
            Self::Strategic(body) | Self::Ambiguous(body) | Self::Apply { configuration: body, .. } => body
                .pointer(pointer)
                .and_then(Value::as_object)
                .is_some_and(|fields| fields.values().any(Value::is_object)),
        }
    }
}

/// Each field manager's last configuration, cut down to what state keeps of the object.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Managers(BTreeMap<String, Value>);

impl Managers {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, manager: &str) -> bool {
        self.0.contains_key(manager)
    }
}

/// Sets the value at `pointer`, making objects on the way.
pub(crate) fn place(document: &mut Value, pointer: &str, value: Value) {
    *pointer.split('/').skip(1).fold(document, |parent, key| &mut parent[key]) = value;
}

impl Cluster {
    /// Applies a patch in its likeliest reading. `kind` is none for an object that has no pod spec. What `document`
    /// held counts as its creator's if it is `fresh`, and not as possibly a manager's from before the log.
    pub(crate) fn patch(
        &self,
        document: &mut Value,
        patch: &Patch,
        kind: Option<Kind>,
        managers: &mut Managers,
        fresh: bool,
    ) -> Result<(), Unfit> {
        match patch {
            Patch::Json(operations) => return patch::json(document, operations, kind.map_or("/spec", Kind::spec)),
            Patch::Strategic(body) | Patch::Ambiguous(body) => patch::strategic(document, body, self.rules()),
            Patch::Apply { manager, configuration } => {
                if managers.is_empty() && fresh {
                    self.remember(managers, CREATOR, document, kind);
                }
                let last = managers.0.remove(manager).unwrap_or_default();
                let mut last_defaulted = last.clone();
                if let Some(spec) = kind.and_then(|kind| last_defaulted.pointer_mut(kind.spec())) {
                    defaults::template(spec, self.rules());
                }
                let applied =
                    Applied { last: &last, last_defaulted: &last_defaulted, others: managers.0.values().collect() };
                patch::apply(document, configuration, &applied);
                self.remember(managers, manager, configuration, kind);
            }
        }
        Ok(())
    }

    /// Remembers an apply whose result the response tells.
    pub(crate) fn note_manager(&self, managers: &mut Managers, patch: &Patch, kind: Kind) {
        if let Patch::Apply { manager, configuration } = patch {
            self.remember(managers, manager, configuration, Some(kind));
        }
    }

    fn remember(&self, managers: &mut Managers, manager: &str, configuration: &Value, kind: Option<Kind>) {
        let mut kept = json!({});
        for holder in ["", kind.map_or("", Kind::template)] {
            let pointer = format!("{holder}/metadata");
            if let Some(header) =
                configuration.pointer(&pointer).and_then(|metadata| Header::deserialize(metadata).ok())
            {
                place(&mut kept, &pointer, json!(header.metadata(&self.settings.watched)));
            }
        }
        if let Some((pointer, spec)) = kind.and_then(|kind| Some((kind.spec(), configuration.pointer(kind.spec())?))) {
            let mut spec = spec.clone();
            if !self.specs.keep_env_values {
                spec::redact(&mut spec);
            }
            place(&mut kept, pointer, spec);
        }
        managers.0.insert(manager.to_owned(), kept);
    }
}
