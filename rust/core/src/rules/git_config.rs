//! Finding the ignore file that git's `core.excludesFile` names, through the environment and git's
//! configuration files.

use std::io;

use super::small_file::read_config;
use crate::name;
use crate::source::Folder;

/// The most files that one configuration file may include, at any depth.
const MAX_INCLUDES: usize = 16;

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

/// What the user's and the system's configuration mean for every repository.
#[derive(Default, PartialEq)]
pub(crate) struct UserConfig {
    /// What `~` stands for.
    home: Option<Vec<u8>>,
    /// The global ignore file. If the path is relative, it starts at the top of each repository.
    pub(super) excludes_file: Option<Vec<u8>>,
}

impl UserConfig {
    /// Reads the configuration files, the strongest first, until one has a `core.excludesFile`.
    pub(super) fn load(top: &dyn Folder, git: &GitEnvironment) -> io::Result<UserConfig> {
        let in_home = |path: &[u8]| git.home.as_ref().map(|home| name::join(home, path));
        let xdg = git.xdg_config_home.clone().or_else(|| in_home(b".config"));
        let in_xdg = |path: &[u8]| xdg.as_ref().map(|folder| name::join(folder, path));
        let system = git.config_system.clone().or_else(|| Some(b"/etc/gitconfig".to_vec()));
        let configs = match &git.config_global {
            Some(global) => [Some(global.clone()), None, system],
            None => [in_home(b".gitconfig"), in_xdg(b"git/config"), system],
        };
        let mut user = UserConfig { home: git.home.clone(), excludes_file: in_xdg(b"git/ignore") };
        for config in configs.iter().flatten() {
            if let Some(named) = user.excludes_file_in(top, config)? {
                user.excludes_file = Some(named);
                break;
            }
        }
        Ok(user)
    }

    /// The ignore file that takes the global one's place in the repository whose configuration is
    /// at `config`, if any does.
    pub(super) fn excludes_file_for(
        &self,
        folder: &dyn Folder,
        config: &[u8],
    ) -> io::Result<Option<Vec<u8>>> {
        let relative = || self.excludes_file.clone().filter(|path| !path.starts_with(b"/"));
        Ok(self.excludes_file_in(folder, config)?.or_else(relative))
    }

    /// The last `core.excludesFile` in the file `config` and those that it includes.
    fn excludes_file_in(&self, folder: &dyn Folder, config: &[u8]) -> io::Result<Option<Vec<u8>>> {
        // The settings that are still to be looked at, the last one on top.
        let mut waiting = vec![Setting::Include(config.to_vec())];
        let mut files_read = 0;
        while let Some(setting) = waiting.pop() {
            match setting {
                Setting::ExcludesFile(path) => return Ok(Some(self.expand(path))),
                Setting::Include(_) if files_read > MAX_INCLUDES => {}
                Setting::Include(path) => {
                    files_read += 1;
                    let beside = &path[..path.len() - name::split_last(&path).1.len()];
                    for setting in settings(&read_config(folder, &path)?) {
                        waiting.push(match setting {
                            Setting::Include(to) => {
                                Setting::Include(resolve(beside, &self.expand(to)))
                            }
                            other => other,
                        });
                    }
                }
            }
        }
        Ok(None)
    }

    /// `path` with the home folder in place of a leading `~`.
    fn expand(&self, path: Vec<u8>) -> Vec<u8> {
        match (&self.home, path.strip_prefix(b"~/")) {
            (Some(home), Some(rest)) => name::join(home, rest),
            _ => path,
        }
    }
}

/// `path` as seen from `base`, which is empty or ends in `/`.
pub(super) fn resolve(base: &[u8], path: &[u8]) -> Vec<u8> {
    if path.starts_with(b"/") { path.to_vec() } else { [base, path].concat() }
}

/// A line of a configuration file that bears on ignore rules.
enum Setting {
    /// `core.excludesFile`.
    ExcludesFile(Vec<u8>),
    /// `include.path`.
    Include(Vec<u8>),
}

/// Those settings of a configuration file, in order.
fn settings(config: &[u8]) -> Vec<Setting> {
    let mut found = Vec::new();
    let mut section = &b""[..];
    for line in config.strip_prefix(b"\xef\xbb\xbf").unwrap_or(config).split(|&byte| byte == b'\n')
    {
        let mut line = line.trim_ascii();
        if let Some(header) = line.strip_prefix(b"[")
            && let Some(end) = memchr::memchr(b']', header)
        {
            (section, line) = (&header[..end], &header[end + 1..]);
        }
        let Some(equals) = memchr::memchr(b'=', line) else { continue };
        let is = |in_section: &[u8], key: &[u8]| {
            section.eq_ignore_ascii_case(in_section)
                && line[..equals].trim_ascii().eq_ignore_ascii_case(key)
        };
        if is(b"core", b"excludesfile") {
            found.push(Setting::ExcludesFile(value(&line[equals + 1..])));
        } else if is(b"include", b"path") {
            found.push(Setting::Include(value(&line[equals + 1..])));
        }
    }
    found
}

/// What follows a setting's `=`, without its quotes, escapes and comment.
fn value(text: &[u8]) -> Vec<u8> {
    let mut value = Vec::new();
    let mut quoted = false;
    // The length without the unquoted blanks at the end.
    let mut len = 0;
    let mut bytes = text.trim_ascii().iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'#' | b';' if !quoted => break,
            b'"' => quoted = !quoted,
            b'\\' => value.extend(bytes.next()),
            _ => value.push(byte),
        }
        if quoted || !byte.is_ascii_whitespace() {
            len = value.len();
        }
    }
    value.truncate(len);
    value
}
