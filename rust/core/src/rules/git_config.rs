//! Finding git's global ignore file, through the environment and git's configuration files.

use std::io;

use super::files::{read_config, read_rules};
use crate::name;
use crate::source::Folder;

/// The environment variables that locate git's settings.
///
/// The host reads them once: `getenv` on one thread is not safe against `setenv` on another.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct GitEnvironment {
    /// `HOME`.
    pub home: Option<Vec<u8>>,
    /// `XDG_CONFIG_HOME`.
    pub xdg_config_home: Option<Vec<u8>>,
    /// `GIT_CONFIG_GLOBAL`.
    pub config_global: Option<Vec<u8>>,
    /// `GIT_CONFIG_SYSTEM`.
    pub config_system: Option<Vec<u8>>,
}

impl GitEnvironment {
    /// The text of the global ignore file: the one that the first configuration file to have a
    /// `core.excludesFile` names, or else git's default.
    pub(super) fn global_ignore(&self, top: &dyn Folder) -> io::Result<Vec<u8>> {
        let in_home = |path: &[u8]| self.home.as_ref().map(|home| name::join(home, path));
        let xdg = self.xdg_config_home.clone().or_else(|| in_home(b".config"));
        let in_xdg = |path: &[u8]| xdg.as_ref().map(|folder| name::join(folder, path));
        let system = self.config_system.clone().unwrap_or_else(|| b"/etc/gitconfig".to_vec());
        let configs = [
            self.config_global.clone(),
            in_home(b".gitconfig"),
            in_xdg(b"git/config"),
            Some(system),
        ];
        let mut path = in_xdg(b"git/ignore");
        for config in configs.iter().flatten() {
            if let Some(named) = excludes_file(&read_config(top, config)?) {
                path = match named.strip_prefix(b"~/") {
                    Some(rest) => in_home(rest),
                    None => Some(named.to_vec()),
                };
                break;
            }
        }
        match path {
            Some(path) => read_rules(top, &path),
            None => Ok(Vec::new()),
        }
    }
}

/// The last value of `excludesFile` in a git configuration file, in whatever section.
fn excludes_file(config: &[u8]) -> Option<&[u8]> {
    config.rsplit(|&byte| byte == b'\n').find_map(|line| {
        let (key, value) = line.split_at(memchr::memchr(b'=', line)?);
        let value = value[1..].trim_ascii();
        let bare = value.strip_prefix(b"\"").and_then(|value| value.strip_suffix(b"\""));
        key.trim_ascii().eq_ignore_ascii_case(b"excludesfile").then_some(bare.unwrap_or(value))
    })
}
