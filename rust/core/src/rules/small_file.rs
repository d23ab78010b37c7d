//! Reading the small files that rules come from: ignore files, and git's configuration.

use std::io::{self, Read};

use crate::error::is_vanishing;
use crate::name;
use crate::source::{Folder, Stream};

const MAX_FILE_BYTES: u64 = 8 << 20;

/// A small file's content. One that is absent or forbidden is empty, as it is for git.
pub(super) fn read_config(folder: &dyn Folder, path: &[u8]) -> io::Result<Vec<u8>> {
    let read = folder.config_file(path).and_then(|content| {
        let mut text = Vec::with_capacity(4096);
        let stream = Stream { content: &*content, offset: 0, check: &|| Ok(()) };
        if stream.take(MAX_FILE_BYTES).read_to_end(&mut text)? as u64 == MAX_FILE_BYTES {
            let path = name::show(path);
            return Err(io::Error::other(format!("{path} is over {} MiB", MAX_FILE_BYTES >> 20)));
        }
        text.shrink_to_fit();
        Ok(text)
    });
    read.or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied
        | io::ErrorKind::InvalidFilename
        | io::ErrorKind::InvalidInput => Ok(Vec::new()),
        _ if is_vanishing(&error) => Ok(Vec::new()),
        _ => Err(error),
    })
}
