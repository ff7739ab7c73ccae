//! A GitRepository as `spec.source`.

use serde_json::Value;

use crate::api::{GitRef, Verify};
use crate::cli::Result;
use crate::cli::import::draft::{Draft, full_reference};
use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;

pub fn convert(draft: &mut Draft, repository: &Value) -> Result {
    let mut git = Fields::new("GitRepository spec", repository["spec"].clone());
    let spec = draft.spec();
    spec.source.url = git.take_or_default("url")?;
    spec.source.reference = Some(reference(&mut git)?);
    spec.source.secret_ref = git.take("secretRef")?;
    spec.source.verify = git.take("verify.secretRef")?.map(|secret_ref| Verify { secret_ref });
    spec.source_ignore = git.take("ignore")?;
    spec.interval = git.take("interval")?.unwrap_or(spec.interval);
    spec.suspend |= git.take_or_default::<bool>("suspend")?;

    let has_secrets = spec.source.secret_ref.is_some() || spec.source.verify.is_some();
    if let Some(home) = Identity::of(repository).namespace
        && has_secrets
        && draft.sync.metadata.namespace.as_ref() != Some(&home)
    {
        draft.note(&git.name("secretRef"), format!("copy its Secrets from {home} to the sync's namespace"));
    }
    verification(draft, &mut git)?;
    if let Some(provider) = git.take::<String>("provider")?.filter(|provider| provider != "generic") {
        draft.note(
            &git.name("provider"),
            format!("{provider} has no equivalent; put a token or an SSH key in a Secret"),
        );
    }
    // A sync always fetches submodules.
    git.discard("recurseSubmodules");
    // The API server fills in 60s.
    if git.take::<String>("timeout")?.is_some_and(|timeout| !matches!(timeout.as_str(), "60s" | "1m" | "1m0s")) {
        draft.note(&git.name("timeout"), "has no equivalent; spec.timeout also limits the fetch");
    }
    draft.note_any(
        &mut git,
        &[
            ("proxySecretRef", "set HTTPS_PROXY on the controller"),
            ("serviceAccountName", "put a token or an SSH key in a Secret"),
        ],
    );
    draft.suspend_for_any(
        &mut git,
        &[("sparseCheckout", "list the wanted files in a kustomization"), ("include", "use a remote base")],
    );
    draft.close(git);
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
fn reference(git: &mut Fields) -> Result<GitRef> {
    let commit = git.take("ref.commit")?;
    let name: Option<String> = git.take("ref.name")?;
    let (semver, tag, branch) = (git.take("ref.semver")?, git.take("ref.tag")?, git.take("ref.branch")?);
    Ok(match name {
        _ if commit.is_some() => GitRef { commit, ..GitRef::default() },
        Some(name) => full_reference(&name)?,
        None if semver.is_some() => GitRef { semver, ..GitRef::default() },
        None if tag.is_some() => GitRef { tag, ..GitRef::default() },
        None => GitRef { branch: branch.or(Some("master".into())), ..GitRef::default() },
    })
}
