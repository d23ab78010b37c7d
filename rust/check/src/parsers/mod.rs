//! The formats that have a real parser. Each module turns that parser's errors into problems.

pub(crate) mod json;
pub(crate) mod notebook;
pub(crate) mod python;
pub(crate) mod script;
pub(crate) mod script_cost;
pub(crate) mod toml;
