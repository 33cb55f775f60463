//! The Kubernetes objects in some files, and the files that hold none.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use podtrail_kube::Tree;
use podtrail_kube::manifest::{Document, documents};

use crate::files::{self, File, MOST_BYTES, TOO_LARGE};

/// The objects to judge or to apply.
#[derive(Default)]
pub struct Manifests {
    pub(crate) objects: Vec<Manifest>,
    /// What was left out.
    pub skipped: Vec<Skipped>,
}

/// One object of a file. It has an `apiVersion` and a `kind`.
pub(crate) struct Manifest {
    pub(crate) document: Document,
    file: PathBuf,
    /// For Helm's output on standard input, the template that gave it and the line of the comment that says so.
    template: Option<(PathBuf, usize)>,
}

/// A file, or a document in one, that is no object of a cluster.
#[derive(Clone, Debug)]
pub struct Skipped {
    /// As it was named.
    pub file: PathBuf,
    why: &'static str,
}

const KUSTOMIZE: &str = "only Kustomize can apply it, so scan the output of `kustomize build` to judge its effect";

impl Manifests {
    /// Reads files and folders. `-` is standard input.
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut hidden = Vec::new();
        let mut all = Self::of(files::read_noting(paths, &mut hidden)?)?;
        all.skipped
            .extend(hidden.into_iter().map(|file| Skipped { file, why: "it is hidden, so name it to have it read" }));
        Ok(all)
    }

    pub(crate) fn of(files: Vec<File>) -> anyhow::Result<Self> {
        let (mut all, mut bytes) = (Self::default(), 0);
        let for_kustomize = read_by_kustomize(&files);
        for File { path, text, is_in_folder } in files {
            let skipped = |why| Skipped { file: path.clone(), why };
            if path.canonicalize().is_ok_and(|path| for_kustomize.contains(&path)) {
                all.skipped.push(skipped(KUSTOMIZE));
                continue;
            }
            let documents = documents(&text).with_context(|| path.display().to_string())?;
            // Aliases can make the objects far larger than their text.
            bytes += documents.iter().map(Document::size).sum::<usize>();
            ensure!(bytes <= 2 * MOST_BYTES, TOO_LARGE);
            if documents.is_empty() || (is_in_folder && documents.iter().all(|document| document.kind.is_empty())) {
                all.skipped.push(skipped("it has no Kubernetes object"));
                continue;
            }
            let templates = if path == Path::new("-") { helm_templates(&text) } else { Vec::new() };
            for document in documents {
                let before = &templates[..templates.partition_point(|(line, _)| *line <= document.line)];
                let template = before.last().and_then(|(line, name)| Some(((*name)?.into(), *line)));
                let manifest = Manifest { document, file: path.clone(), template };
                manifest.document.check_is_object().with_context(|| manifest.origin())?;
                match manifest.document.group_and_version().0 {
                    "kustomize.config.k8s.io" => all.skipped.push(skipped(KUSTOMIZE)),
                    _ => all.objects.push(manifest),
                }
            }
        }
        Ok(all)
    }
}

impl Manifest {
    /// Such as `app.yaml:12`.
    pub(crate) fn origin(&self) -> String {
        format!("{}:{}", self.file.display(), self.document.line)
    }

    pub(crate) fn tree(&self) -> anyhow::Result<Tree<'_>> {
        self.document.tree().with_context(|| self.file.display().to_string())
    }

    /// The file to change for a fault on this line of the text, and the line there. In a Helm template the line is
    /// only as near as the template is like its output.
    pub(crate) fn locate(&self, line: usize) -> (&Path, usize) {
        self.template.as_ref().map_or((&self.file, line), |(template, comment)| (template, line - comment))
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was skipped: {}", self.file.display(), self.why)
    }
}

/// Each line that starts a document, and each on which Helm names the template that follows.
fn helm_templates(text: &str) -> Vec<(usize, Option<&str>)> {
    let marks = (1..).zip(text.lines()).map(|(number, line)| (number, line, line.strip_prefix("# Source: ")));
    let marks = marks.filter(|(_, line, name)| name.is_some() || line.starts_with("---"));
    marks.map(|(number, _, name)| (number, name.map(str::trim))).collect()
}

/// The kustomizations among the files, and the patches, settings and data that they name.
fn read_by_kustomize(files: &[File]) -> HashSet<PathBuf> {
    const LISTS: [&str; 7] = [
        "configurations",
        "generators",
        "patches",
        "patchesJson6902",
        "patchesStrategicMerge",
        "replacements",
        "transformers",
    ];
    let mut paths = Vec::new();
    for file in files.iter().filter(|file| files::is_kustomization(&file.path)) {
        // Flux has a kind of the same name, which is an object like any other. A syntax error is reported later.
        let is_own = |document: &Document| matches!(document.group_and_version().0, "" | "kustomize.config.k8s.io");
        for document in documents(&file.text).unwrap_or_default().into_iter().filter(is_own) {
            let settings = document.tree().unwrap_or_default();
            let entries = LISTS.iter().flat_map(|list| settings[*list].items());
            let named = entries.filter_map(|entry| entry.as_str().or(entry["path"].as_str()));
            let generators =
                ["configMapGenerator", "secretGenerator"].into_iter().flat_map(|list| settings[list].items());
            // A generator's file may come after a key, as in `config=app.yaml`.
            let data = generators.flat_map(|it| it["files"].items()).filter_map(|it| it.as_str()?.rsplit('=').next());
            paths.extend(named.chain(data).map(|name| file.path.with_file_name(name)).chain([file.path.clone()]));
        }
    }
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}
