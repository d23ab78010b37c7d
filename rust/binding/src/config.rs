//! A `WorkspaceConfig`, read by attribute name into the core's settings.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use pyo3::prelude::*;
use toolroll_core::{
    Cache, ConfinementSettings, GitEnvironment, IndexMode, IndexSettings, ReadLimits, Settings,
};

use crate::values::{ClampedInt, FsBytes, duration};

/// The fields of `WorkspaceConfig` that the core needs. That class documents them.
#[derive(FromPyObject)]
pub struct Config {
    root: FsBytes,
    extra_roots: Vec<FsBytes>,
    confine: bool,
    deny: Vec<String>,
    skip_dirs: Vec<FsBytes>,
    index: String,
    cache_dir: Option<FsBytes>,
    pub limits: Limits,
}

/// The fields of `toolroll.Limits` that the core needs. That class documents them.
#[derive(FromPyObject, Clone, Copy)]
pub struct Limits {
    search_seconds: f64,
    index_after_seconds: f64,
    index_memory_bytes: ClampedInt,
    index_watches: ClampedInt,
    index_cache_bytes: u64,
    edit_file_bytes: u64,
    image_base64_bytes: u64,
    image_side_pixels: ClampedInt,
}

impl Limits {
    /// How long one read, listing or search may take.
    pub fn timeout(self) -> Duration {
        duration(self.search_seconds)
    }

    /// The limits that every read has.
    pub fn for_reading(self) -> ReadLimits {
        ReadLimits {
            whole_bytes: self.edit_file_bytes,
            image_base64_bytes: self.image_base64_bytes,
            image_side_pixels: self.image_side_pixels.count(),
        }
    }
}

impl Config {
    /// The core's settings. Only the local disk has a home folder, git settings or an index.
    ///
    /// Call it with the GIL held: it reads the environment, which Python could otherwise change.
    pub fn into_settings(self, is_local: bool) -> Settings {
        let variable = |name| {
            std::env::var_os(name)
                .filter(|value| is_local && !value.is_empty())
                .map(OsString::into_vec)
        };
        let mode = match self.index.as_str() {
            "auto" if is_local => IndexMode::Auto,
            "watch" if is_local => IndexMode::Watch,
            "sweep" if is_local => IndexMode::Sweep,
            _ => IndexMode::Scan,
        };
        Settings {
            confinement: ConfinementSettings {
                root: self.root.0,
                extra_roots: FsBytes::unwrap_all(self.extra_roots),
                confine: self.confine,
                deny: self.deny,
            },
            skip_dirs: FsBytes::unwrap_all(self.skip_dirs),
            git: GitEnvironment {
                home: variable("HOME"),
                xdg_config_home: variable("XDG_CONFIG_HOME"),
                config_global: variable("GIT_CONFIG_GLOBAL"),
                config_system: variable("GIT_CONFIG_SYSTEM"),
            },
            index: IndexSettings {
                mode,
                slow_scan: duration(self.limits.index_after_seconds),
                memory_bytes: self.limits.index_memory_bytes.count(),
                watches: self.limits.index_watches.count(),
                cache: self.cache_dir.map(|folder| Cache {
                    folder: OsString::from_vec(folder.0).into(),
                    max_bytes: self.limits.index_cache_bytes,
                }),
            },
        }
    }
}
