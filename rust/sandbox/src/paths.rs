//! Landlock: which paths may be written and read, and which processes and sockets reached.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};

use crate::Error;

/// The flag with which `landlock_create_ruleset` only reports its version.
const ASK_VERSION: libc::c_uint = 1;

/// The kernel's Landlock ABI version, or 0 if it has no Landlock or refuses it.
pub fn landlock_abi() -> i32 {
    let no_rules = std::ptr::null::<libc::c_void>();
    // SAFETY: with this flag the kernel reads no memory and makes no descriptor.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, no_rules, 0usize, ASK_VERSION) };
    i32::try_from(version).unwrap_or(0).max(0)
}

/// What a Landlock domain allows. Each path stands for all below it too.
pub struct PathRules {
    /// The ABI version whose features are used. The kernel must have all of them.
    pub abi: i32,
    /// Where anything may be done, but to make a device or reach an outside server's socket.
    pub writable: Vec<PathBuf>,
    /// The only other places whose files may be read, or `None` for everywhere.
    pub readable: Option<Vec<PathBuf>>,
}

impl PathRules {
    /// Puts the calling thread in a new domain. A path that cannot be opened gets no rights.
    pub fn enforce(&self) -> Result<(), Error> {
        let abi = ABI::from(self.abi);
        let mut handled = AccessFs::from_write(abi);
        if self.readable.is_some() {
            handled |= AccessFs::ReadFile;
        }
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(handled)?;
        if !Scope::from_all(abi).is_empty() {
            ruleset = ruleset.scope(Scope::from_all(abi))?;
        }
        let mut ruleset = ruleset.create()?;

        // Sockets that are made inside the domain can be reached without `ResolveUnix`.
        let write = handled & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::ResolveUnix);
        let writable = self.writable.iter().map(|path| (path, write));
        let readable = self.readable.iter().flatten().map(|path| (path, AccessFs::ReadFile.into()));
        for (path, mut rights) in writable.chain(readable) {
            let flags = libc::O_PATH | libc::O_NOFOLLOW;
            let Ok(file) = File::options().read(true).custom_flags(flags).open(path) else {
                continue;
            };
            let Ok(metadata) = file.metadata() else { continue };
            if metadata.is_symlink() {
                continue;
            }
            if !metadata.is_dir() {
                rights &= AccessFs::from_file(abi);
            }
            ruleset = ruleset.add_rule(PathBeneath::new(file, rights))?;
        }
        ruleset.restrict_self()?;
        Ok(())
    }
}
