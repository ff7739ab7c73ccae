//! The git settings of the person at the command line. The controller never reads them.

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};

use url::Url;

use super::Credentials;
use crate::source::location::{SshAddress, decode};

/// Git itself reads its settings, since they may also come from includes and from the environment.
fn git(arguments: &[&str], input: &str) -> Option<String> {
    let mut command = Command::new("git");
    command.args(arguments).env("GIT_TERMINAL_PROMPT", "0");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let written = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().ok()?;
    (written?.is_ok() && output.status.success()).then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

/// `url` after the `url.<base>.insteadOf` settings.
pub fn rewrite(url: &str) -> Option<String> {
    git(&["ls-remote", "--get-url", "--", url], "")
}

/// What the credential helpers hold for `url`, or else a token that is given as the URL's user.
pub fn credentials(url: &Url) -> Option<Credentials> {
    let from_helpers = git(&["credential", "fill"], &format!("url={url}\n\n")).and_then(|answer| {
        let field = |name| answer.lines().find_map(|line| line.strip_prefix(name));
        Some(Credentials::basic(field("username=")?, field("password=")?))
    });
    from_helpers.or_else(|| (!url.username().is_empty()).then(|| Credentials::basic(&decode(url.username()), "")))
}

/// The user's own `ssh`, which knows their agent, keys, known hosts and host aliases.
pub fn ssh_command(address: &SshAddress) -> Command {
    let program = env::var("GIT_SSH_COMMAND").ok().or_else(|| git(&["config", "core.sshCommand"], ""));
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("exec env {} \"$@\"", program.as_deref().unwrap_or("ssh")));
    command.args(["ssh", "-o", "SendEnv=GIT_PROTOCOL"]);
    command.args(address.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
    command.args(address.user.iter().flat_map(|user| ["-l", user]));
    command.arg(&address.host).arg(address.upload_pack_command());
    command
}
