//! An ApplicationSet's generators as those of a set, and the variables that each gives.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Map, Value};

use super::dialect::Dialect;
use crate::api::{self, ClusterGenerator, Generator, PathPatterns, Provider, PullRequestGenerator, SecretRef, Source};
use crate::cli::import::argocd::{destination, source};
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::{Error, Result};

/// The keys that a set's own generators give, which a list beside them must not have.
const OURS: [&str; 5] = ["path", "name", "file", "cluster", "pullRequest"];

pub struct Generators<'a> {
    pub draft: &'a mut Draft,
    pub dialect: &'a mut Dialect,
    pub source: Option<Source>,
    pub made: Vec<Generator>,
}

impl Generators<'_> {
    /// Argo CD's generators add up, where a set's multiply as those of a matrix do.
    pub fn convert(&mut self, listed: Vec<Value>) -> Result {
        let mut joined: Option<Vec<Generator>> = None;
        for generator in listed {
            self.one(generator)?;
            let next = std::mem::take(&mut self.made);
            joined = Some(match joined {
                Some(earlier) => union(earlier, next)?,
                None => next,
            });
        }
        self.made = joined.filter(|made| !made.is_empty()).ok_or_else(|| Error::new("it has no generator"))?;
        let has_others = self.made.iter().any(|generator| generator.list.is_none());
        for api::Fields(element) in self.made.iter_mut().flat_map(|generator| generator.list.iter_mut().flatten()) {
            for key in OURS.into_iter().filter(|_| has_others) {
                let Some(value) = element.remove(key) else { continue };
                element.insert(format!("{key}Listed"), value);
                self.dialect.scope.given.insert(key.into(), Some(format!(".{key}Listed")));
            }
            self.dialect.scope.elements.push(element.clone());
        }
        Ok(())
    }

    fn one(&mut self, generator: Value) -> Result {
        let kinds = generator.as_object().into_iter().flatten().filter(|(_, body)| !body.is_null());
        for (kind, body) in kinds {
            let mut fields = Fields::new(format!("spec.generators.{kind}"), body.clone());
            fields.discard("requeueAfterSeconds");
            if fields.discard("template") {
                return Err(Error::new(format!(
                    "its {kind} generator has a template of its own; make it a set of its own"
                )));
            }
            let values: BTreeMap<String, String> = fields.take_or_default("values")?;
            let parts = fields.take_or_default::<Vec<Value>>("generators")?;
            match kind.as_str() {
                "matrix" => parts.into_iter().try_for_each(|part| self.one(part))?,
                "list" => self.list(&mut fields)?,
                "git" => self.git(&mut fields)?,
                "clusters" => self.clusters(&mut fields)?,
                "pullRequest" => self.pull_requests(&mut fields)?,
                "selector" => {
                    return Err(Error::new("a selector after a generator has no equivalent; narrow the generator"));
                }
                _ => {
                    return Err(Error::new(format!(
                        "its {kind} generator has no equivalent; list the elements in files"
                    )));
                }
            }
            for (key, text) in values {
                let expression = self.dialect.expression(&text);
                self.dialect.scope.given.insert(format!("values.{key}"), Some(expression));
            }
            self.draft.close(fields);
        }
        if serde_json::to_string(&(&self.made, &self.source))?.contains("{{") {
            return Err(Error::new("one generator uses the variables of another, which a set's cannot"));
        }
        Ok(())
    }

    fn give(&mut self, variables: &[(&str, &str)]) {
        let known = |expression: &str| Some(expression.to_owned()).filter(|expression| !expression.is_empty());
        self.dialect.scope.given.extend(variables.iter().map(|(name, ours)| ((*name).to_owned(), known(ours))));
    }

    fn list(&mut self, fields: &mut Fields) -> Result {
        if fields.discard("elementsYaml") {
            return Err(Error::new("its list generator has elementsYaml, which has no equivalent; use files"));
        }
        let elements: Vec<Map<String, Value>> = fields.take_or_default("elements")?;
        self.made
            .push(Generator { list: Some(elements.into_iter().map(api::Fields).collect()), ..Generator::default() });
        Ok(())
    }

    fn git(&mut self, fields: &mut Fields) -> Result {
        let url: String = fields.take_or_default("repoURL")?;
        let reference = source::reference(self.draft, fields, "revision", &url)?;
        let source = Some(Source { url, reference, ..Source::default() });
        if self.source.is_some() && self.source != source {
            return Err(Error::new("its generators read several repositories, and a set reads one"));
        }
        if self.made.iter().any(|made| made.directories.is_some() || made.files.is_some()) {
            return Err(Error::new("its matrix has two git generators, whose paths a set cannot tell apart"));
        }
        self.source = source;
        let (directories, files) = (self.patterns(fields, "directories")?, self.patterns(fields, "files")?);
        let prefix = fields.take::<String>("pathParamPrefix")?.map(|prefix| prefix + ".").unwrap_or_default();
        // A file's own keys may hide `.name`.
        let name = if directories.is_some() { ".name" } else { "(base .path)" };
        let variables = [
            (if self.dialect.is_go() { "path.path" } else { "path" }, ".path".to_owned()),
            ("path.basename", name.into()),
            ("path.basenameNormalized", normalized(name)),
            ("path.segments", "(splitList \"/\" .path)".into()),
            ("path.filename", ".file".into()),
            ("path.filenameNormalized", normalized(".file")),
        ];
        self.dialect.scope.given.extend(variables.map(|(theirs, ours)| (format!("{prefix}{theirs}"), Some(ours))));
        self.dialect.scope.is_open |= directories.is_none();
        // Argo CD reads no files where it has directories.
        let files = files.filter(|_| directories.is_none()).map(|files| self.across_directories(files));
        if directories.is_none() && files.is_none() {
            return Err(Error::new("its git generator names no directories and no files"));
        }
        self.made.push(Generator { directories, files, ..Generator::default() });
        Ok(())
    }

    /// Argo CD gives the patterns of files to git, for which `*` also matches a slash.
    fn across_directories(&mut self, files: PathPatterns) -> PathPatterns {
        if files.include.iter().any(|pattern| pattern.replace("**", "").contains('*')) {
            let why = "in a set `*` matches within one name; write `**` where files lie deeper";
            self.draft.note("spec.generators.git.files", why);
        }
        files
    }

    fn patterns(&mut self, fields: &mut Fields, field: &str) -> Result<Option<PathPatterns>> {
        let mut patterns = PathPatterns::default();
        for mut entry in fields.take_each(field)? {
            let path: String = entry.take_or_default("path")?;
            let list = if entry.take_or_default("exclude")? { &mut patterns.exclude } else { &mut patterns.include };
            list.push(path.trim_start_matches("./").into());
            self.draft.close(entry);
        }
        Ok(Some(patterns).filter(|patterns| !patterns.include.is_empty()))
    }

    fn clusters(&mut self, fields: &mut Fields) -> Result {
        let mut selector: LabelSelector = fields.take_or_default("selector")?;
        if selector.match_labels.iter().all(BTreeMap::is_empty) && selector.match_expressions.iter().all(Vec::is_empty)
        {
            let why = "also gives Argo CD's own cluster, and a set gives only those with a Secret; add a sync for it";
            self.draft.suspend("spec.generators.clusters", why);
        }
        selector.match_labels.get_or_insert_default().insert(destination::SECRET_TYPE.into(), "cluster".into());
        self.draft.note("spec.generators.clusters", "the clusters' Secrets must be in the set's namespace");
        self.give(&[
            ("name", ".cluster.name"),
            ("nameNormalized", ".cluster.name"),
            ("metadata.labels", ".cluster.labels"),
            ("metadata.annotations", ".cluster.annotations"),
            ("server", ""),
            ("project", "\"\""),
        ]);
        let clusters = Some(ClusterGenerator { selector: Some(selector) });
        self.made.push(Generator { clusters, ..Generator::default() });
        Ok(())
    }

    fn pull_requests(&mut self, fields: &mut Fields) -> Result {
        let forges = [("github", Provider::GitHub), ("gitlab", Provider::GitLab), ("gitea", Provider::Gitea)];
        let mut found = None;
        for (key, provider) in forges {
            found = fields.take(key)?.map(|forge| (Fields::new(fields.name(key), forge), provider)).or(found);
        }
        let (mut forge, provider) =
            found.ok_or_else(|| Error::new("its pullRequest generator asks none of GitHub, GitLab and Gitea"))?;
        let (url, api) = forge_urls(&mut forge, provider)?;
        let secret_ref = forge.take("tokenRef.secretName")?.map(|name| SecretRef { name });
        if let (Some(SecretRef { name }), Some(key)) = (&secret_ref, forge.take::<String>("tokenRef.key")?) {
            let why = format!("the Secret {name} must be in the set's namespace, with {key} as bearerToken");
            self.draft.note(&forge.name("tokenRef"), why);
        }
        if forge.take::<String>("pullRequestState")?.is_some_and(|state| state != "opened") {
            self.draft.suspend(&forge.name("pullRequestState"), "a set takes only open merge requests");
        }
        self.draft.note(&fields.name("forks"), "a set leaves out pull requests from forks");
        // A set removes nothing when its generator fails.
        fields.discard("continueOnRepoNotFoundError");
        self.draft.suspend_for_any(fields, &[("filters", "choose by labels or targetBranch")]);
        let labels = forge.take_or_default("labels")?;
        self.draft.close(forge);
        let generator =
            PullRequestGenerator { labels, url, api, secret_ref, provider: Some(provider), ..Default::default() };
        self.made.push(Generator { pull_requests: Some(generator), ..Generator::default() });
        self.give(&[
            ("number", "(toString .pullRequest.number)"),
            ("title", ".pullRequest.title"),
            ("author", ".pullRequest.author"),
            ("labels", ".pullRequest.labels"),
            ("branch", ".pullRequest.branch"),
            ("branch_slug", &slug(".pullRequest.branch")),
            ("target_branch", ".pullRequest.targetBranch"),
            ("target_branch_slug", &slug(".pullRequest.targetBranch")),
            ("head_sha", ".pullRequest.commit"),
            ("head_short_sha", "(trunc 8 .pullRequest.commit)"),
            ("head_short_sha_7", "(trunc 7 .pullRequest.commit)"),
        ]);
        Ok(())
    }
}

/// The URL of the repository, if its name is known, and that of the API, if it is not the usual one.
fn forge_urls(forge: &mut Fields, provider: Provider) -> Result<(Option<String>, Option<String>)> {
    let stated = forge.take::<String>("api")?.map(|api| api.trim_end_matches('/').to_owned());
    let (host, version) = match provider {
        Provider::GitHub => ("https://github.com", "/api/v3"),
        Provider::GitLab => ("https://gitlab.com", "/api/v4"),
        Provider::Gitea => ("https://gitea.com", "/api/v1"),
    };
    let stated = stated.filter(|api| api != "https://api.github.com");
    let host = stated.as_deref().map_or(host, |api| api.trim_end_matches(version));
    let name = match (forge.take::<String>("owner")?, forge.take::<String>("repo")?) {
        (Some(owner), Some(repo)) => Some(format!("{owner}/{repo}")),
        // A project can also be given by its number.
        _ => forge.take::<String>("project")?.filter(|project| project.contains('/')),
    };
    Ok((name.map(|name| format!("{host}/{name}.git")), stated.is_some().then(|| format!("{host}{version}"))))
}

/// The elements of both, if one generator can give them.
fn union(mut one: Vec<Generator>, other: Vec<Generator>) -> Result<Vec<Generator>> {
    let apart = || Error::new("it adds up generators of several kinds; make a set of each");
    let ([first], [second]) = (&mut one[..], &other[..]) else { return Err(apart()) };
    let patterns = first.directories.as_mut().zip(second.directories.as_ref());
    match (first.list.as_mut().zip(second.list.as_ref()), patterns.or(first.files.as_mut().zip(second.files.as_ref())))
    {
        (Some((elements, more)), _) => elements.extend(more.clone()),
        (_, Some((paths, more))) if paths.exclude == more.exclude => paths.include.extend(more.include.clone()),
        _ => return Err(apart()),
    }
    Ok(one)
}

fn normalized(expression: &str) -> String {
    format!("(regexReplaceAll \"[^-a-z0-9.]\" (lower {expression}) \"-\" | trimAll \"-.\")")
}

fn slug(expression: &str) -> String {
    format!("(regexReplaceAll \"[^a-z0-9]+\" (lower {expression}) \"-\" | trunc 50 | trimAll \"-\")")
}
