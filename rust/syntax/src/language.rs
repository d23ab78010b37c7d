//! The table of languages, and which of them a file is in.
//!
//! To add a language, add a row here and a query in `queries/`, whose captures are described in
//! `definitions/captures.rs`.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::scanners::{guard_ruby, guard_shell, ruby_grammar, unguarded};
use crate::unparsed::Unparsed;

/// A language whose definitions can be found.
pub struct Language {
    /// Its name, as messages give it.
    pub name: &'static str,
    /// The extensions of its files, and whole file names, with spaces between.
    files: &'static str,
    /// The programs that a `#!` line may name, without their versions.
    interpreters: &'static str,
    /// What joins the parts of a qualified name.
    pub(crate) separator: &'static str,
    /// How its definitions are found. Markdown has no grammar: its headings are found by line.
    pub(crate) grammar: Option<Grammar>,
}

/// A tree-sitter grammar, and what is needed to find definitions with it.
pub(crate) struct Grammar {
    /// The grammar itself.
    pub load: fn() -> tree_sitter::Language,
    /// The query that captures definitions.
    pub query: &'static str,
    /// What the parser is given.
    pub input: Input,
    /// A regex that matches around the name of every definition, and around few uses. `\x00` stands
    /// for the name: see `definitions/sites.rs`.
    pub sites: &'static str,
    /// `query`, once it is compiled.
    pub compiled_query: OnceLock<tree_sitter::Query>,
    /// `sites`, once it is compiled.
    pub compiled_sites: OnceLock<Option<regex::bytes::Regex>>,
}

/// What a parser is given in place of a file's text.
pub(crate) enum Input {
    /// The text, after a check that it cannot crash the grammar's scanner.
    Guarded(Guard),
    /// The same, and if that has errors, the text with its lines joined: see `python_lines`.
    Python,
    /// The declarations alone, without macros: see `c_family`.
    Skeleton,
}

type Guard = fn(&[u8]) -> Result<Cow<'_, [u8]>, Unparsed>;

const fn grammar(
    load: fn() -> tree_sitter::Language,
    query: &'static str,
    input: Input,
    sites: &'static str,
) -> Option<Grammar> {
    let compiled_query = OnceLock::new();
    let compiled_sites = OnceLock::new();
    Some(Grammar { load, query, input, sites, compiled_query, compiled_sites })
}

const JAVASCRIPT_QUERY: &str =
    concat!(include_str!("../queries/ecmascript.scm"), include_str!("../queries/javascript.scm"));
const TYPESCRIPT_QUERY: &str =
    concat!(include_str!("../queries/ecmascript.scm"), include_str!("../queries/typescript.scm"));
const CPP_QUERY: &str =
    concat!(include_str!("../queries/c.scm"), include_str!("../queries/cpp.scm"));

const ECMASCRIPT_SITES: &str = r#"(?x)
    \b(function|class|interface|type|enum|namespace|module|const|let|var)[\s*]+([\w.]+\.|["'])?\x00
  | \b(const|let|var)\s*[\[{][^;]*\x00 | \.\.\.\x00\s*[\]}]\s*=
  | ([,{]|\n)\s*(\w+\s*:\s*)?\x00\s*[,;}\]\n] | ,\s*\x00\s*=
  | \x00["']?\s*[?!]?\s*(:|<|=[^=>])
  | \x00["']?\??\s*\(\)\s*[{:] | \b(get|set|abstract|public|protected|private)\s+\x00
  | \x00\]\s*[(<] | \x00\(\)\s*;\s*\z"#;

const C_FAMILY_SITES: &str = r"(?x)
    \#\s*define\s+(\\\s+)?\x00
  | \b(struct|class|union|enum|namespace)\b[^;{}=,]*\x00\s*(\w+\s*)?[{:<]
  | \x00\s*(<[^;]*>\s*)?\(\)\s*([{:\#/\w\[(&]|->|=\s*(0|default|delete))
  | ([\w*&>\]~]|\*/)\s*(\w+::)*\x00\s*\(\)\s*; | \)\s+\x00\s*\(\)\s*; | \n\s?\x00\s*\(\)
  | \x00\s*<[^;{}()]*>\s*\([^;]*\{ | \x00\s*\)\s*[(\[] | \b(using|concept)\s+\x00
  | ([\w*&>})]|\*/|::)\s*\x00\s*([;=,\[{]|[A-Z_]{2})
  | ([{,\n]|\*/)\s*\x00\s*([=,;}\n/\#\[]|[A-Z_]{2})";

static LANGUAGES: [Language; 12] = [
    Language {
        name: "Python",
        files: ".py .pyi .pyw SConstruct SConscript",
        interpreters: "python pypy uv",
        separator: ".",
        grammar: grammar(
            || tree_sitter_python::LANGUAGE.into(),
            include_str!("../queries/python.scm"),
            Input::Python,
            r"(?x) \b(def|class|type)[\s\\]+\x00
              | (\A|[\n;:=])[\w\x80-\xff\x20\t,(\[*]*\x00\s*(:|=[^=]|[,)\]][\w\x80-\xff\s,()\[\]*.]*(=[^=]|\z))",
        ),
    },
    Language {
        name: "JavaScript",
        files: ".js .mjs .cjs .jsx .jsm",
        interpreters: "node nodejs",
        separator: ".",
        grammar: grammar(
            || tree_sitter_javascript::LANGUAGE.into(),
            JAVASCRIPT_QUERY,
            Input::Guarded(unguarded),
            ECMASCRIPT_SITES,
        ),
    },
    Language {
        name: "TypeScript",
        files: ".ts .mts .cts",
        interpreters: "deno bun tsx ts-node",
        separator: ".",
        grammar: grammar(
            || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            TYPESCRIPT_QUERY,
            Input::Guarded(unguarded),
            ECMASCRIPT_SITES,
        ),
    },
    Language {
        name: "TSX",
        files: ".tsx",
        interpreters: "",
        separator: ".",
        grammar: grammar(
            || tree_sitter_typescript::LANGUAGE_TSX.into(),
            TYPESCRIPT_QUERY,
            Input::Guarded(unguarded),
            ECMASCRIPT_SITES,
        ),
    },
    Language {
        name: "Go",
        files: ".go",
        interpreters: "",
        separator: ".",
        grammar: grammar(
            || tree_sitter_go::LANGUAGE.into(),
            include_str!("../queries/go.scm"),
            Input::Guarded(unguarded),
            r"(?x) \b(func|type|const|var)[\s(]+([\w\x80-\xff]+,\s*)*\x00 | \bfunc\s*\([^)]*\)\s*\x00
              | \x00\s*:=\s*func\b
              | ([\n;]|\*/)\s*([\w\x80-\xff]+,\s*)*\x00(\s*[\n,;)]|\x20*\[|[\x20\t]+[^:\s])
              | (\n[\x20\t]{1,4}|\binterface\s*\{\s*|;\s*)\x00\(\)",
        ),
    },
    Language {
        name: "Rust",
        files: ".rs",
        interpreters: "rust-script",
        separator: "::",
        grammar: grammar(
            || tree_sitter_rust::LANGUAGE.into(),
            include_str!("../queries/rust.scm"),
            Input::Guarded(unguarded),
            r"(?x) \b(fn|struct|enum|union|trait|type|const|static|mut|mod|macro_rules\s*!)\s*(r\#)?\x00
              | ([{,\]\n]|\*/)\s*\x00\s*(\(\)\s*)?([,{}/\n]|=[^=>])",
        ),
    },
    Language {
        name: "C",
        files: ".c",
        interpreters: "",
        separator: "::",
        grammar: grammar(
            || tree_sitter_c::LANGUAGE.into(),
            include_str!("../queries/c.scm"),
            Input::Skeleton,
            C_FAMILY_SITES,
        ),
    },
    // A `.h` may be in either language, and a skeleton of C is valid C++.
    Language {
        name: "C++",
        files: ".h .cc .cpp .cxx .c++ .C .hh .hpp .hxx .h++ .H .inl .ipp .tcc .cu .cuh .cppm .ixx",
        interpreters: "",
        separator: "::",
        grammar: grammar(
            || tree_sitter_cpp::LANGUAGE.into(),
            CPP_QUERY,
            Input::Skeleton,
            C_FAMILY_SITES,
        ),
    },
    Language {
        name: "Java",
        files: ".java",
        interpreters: "java",
        separator: ".",
        grammar: grammar(
            || tree_sitter_java::LANGUAGE.into(),
            include_str!("../queries/java.scm"),
            Input::Guarded(unguarded),
            r"(?x) \b(class|interface|enum|record)\s+\x00 | \x00\s*(\(\)\s*)?([{/]|throws\b|default\b)
              | [\w>\],]\s*\x00\s*(\(\)\s*[;\[]|[=;,\[]) | ([{,)\n]|\*/)\s*\x00\s*(\(\)\s*)?[,;}=]",
        ),
    },
    Language {
        name: "Ruby",
        files: ".rb .rake .gemspec .ru Rakefile Gemfile",
        interpreters: "ruby jruby",
        separator: ".",
        grammar: grammar(
            ruby_grammar,
            include_str!("../queries/ruby.scm"),
            Input::Guarded(guard_ruby),
            r"(?x) \b(def|class|module|alias)\s+([\w:]*(\.|:))?\x00 | \x00\s*(,[\w\s,*]*|\|\|)?=[^=]
              | \b(attr_\w+|alias_method|define_method)\b[\w\s(:,?!]*:\x00",
        ),
    },
    Language {
        name: "shell",
        files: ".sh .bash .zsh .ksh .bats .bashrc .bash_profile .profile .zshrc",
        interpreters: "sh bash dash ash ksh zsh",
        separator: ".",
        grammar: grammar(
            || tree_sitter_bash::LANGUAGE.into(),
            include_str!("../queries/shell.scm"),
            Input::Guarded(guard_shell),
            r"\bfunction\s+\S*\x00|\x00\S*\s*\(|\x00=",
        ),
    },
    Language {
        name: "Markdown",
        files: ".md .markdown .mdx",
        interpreters: "",
        separator: " > ",
        grammar: None,
    },
];

impl Language {
    /// Every language.
    pub fn all() -> &'static [Language] {
        &LANGUAGES
    }

    /// The language of the file `name` whose text starts with `head`: by its name, or else by its
    /// `#!` line.
    pub fn of(name: &[u8], head: &[u8]) -> Option<&'static Language> {
        let extension = memchr::memrchr(b'.', name).map_or(name, |dot| &name[dot..]);
        let by_name = |word| LANGUAGES.iter().find(|language| lists(language.files, word));
        // The exact case goes first, since `.C` is C++ and `.c` is C.
        let lowercase = extension.to_ascii_lowercase();
        by_name(extension).or_else(|| by_name(&lowercase)).or_else(|| {
            let program = interpreter(head)?;
            LANGUAGES.iter().find(|language| lists(language.interpreters, program))
        })
    }

    /// Whether it is code. Markdown's headings are for outlines, and are not searched for.
    pub fn is_code(&self) -> bool {
        self.grammar.is_some()
    }
}

fn lists(words: &str, word: &[u8]) -> bool {
    words.split_whitespace().any(|listed| listed.as_bytes() == word)
}

/// The program that a `#!` line runs, past `env` and its options, and without a version.
fn interpreter(head: &[u8]) -> Option<&[u8]> {
    let line = head.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let program = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty() && !word.starts_with(b"-") && !word.contains(&b'='))
        .filter_map(|word| word.rsplit(|&byte| byte == b'/').next())
        .find(|&program| program != b"env")?;
    let version = program.iter().position(u8::is_ascii_digit).unwrap_or(program.len());
    Some(&program[..version])
}
