//! The query planner: from a regex to the grams that any match must contain.
//!
//! Each piece of the pattern is reduced to a [`Shape`], and shapes are joined from the bottom up.
//! Whatever is not understood becomes [`Query::All`], so a query can only be too generous.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::grams::{self, Wanted};

/// The most spellings that one stretch of a pattern is expanded to.
const MAX_SPELLINGS: usize = 16;
/// The most hashes that are asked for one line of a literal.
const MAX_LITERAL_GRAMS: usize = 96;
/// The most hashes in a query. A larger one is replaced by [`Query::All`].
const MAX_GRAMS: usize = 40_000;

/// A condition on the grams of a block.
#[derive(Clone, Debug)]
pub(crate) enum Query {
    /// Every block passes.
    All,
    /// The block has a gram with each of these hashes.
    Grams(Vec<u32>),
    /// It passes all of these.
    And(Vec<Query>),
    /// It passes at least one of these.
    Or(Vec<Query>),
}

impl Query {
    /// A query that some block passes in every file where `hir` matches. Unless the pattern
    /// `spans_lines`, the block that holds the match does.
    pub fn plan(hir: &Hir, spans_lines: bool) -> Query {
        let query = analyse(hir).into_query();
        let query = if spans_lines { query.for_one_block() } else { query };
        if query.grams() > MAX_GRAMS { Query::All } else { query }
    }

    /// The query for a line that holds `text`, which is ASCII, in any case.
    pub fn ignoring_case(text: &str) -> Query {
        Query::literal(&spelling(text.as_bytes(), true))
    }

    /// Whether a block passes, if `has` says which hashes it has.
    pub(super) fn passes(&self, has: &impl Fn(u32) -> bool) -> bool {
        match self {
            Query::All => true,
            Query::Grams(hashes) => hashes.iter().all(|&hash| has(hash)),
            Query::And(parts) => parts.iter().all(|part| part.passes(has)),
            Query::Or(parts) => parts.iter().any(|part| part.passes(has)),
        }
    }

    /// Weakens a query to its strongest part. A match that spans lines may span blocks, so no one
    /// block need have all the parts.
    fn for_one_block(self) -> Query {
        match self {
            Query::And(parts) => parts
                .into_iter()
                .map(Query::for_one_block)
                .max_by_key(Query::strength)
                .unwrap_or(Query::All),
            Query::Or(parts) => Query::Or(parts.into_iter().map(Query::for_one_block).collect()),
            other => other,
        }
    }

    /// How many grams it has in all.
    fn grams(&self) -> usize {
        match self {
            Query::All => 0,
            Query::Grams(hashes) => hashes.len(),
            Query::And(parts) | Query::Or(parts) => parts.iter().map(Query::grams).sum(),
        }
    }

    /// The fewest grams that a block needs to pass.
    fn strength(&self) -> usize {
        match self {
            Query::And(parts) => parts.iter().map(Query::strength).sum(),
            Query::Or(parts) => parts.iter().map(Query::strength).min().unwrap_or(0),
            other => other.grams(),
        }
    }

    /// All of `parts`, the strongest first so that a probe can stop early.
    fn and(mut parts: Vec<Query>) -> Query {
        parts.retain(|part| !matches!(part, Query::All));
        parts.sort_by_cached_key(|part| std::cmp::Reverse(part.strength()));
        if parts.len() > 1 { Query::And(parts) } else { parts.pop().unwrap_or(Query::All) }
    }

    /// Any of `parts`.
    fn or(mut parts: Vec<Query>) -> Query {
        if parts.iter().any(|part| matches!(part, Query::All)) {
            return Query::All;
        }
        if parts.len() > 1 { Query::Or(parts) } else { parts.pop().unwrap_or(Query::All) }
    }

    /// The query for `text`. Blocks end at line ends, so each of its lines is asked for by itself.
    fn literal(text: &[Wanted]) -> Query {
        let line = |line: &[Wanted]| {
            let mut hashes = grams::of_literal(line);
            hashes.truncate(MAX_LITERAL_GRAMS);
            if hashes.is_empty() { Query::All } else { Query::Grams(hashes) }
        };
        Query::and(text.split(|wanted| wanted.byte == b'\n').map(line).collect())
    }
}

/// A few texts, each valid UTF-8.
type Spellings = Vec<Vec<Wanted>>;

/// `text` in the form that grams are taken from.
fn spelling(text: &[u8], any_case: bool) -> Vec<Wanted> {
    grams::fold_look_alikes(text).iter().map(|&byte| Wanted { byte, any_case }).collect()
}

/// What is known of every match of a piece of a pattern.
enum Shape {
    /// It is one of these.
    Exactly(Spellings),
    /// It starts with one of `first`, ends with one of `last`, and passes `inner`.
    Open { first: Spellings, inner: Vec<Query>, last: Spellings },
}

/// The one spelling of a piece that matches no characters.
fn empty_text() -> Spellings {
    vec![Vec::new()]
}

/// The query for a block that contains one of `spellings`.
fn one_of(spellings: &Spellings) -> Query {
    Query::or(spellings.iter().map(|text| Query::literal(text)).collect())
}

/// Every text of `a` followed by every text of `b`, if those are few enough.
fn product(a: &Spellings, b: &Spellings) -> Option<Spellings> {
    let pairs = a.iter().flat_map(|a| b.iter().map(move |b| [&a[..], b].concat()));
    (a.len() * b.len() <= MAX_SPELLINGS).then(|| pairs.collect())
}

impl Shape {
    /// The shape of a piece of which only `query` is known.
    fn passing(query: Query) -> Shape {
        Shape::Open { first: empty_text(), inner: vec![query], last: empty_text() }
    }

    /// The query that every match of this shape passes.
    fn into_query(self) -> Query {
        match self {
            Shape::Exactly(spellings) => one_of(&spellings),
            Shape::Open { first, mut inner, last } => {
                inner.extend([one_of(&first), one_of(&last)]);
                Query::and(inner)
            }
        }
    }

    /// The shape of this piece followed by `next`. The texts on both sides of the join are combined
    /// where they are few enough, which gives the grams that cross it.
    fn then(self, next: Shape) -> Shape {
        let open = |first, inner, last| Shape::Open { first, inner, last };
        match (self, next) {
            // The usual case, which needs no copy: a pattern that ignores case grows by one letter.
            (Shape::Exactly(mut a), Shape::Exactly(b)) if b.len() == 1 => {
                a.iter_mut().for_each(|text| text.extend(&b[0]));
                Shape::Exactly(a)
            }
            (Shape::Exactly(a), Shape::Exactly(b)) => match product(&a, &b) {
                Some(both) => Shape::Exactly(both),
                None => open(a, Vec::new(), b),
            },
            (Shape::Exactly(a), Shape::Open { first, mut inner, last }) => {
                let both = product(&a, &first);
                if both.is_none() {
                    inner.push(one_of(&first));
                }
                open(both.unwrap_or(a), inner, last)
            }
            (Shape::Open { first, mut inner, last }, Shape::Exactly(b)) => {
                let both = product(&last, &b);
                if both.is_none() {
                    inner.push(one_of(&last));
                }
                open(first, inner, both.unwrap_or(b))
            }
            (
                Shape::Open { first, mut inner, last: a },
                Shape::Open { first: b, inner: more, last },
            ) => {
                inner.extend(more);
                match product(&a, &b) {
                    Some(both) => inner.push(one_of(&both)),
                    None => inner.extend([one_of(&a), one_of(&b)]),
                }
                open(first, inner, last)
            }
        }
    }
}

/// The shape of `hir`.
fn analyse(hir: &Hir) -> Shape {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Shape::Exactly(empty_text()),
        // Part of a character could be part of one that folding replaces.
        HirKind::Literal(text) if str::from_utf8(&text.0).is_err() => Shape::passing(Query::All),
        HirKind::Literal(text) => Shape::Exactly(vec![spelling(&text.0, false)]),
        HirKind::Class(class) => {
            class_members(class).map_or(Shape::passing(Query::All), Shape::Exactly)
        }
        HirKind::Capture(capture) => analyse(&capture.sub),
        HirKind::Repetition(repeat) => match (repeat.min, repeat.max, analyse(&repeat.sub)) {
            (0, Some(1), once) => alternatives(vec![Shape::Exactly(empty_text()), once]),
            (0, ..) => Shape::passing(Query::All),
            (_, _, Shape::Exactly(once)) => {
                Shape::Open { first: once.clone(), inner: Vec::new(), last: once }
            }
            (_, _, open) => open,
        },
        HirKind::Concat(parts) => {
            parts.iter().map(analyse).fold(Shape::Exactly(empty_text()), Shape::then)
        }
        HirKind::Alternation(parts) => alternatives(parts.iter().map(analyse).collect()),
    }
}

/// The shape of a choice among `shapes`.
fn alternatives(shapes: Vec<Shape>) -> Shape {
    let exact = shapes.iter().map(|shape| match shape {
        Shape::Exactly(spellings) => Some(&spellings[..]),
        Shape::Open { .. } => None,
    });
    match exact.collect::<Option<Vec<_>>>().map(|all| all.concat()) {
        Some(all) if all.len() <= MAX_SPELLINGS => Shape::Exactly(all),
        _ => Shape::passing(Query::or(shapes.into_iter().map(Shape::into_query).collect())),
    }
}

/// The members of `class`; `None` if there are none or too many. Both cases of an ASCII letter
/// become one spelling.
fn class_members(class: &Class) -> Option<Spellings> {
    let class = match class {
        Class::Unicode(class) => std::borrow::Cow::Borrowed(class),
        Class::Bytes(class) => std::borrow::Cow::Owned(class.to_unicode_class()?),
    };
    let members =
        class.iter().flat_map(|range| range.start()..=range.end()).take(MAX_SPELLINGS + 1);
    let has = |c: char| class.iter().any(|range| (range.start()..=range.end()).contains(&c));
    let spell = |c: char| {
        let mut bytes = [0; 4];
        let bytes = grams::fold_look_alikes(c.encode_utf8(&mut bytes).as_bytes());
        let first = char::from(bytes[0]);
        let any_case = first.is_ascii_alphabetic()
            && has(first.to_ascii_lowercase())
            && has(first.to_ascii_uppercase());
        if any_case { spelling(&bytes.to_ascii_lowercase(), true) } else { spelling(&bytes, false) }
    };
    let mut spellings: Spellings = members.map(spell).collect();
    let complete = (1..=MAX_SPELLINGS).contains(&spellings.len());
    spellings.sort_unstable();
    spellings.dedup();
    complete.then_some(spellings)
}
