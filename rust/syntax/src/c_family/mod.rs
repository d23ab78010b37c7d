//! C and C++ without the preprocessor, in a form that their grammars accept.
//!
//! Macros give most real files parse errors, and one error can hide every definition after it. So the
//! parser gets a skeleton of the file: its declarations, without attributes, parameters, initializers
//! and the statements of functions. Each word of the skeleton knows what it stands for in the file.
//!
//! ```text
//! static int __init probe(struct device *dev) __must_hold(lock) { ... }      int x ( ) { }
//! class API Cart final : public Base { NS_DECL_ISUPPORTS ... };              class x { ... } ;
//! ```
//!
//! `lexer` makes tokens and deals with directives, `head` finds the names in one declaration, and
//! `writer` walks the file. A skeleton is a small part of its file, so it also parses much faster.

mod head;
mod lexer;
mod writer;

pub(crate) use writer::Skeleton;
