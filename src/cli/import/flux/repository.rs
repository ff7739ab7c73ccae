//! A GitRepository or an OCIRepository as `spec.source`.

use serde_json::Value;

use super::registry;
use crate::api::{GitRef, Verify};
use crate::cli::Result;
use crate::cli::import::draft::{Draft, full_reference};
use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;

pub fn convert(draft: &mut Draft, repository: &Value) -> Result {
    let identity = Identity::of(repository);
    let home = identity.namespace.as_deref();
    let mut fields = Fields::new(format!("{} spec", identity.kind), repository["spec"].clone());
    draft.spec().source_ignore = fields.take("ignore")?;
    if identity.kind == "OCIRepository" {
        draft.spec().source = registry::source(draft, &mut fields, home)?;
        registry::first_layer(draft, &mut fields)?;
    } else {
        git(draft, &mut fields, home)?;
    }
    registry::close(draft, fields)
}

fn git(draft: &mut Draft, git: &mut Fields, home: Option<&str>) -> Result {
    draft.spec().source.url = git.take_or_default("url")?;
    draft.spec().source.reference = reference(git)?;
    if draft.spec().source.reference.is_none() {
        let why = "is the repository's default branch; for another, or for credentials, change spec.source";
        draft.note(&git.name("ref"), why);
    }
    draft.spec().source.secret_ref = draft.secret(git, "secretRef", home)?;
    draft.spec().source.verify = draft.secret(git, "verify.secretRef", home)?.map(|secret_ref| Verify { secret_ref });
    verification(draft, git)?;
    // A sync always fetches submodules.
    git.discard("recurseSubmodules");
    draft.suspend_for_any(
        git,
        &[("sparseCheckout", "list the wanted files in a kustomization"), ("include", "use a remote base")],
    );
    Ok(())
}

/// A sync accepts either a signed tag or a signed commit. That is Flux's check only where no tag is followed.
fn verification(draft: &mut Draft, git: &mut Fields) -> Result {
    let mode = git.take::<String>("verify.mode")?.unwrap_or("HEAD".into());
    let source = &draft.spec().source;
    let follows_tag = source.reference.as_ref().is_some_and(|git| git.tag.is_some() || git.semver.is_some());
    if source.verify.is_some() && (follows_tag || !mode.eq_ignore_ascii_case("HEAD")) {
        let why = format!("{mode} is stricter than spec.source.verify, which accepts a signed tag or a signed commit");
        draft.suspend(&git.name("verify.mode"), why);
    }
    Ok(())
}

/// Flux allows several of these at once, and uses the first in this order.
fn reference(git: &mut Fields) -> Result<Option<GitRef>> {
    let commit = git.take("ref.commit")?;
    let name: Option<String> = git.take("ref.name")?;
    let (semver, tag, branch) = (git.take("ref.semver")?, git.take("ref.tag")?, git.take("ref.branch")?);
    Ok(Some(match name {
        _ if commit.is_some() => GitRef { commit, ..GitRef::default() },
        Some(name) if name == "HEAD" => return Ok(None),
        Some(name) => full_reference(&name)?,
        None if semver.is_some() => GitRef { semver, ..GitRef::default() },
        None if tag.is_some() => GitRef { tag, ..GitRef::default() },
        None => GitRef { branch: branch.or(Some("master".into())), ..GitRef::default() },
    }))
}
