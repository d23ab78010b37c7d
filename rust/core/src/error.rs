//! Errors as a model reads them: a code, the cause and the next step.

use std::io;

use rustix::io::Errno;

use crate::name;

/// The result of an operation.
pub type Result<T> = std::result::Result<T, Error>;

/// The native subset of toolroll's error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidInput,
    /// Invalid input that is a regex which does not compile, so a caller may retry it as text.
    BadRegex,
    NotFound,
    NotAFile,
    NotADirectory,
    IsBinary,
    TooLarge,
    PathEscape,
    Denied,
    Timeout,
    Cancelled,
    Io,
}

impl Code {
    /// The code as it appears in an error envelope.
    pub fn as_str(self) -> &'static str {
        match self {
            Code::InvalidInput | Code::BadRegex => "invalid_input",
            Code::NotFound => "not_found",
            Code::NotAFile => "not_a_file",
            Code::NotADirectory => "not_a_directory",
            Code::IsBinary => "is_binary",
            Code::TooLarge => "too_large",
            Code::PathEscape => "path_escape",
            Code::Denied => "denied",
            Code::Timeout => "timeout",
            Code::Cancelled => "cancelled",
            Code::Io => "io_error",
        }
    }

    /// An error with this code.
    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into() }
    }
}

/// A failed operation.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The kind of failure, for programs.
    pub code: Code,
    /// The cause and the next step, for a model.
    pub message: String,
}

impl Error {
    /// The error for a call that needs more memory than the process can have.
    pub fn out_of_memory() -> Error {
        Code::TooLarge.because("Out of memory. Ask for less.")
    }

    /// Words an I/O error about `path`. If it only wraps an `Error`, that is given instead.
    pub(crate) fn io(path: &[u8], error: &io::Error) -> Error {
        if let Some(own) = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
            return own.clone();
        }
        let path = name::show(path);
        if error.kind() == io::ErrorKind::NotFound {
            return Code::NotFound.because(format!("{path} does not exist."));
        }
        if error.kind() == io::ErrorKind::OutOfMemory {
            return Code::TooLarge.because(format!("{path}: out of memory. Ask for less."));
        }
        if error.kind() == io::ErrorKind::NotADirectory {
            let message = format!("{path}: a part of the path is not a folder. Check the path.");
            return Code::NotADirectory.because(message);
        }
        match Errno::from_io_error(error) {
            Some(Errno::NAMETOOLONG) => {
                Code::InvalidInput.because(format!("{path}: a name in the path is too long."))
            }
            Some(Errno::LOOP) => {
                Code::Io.because(format!("{path}: its links loop, or one has just changed."))
            }
            _ if is_exhaustion(error) => Code::Io.because(format!("{}. Try again.", reason(error))),
            _ => Code::Io.because(format!("{path}: {}.", reason(error))),
        }
    }
}

/// The system's words for `error`, without its number.
pub(crate) fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}

/// Whether the process has run out of descriptors or memory. A walk then fails as a whole: the file
/// is not at fault, and skipping it would give a wrong answer.
pub(crate) fn is_exhaustion(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::OutOfMemory
        || matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// Whether `error` says that an entry has gone, or changed its kind, since it was listed.
pub(crate) fn is_vanishing(error: &io::Error) -> bool {
    use Errno as E;
    use io::ErrorKind as K;
    matches!(error.kind(), K::NotFound | K::NotADirectory | K::IsADirectory)
        || matches!(Errno::from_io_error(error), Some(E::LOOP | E::SPIPE | E::NXIO | E::STALE))
}
