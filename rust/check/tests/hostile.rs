//! No text crashes, hangs or panics a checker: seeded nesting, chains and mutations of every format.
//!
//! `TOOLROLL_FUZZ` multiplies the number of cases.

use toolroll_check::{Unchecked, new_errors};

/// For each kind of file, a valid text, and pieces that nest or chain when they are repeated, with
/// `§` between them.
const FORMATS: [(&str, &str, &str); 13] = [
    ("a.py", PYTHON, PYTHON_PIECES),
    ("a.js", SCRIPT, SCRIPT_PIECES),
    ("a.ts", SCRIPT, SCRIPT_PIECES),
    ("a.tsx", SCRIPT, SCRIPT_PIECES),
    ("a.json", r#"{"a": [1.5, "é\"", null, {"b": {}}]}"#, r#"[§{"a":§/*§//§"§\§,]§NaN"#),
    ("a.ipynb", NOTEBOOK, r#"[§{"cells":§{"metadata":§"§\"#),
    ("a.toml", "[a.b]\nc = [1, { d = 'é' }]\ne = \"\"\"f\"\"\"\n", "[§a=[§a={§a.§[[a]]\n§\"§'''"),
    ("a.go", "func f() { a := []rune{'é', '\\''}; b(`c`, \"d\") /* e */ }\n", "(§{§`§/*§'"),
    ("a.rs", "fn f<'a>() { g(r#\"é\"#, '\\'', \"b\"); /* /* c */ */ }\n", "(§/*§r#§'a§\""),
    ("a.java", "class A { String b = \"\"\"\n é\"\"\"; char c = '\\''; }\n", "{§\"\"\"§'"),
    (
        "a.cpp",
        "#if A\nint a[1'0] = { R\"x(é)x\" };\n#else\n// b \\\n#endif\n",
        "#if 0\n§#else\n§R\"§\\\n§(",
    ),
    ("a.rb", RUBY, "\"#{§%w(§def (§def a(§<<A\n§<<A\n#{§<<A,§if §/#{§?§alias §<<\""),
    ("a.sh", SHELL, "$(§\"$(§${§$((§a=(§<<A §<<$(§[[ §case a in b) §`§<(§'${§exec a\";\n"),
];

const PYTHON: &str = "@a\nasync def f(b, *c: int) -> T:\n    with (d as e):\n        match e:\n            \
    case [1, {'é': g}]: return f'{g!r:>{b}}' if c else lambda: [h for h in b]\n";
const PYTHON_PIECES: &str = "(§[§{§-§not §~§a+§a**§a.§a()§a[§await §lambda:§lambda a=§a if a else §\
    f'{§f'{a:{§a<§a and §a=§*§yield §(a:=§with (§match (§match a:\n case §if a:§elif a:\n §async §\
    [a for a in §(')',§def f(a=§a|§@§\\\n§type A[§del §a if §try:\n ";
const SCRIPT: &str = "import a from 'é';\nexport default class B extends a { #c = `d${/[/]/g}`; \
    async *e({ f = 1 }, ...g) { for (const h of g) yield f ? (i) => [i] : { h }; } }\n";
const SCRIPT_PIECES: &str = "(§[§{§!§a+§a**§a.§a=§a=>§(a=§(a)=>§async(§a?§a?b:§a?(b):c=>§a?(b):§new §\
    await §if(a)§if(a);else §a:§`${§<a>§<a b={§a<§a<(§a<{[§a<(b=§<T>(§({a:§([§class a extends §\
    function a(){§@a(§@§typeof §a as §let a:§keyof §a extends b?§()=>§(')',§for(;;)§do §namespace a{§\
    infer a extends §a<b>(§import(§...§(a,§{a(){§type a=";
const NOTEBOOK: &str = r#"{"cells": [{"cell_type": "code", "source": ["%time a\n", "b = f('é')?\n"]}], "metadata": {}}"#;
const RUBY: &str = "def a(b) = b / 2\nif c =~ /é#{d}/ then e(<<~F, %w[g], ?h, :i) end\n  #{j}\nF\n";
const SHELL: &str =
    "case $a in b) c=(\"$(d 'é')\" ${e:-`f`});; esac\n[[ $g ]] && cat <<-H\n\ti\n\tH\n";

fn rounds(usual: usize) -> usize {
    usual * std::env::var("TOOLROLL_FUZZ").ok().and_then(|n| n.parse().ok()).unwrap_or(1)
}

/// Fails unless the text is checked, or refused by a limit before it is parsed.
fn survives(path: &str, old: &str, new: &str) {
    let shown = || new.chars().take(300).collect::<String>();
    match new_errors(path, old, new, &|| false) {
        Ok(errors) => {
            let lines = 1..=new.lines().count().max(1);
            assert!(
                errors.iter().all(|error| lines.contains(&error.line)),
                "{path}: {:?}",
                shown()
            );
        }
        Err(Unchecked::TooDeep | Unchecked::TooManyTokens | Unchecked::TooLarge) => {}
        Err(reason) => panic!("{path}: {reason}: {} bytes of {:?}", new.len(), shown()),
    }
}

#[test]
fn the_samples_are_valid() {
    for (path, valid, _) in FORMATS.iter().filter(|format| format.0 != "a.ipynb") {
        assert_eq!(new_errors(path, "", valid, &|| false), Ok(Vec::new()), "{path}");
    }
}

#[test]
fn each_piece_repeated_up_to_the_limits() {
    for (path, _, pieces) in FORMATS {
        for piece in pieces.split('§') {
            let most = rounds(24_000).min(240_000) / piece.len();
            for count in [30, 490, most] {
                survives(path, "", &(piece.repeat(count) + "a"));
            }
        }
    }
}

#[test]
fn the_longest_chains_fit_the_stack() {
    for (path, piece) in [("a.py", "-"), ("a.py", "a+"), ("a.js", "!"), ("a.ts", "a=")] {
        let text = piece.repeat(249_000 / piece.len()) + "a";
        assert_eq!(new_errors(path, "", &text, &|| false), Ok(Vec::new()), "{piece}");
    }
}

#[test]
fn brackets_that_are_hidden_from_the_nesting_limit_fit_the_stack() {
    // The estimate takes `/'/` after `)` for a division and a string, and skips the rest of the line.
    for piece in ["(", "[", "{", "`${", "<a b={"] {
        survives("a.js", "", &format!("if (a) /'/; {}", piece.repeat(40_000)));
    }
    survives("a.py", "", &"(')',".repeat(40_000));
}

#[test]
fn two_broken_versions_with_the_most_lines() {
    let blank = "\n".repeat(4_000_000);
    survives("a.json", &format!("[{blank}1"), &format!("{{{blank}2"));
}

#[test]
fn mixed_pieces_repeated() {
    let mut random = fastrand::Rng::with_seed(1);
    for (path, _, pieces) in FORMATS {
        let pieces: Vec<&str> = pieces.split('§').collect();
        for _ in 0..rounds(4 * pieces.len()) {
            let mut draw = |most| -> String {
                (0..random.usize(1..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
            };
            let (start, unit) = (draw(1), draw(3));
            let count = [12, 25, 150, 2000][random.usize(..4)];
            let closer = ["", ")", "]}>", ")>", "}", ">", ":a"][random.usize(..7)];
            survives(
                path,
                "",
                &[start, unit.repeat(count), "a".into(), closer.repeat(count)].concat(),
            );
        }
    }
}

#[test]
fn mutations_of_valid_text() {
    let mut random = fastrand::Rng::with_seed(2);
    for (path, valid, pieces) in FORMATS {
        let pieces: Vec<&str> =
            pieces.split('§').chain(["\n", "\0", "é", "\\", "\r", "\u{feff}"]).collect();
        let mut old = valid.to_owned();
        for _ in 0..rounds(400) {
            let mut text: Vec<char> = if random.bool() { valid } else { &old }.chars().collect();
            for _ in 0..random.usize(1..4) {
                let start = random.usize(..=text.len());
                let end = (start + [0, 1, 5, 1000][random.usize(..4)]).min(text.len());
                let piece = if random.bool() { "" } else { pieces[random.usize(..pieces.len())] };
                text.splice(start..end, piece.chars());
            }
            let new: String = text.into_iter().collect();
            survives(path, &old, &new);
            old = new;
        }
    }
}
