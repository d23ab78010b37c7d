use super::*;

fn admits_by_branches(pattern: &str, path: &[u8]) -> bool {
    Globs::branches(&[pattern]).unwrap().iter().any(|branch| match &branch.rest {
        None => branch.prefix == path,
        Some(rest) if branch.prefix.is_empty() => rest.admits_path(path),
        Some(rest) => name::below(&branch.prefix, path)
            .is_some_and(|below| !below.is_empty() && rest.admits_path(below)),
    })
}

fn pick(random: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(1..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

#[test]
fn matching_and_prefix_splitting_agree_with_globset() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces = ["a", "b", "ab", "a*", "*b", "?", "[ab]", "[a-c]", "{a,b}", "{a,{b,c}a}", "c"];
    let mut hits = 0;
    for _ in 0..3000 {
        let part = |random: &mut fastrand::Rng| match random.u8(..6) {
            0 => "**".to_owned(),
            1 => "*".to_owned(),
            _ => pick(random, &pieces, 2).replace("**", "*"),
        };
        let parts: Vec<String> = (0..random.usize(1..4)).map(|_| part(&mut random)).collect();
        let pattern = parts.join("/");
        let whole = if parts.len() == 1 { format!("**/{pattern}") } else { pattern.clone() };
        let oracle = globset::GlobBuilder::new(&whole).literal_separator(true).build().unwrap();
        let (oracle, globs) = (oracle.compile_matcher(), Globs::new(&[&pattern]).unwrap());
        for _ in 0..40 {
            let names = (0..random.usize(1..4)).map(|_| pick(&mut random, &["a", "b", "c"], 3));
            let path = names.collect::<Vec<_>>().join("/");
            let expected = oracle.is_match(&path);
            assert_eq!(globs.admits_path(path.as_bytes()), expected, "{pattern} {path}");
            assert_eq!(admits_by_branches(&pattern, path.as_bytes()), expected, "{pattern} {path}");
            if expected && let Some(needles) = globs.needles() {
                let name = format!("/{}/", path.rsplit('/').next().unwrap());
                assert!(needles.iter().any(|n| name.contains(str::from_utf8(n).unwrap())));
                hits += 1;
            }
        }
    }
    assert!(hits > 1000, "{hits}");
}

#[test]
fn any_text_is_a_glob_or_a_clean_error() {
    let mut random = fastrand::Rng::with_seed(4);
    let pieces = ["{", "}", ",", "[", "]", "!", "-", "\\", "/", "*", "**", "?", "é", ".", "\\xff"];
    for _ in 0..crate::fuzz_rounds(30_000) {
        let (pattern, path) = (pick(&mut random, &pieces, 10), pick(&mut random, &pieces, 4));
        match (Globs::new(&[&pattern]), Globs::branches(&[&pattern])) {
            (Ok(globs), _) => {
                let name = [b"/", name::split_last(path.as_bytes()).1, b"/"].concat();
                let held = |needle: &Vec<u8>| memchr::memmem::find(&name, needle).is_some();
                let possible = globs.needles().is_none_or(|needles| needles.iter().any(held));
                assert!(possible || !globs.admits_path(path.as_bytes()), "{pattern} {path}");
            }
            (Err(error), branches) => {
                assert_eq!(error.code, Code::InvalidInput);
                assert!(branches.is_err());
            }
        }
    }
}

#[test]
fn a_question_mark_is_one_character_and_brackets_are_also_text() {
    let globs = Globs::new(&["app/[id]/?.ts"]).unwrap();
    let paths = ["app/[id]/é.ts", "app/i/a.ts", "app/id/a.ts", "app/i/ab.ts"];
    assert_eq!(paths.map(|path| globs.admits_path(path.as_bytes())), [true, true, false, false]);
}
