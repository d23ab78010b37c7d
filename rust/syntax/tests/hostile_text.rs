//! Seeded nesting and mutation of text for every grammar. A crash or a hang fails the whole run.
//!
//! `TOOLROLL_FUZZ=100` makes it run a hundred times as long.

use std::time::{Duration, Instant};

use toolroll_syntax::{Language, Unparsed};

/// A file name, some code, and the pieces that open and close each way of nesting, split by `…`.
const LANGUAGES: &[(&str, &str, &[&str])] = &[
    (
        "a.py",
        "@d\nclass A(B):\n    def f(self, x=[1]):\n        return f'{x!r:>{w}}' \\\n + '''a\n'''\n",
        &["f'{…}'", "lambda: …", "not …", "x if x else …", "await …", "\\\n …", "x = …"],
    ),
    (
        "a.js",
        "class A { #f = async (x) => `a${x}` / /[/]/g; }\nconst { a } = <b c={1}>d</b>;\n",
        &[
            "`${…}`",
            "<a>…</a>",
            "x => …",
            "(x, …)",
            "{a:…}",
            "function f(){…}",
            "if (x) …",
            "x ? x : …",
        ],
    ),
    (
        "a.ts",
        "export enum E { A }\ntype T<U> = U extends V ? <number>x : `a${b}`;\n",
        &["a<…>", "<a>…", "(x: …) => x", "x as …", "namespace a {…}", "(x = …)"],
    ),
    ("a.tsx", "const A = <T,>(p: T) => <b {...p}>{1}</b>;\n", &["<a>{…}</a>", "a<…>", "<a b=…/>"]),
    (
        "a.go",
        "package a\nfunc (s *S[T]) F() { x := `a`; for range c {} }\ntype I interface{ M() }\n",
        &["func(){…}", "[]…", "a[…]", "*…", "struct{a …}", "chan …", "T{…}"],
    ),
    (
        "a.rs",
        "/// d\n#[a]\nimpl<'a> T for S<'a> { fn f() { m!(r#\"a\"#, 'x'); /* /* */ */ } }\n",
        &["/*…*/", "a<…>", "&…", "||…", "mod a {…}", "m!(…)", "r#…#"],
    ),
    (
        "a.c",
        "#if A\ntypedef struct a { int (*f)(int); } b;\n#else\nenum { X };\n#endif\nint f(a) int a; { '\\''; }\n",
        &[
            "struct a {…};",
            "(*…)",
            "#if A\n…#else\n#endif\n",
            "a,…",
            "A(x)\n…",
            "void f(){typedef …}",
        ],
    ),
    (
        "a.cpp",
        "namespace n { template <class T> class A B : C<T> { B() : x{} {} ~B(); T operator()(); }; }\nauto s = R\"x(a)x\";\n",
        &["a<…>", "namespace a {…}", "a::…", "class a : …{}", "extern \"C\" {…}", "operator …"],
    ),
    (
        "a.java",
        "@A class B<T> { static int x = 1; void f() throws E { g(() -> \"\"\"\na\"\"\"); } }\n",
        &["class A {…}", "a<…>", "(a)…", "x -> …", "@A(…)", "new A(){{…}}"],
    ),
    (
        "a.rb",
        "class A::B < C\n  def f?(a) = <<~X + %w[a #{b}]\n    #{a}\n  X\n  attr_reader :a\nend\n=begin\n=end\n",
        &[
            "\"#{…}\"",
            "<<A,…",
            "<<A\n#{…}\nA\n",
            "begin\n…end\n",
            "%w(…)",
            "a ? …: b",
            "a …",
            "->{…}",
        ],
    ),
    (
        "a.sh",
        "f() { cat <<-'X' | g \"${a:-$(b)}\" {1..3}\n\tX\n}\ncase $x in a) [[ a =~ (b) ]];; esac\nA=$((1))\n",
        &[
            "$(…)",
            "${a:-…}",
            "\"$(…)\"",
            "cat <<A …",
            "cat <<A\n$(…)\nA\n",
            "$((…))",
            "if a; then …; fi",
            "a | …",
        ],
    ),
    ("a.md", "---\na\n---\n# A #\n```\n# b\n```\nC\n===\n<!-- d -->\n", &["> …", "#…", "# a\n…"]),
];
const BRACKETS: [&str; 3] = ["(…)", "[…]", "{…}"];
const ODD: [&str; 12] =
    ["\0", "\r", "\n", "\\", "\t", "é", "\u{10ffff}", "\u{feff}", "\"", "'", "<<", "#"];

fn rounds(quick: usize) -> usize {
    quick * std::env::var("TOOLROLL_FUZZ").ok().and_then(|factor| factor.parse().ok()).unwrap_or(1)
}

/// Outlines `text` for at most `time`, and checks that the answer is in order.
fn outline(name: &str, text: &str, time: Duration) -> Result<usize, Unparsed> {
    let language = Language::of(name.as_bytes(), b"").expect("a known extension");
    let started = Instant::now();
    let outline = language.outline(text, &|| started.elapsed() > time)?;
    let lines = text.split('\n').count() as u32;
    for found in outline.iter() {
        assert!(found.start_line <= found.line && found.line <= found.end_line, "{name}: {text:?}");
        assert!(found.end_line <= lines, "{name}: {text:?}");
        assert!(found.qualified_name().ends_with(found.name));
    }
    let middle = (text.len() / 2..).find(|&at| text.is_char_boundary(at)).unwrap_or(0);
    assert!(language.passage(text, middle).end >= middle);
    language.may_define(text, &[0..middle, middle..text.len()], &|| false);
    Ok(outline.iter().count())
}

#[test]
fn every_language_is_tried() {
    assert_eq!(LANGUAGES.len(), Language::all().len());
    for (name, code, _) in LANGUAGES {
        assert!(outline(name, code, Duration::MAX).unwrap() > 0, "{name}");
    }
}

#[test]
fn deep_nesting_is_parsed_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let time = Duration::from_millis(rounds(60) as u64);
    for (name, _, own) in LANGUAGES {
        for nesting in own.iter().chain(&BRACKETS) {
            let (open, close) = nesting.split_once('…').unwrap();
            for depth in [random.usize(100..600), rounds(3000).min(200_000)] {
                let closed = if random.bool() { depth } else { 0 };
                _ = outline(
                    name,
                    &format!("{}x{}\n", open.repeat(depth), close.repeat(closed)),
                    time,
                );
            }
        }
    }
}

#[test]
fn mutated_code_is_parsed_or_refused() {
    let mut random = fastrand::Rng::with_seed(2);
    for (name, code, nestings) in LANGUAGES {
        for _ in 0..rounds(150) {
            let mut text: Vec<char> = code.repeat(random.usize(1..4)).chars().collect();
            for _ in 0..random.usize(1..8) {
                let start = random.usize(..=text.len());
                let span = start..(start + random.usize(..12)).min(text.len());
                let piece: String = match random.u8(..4) {
                    0 => String::new(),
                    1 => ODD[random.usize(..ODD.len())].into(),
                    2 => nestings[random.usize(..nestings.len())].replace('…', ""),
                    _ => text[span.clone()].iter().collect(),
                };
                let times = if random.u8(..10) == 0 { random.usize(..300) } else { 1 };
                text.splice(span, piece.repeat(times).chars());
            }
            _ = outline(name, &String::from_iter(text), Duration::from_millis(200));
        }
    }
}

#[test]
fn the_texts_that_crash_a_stock_scanner_do_not() {
    let time = Duration::from_secs(2);
    for step in [" ", "\t", " \\\n"] {
        let blocks: String = (0..520).map(|depth| step.repeat(depth) + "while x:\n").collect();
        let text = blocks + &step.repeat(520) + "'a'\n";
        assert_eq!(outline("a.py", &text, time), Err(Unparsed::TooDeep));
    }
    for length in 250..262 {
        for quote in ["", "'"] {
            let name = "A".repeat(length);
            _ = outline("a.rb", &format!("x = <<~{quote}{name}{quote}\na\n{name}\n"), time);
            // Four heredocs of about this length fill the scanner's state to the byte.
            let open = format!("<<{}, ", "B".repeat(252)).repeat(3);
            _ = outline("a.rb", &format!("f({open}<<{})\n", &name[..length - 3]), time);
        }
    }
    _ = outline("a.sh", "echo {\u{10ffff}..1} {1..\u{10ffff}}\n", time);
}

#[test]
fn a_parse_ends_when_it_is_told_to() {
    let slow = format!("def f():\n    pass\n{}", "    #\n".repeat(200_000));
    let many_names = format!("{}{} = 1\n", "\n".repeat(1 << 20), "a, ".repeat(50_000));
    let open_angles = "a<".repeat(1 << 20);
    for (name, text) in [("a.py", slow), ("a.py", many_names), ("a.cpp", open_angles)] {
        assert_eq!(outline(name, &text, Duration::from_millis(20)), Err(Unparsed::Stopped));
    }
}
