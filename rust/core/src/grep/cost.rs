//! Limits on the work that a pattern may cause where no deadline can interrupt it.
//!
//! The regex engines' own size limits apply only once a pattern's classes have been expanded and
//! case-folded. So [`Cost`] estimates that work from the pattern's text, before it is done.

use regex_syntax::ast::{self, Ast, ClassPerl, ClassPerlKind, ClassSetBinaryOp, ClassSetItem};

use crate::{Code, Error, Result};

/// The most work for one call into a regex engine, as the pattern's breadth times the bytes of
/// text. It takes seconds at worst.
pub(super) const MAX_WORK: usize = 2_000_000_000;
/// Why a file that needs more than that is skipped.
pub(super) const TOO_MUCH_WORK: &str = "too long a line or text for this regex; simplify it";

/// About how many ranges of characters `\w` has, and the most that any `\p{..}` has.
const MANY_RANGES: usize = 800;
/// The most ranges in one pattern. More `\w` than this would not compile anyway.
const MAX_RANGES: usize = 300 * MANY_RANGES;
/// The most times that a class with much of Unicode may be case-folded. Each takes milliseconds.
const MAX_WIDE_FOLDS: usize = 50;

/// The estimated work of expanding a pattern's classes.
#[derive(Default)]
pub(super) struct Cost {
    /// How many ranges of characters they have.
    pub ranges: usize,
    /// How often a class that may hold most of Unicode is case-folded.
    wide_folds: usize,
}

impl Cost {
    /// Adds the classes of a pattern, or of a part of one. Fails once the sum is over a limit.
    pub fn add(&mut self, ast: &Ast, ignore_case: bool) -> Result<()> {
        ast::visit(ast, Tally { cost: self, ignore_case, depth: 0 })
    }
}

/// The error for a file that needs more than [`MAX_WORK`].
pub(super) fn too_much_work() -> Error {
    Code::TooLarge.because(TOO_MUCH_WORK)
}

/// The error for a pattern that costs too much to compile.
pub(super) fn too_large() -> Error {
    Code::InvalidInput.because("The regex is too large once expanded. Use a simpler one.")
}

/// The visitor that adds each class of a syntax tree to a [`Cost`].
struct Tally<'a> {
    /// The sum so far.
    cost: &'a mut Cost,
    /// Whether case has been ignored anywhere so far.
    ignore_case: bool,
    /// How many brackets and set operations are open. A class is folded again for each of them.
    depth: usize,
}

impl Tally<'_> {
    /// Adds one class, which is folded `wide_folds` times if case is ignored.
    fn count(&mut self, ranges: usize, wide_folds: usize) -> Result<()> {
        self.cost.ranges += ranges;
        if self.ignore_case {
            self.cost.wide_folds += wide_folds;
        }
        if self.cost.ranges > MAX_RANGES || self.cost.wide_folds > MAX_WIDE_FOLDS {
            return Err(too_large());
        }
        Ok(())
    }
}

/// About how many ranges `\w`, `\d` or `\s` has.
fn ranges_in(class: &ClassPerl) -> usize {
    match class.kind {
        ClassPerlKind::Word => MANY_RANGES,
        ClassPerlKind::Digit => 80,
        ClassPerlKind::Space => 10,
    }
}

impl ast::Visitor for Tally<'_> {
    type Output = ();
    type Err = Error;

    fn finish(self) -> Result<()> {
        Ok(())
    }

    fn visit_pre(&mut self, ast: &Ast) -> Result<()> {
        let flags = match ast {
            Ast::ClassPerl(class) => return self.count(ranges_in(class), 0),
            Ast::ClassUnicode(_) => return self.count(MANY_RANGES, 1),
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        self.ignore_case |=
            flags.is_some_and(|flags| flags.flag_state(ast::Flag::CaseInsensitive) == Some(true));
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<()> {
        let (ranges, wide) = match item {
            ClassSetItem::Perl(class) => (ranges_in(class), class.negated),
            ClassSetItem::Unicode(_) => (MANY_RANGES, true),
            ClassSetItem::Ascii(class) => (1, class.negated),
            ClassSetItem::Range(range) => (1, range.end.c as u32 - range.start.c as u32 > 0xff),
            ClassSetItem::Bracketed(class) => (0, class.negated),
            _ => (0, false),
        };
        self.count(ranges, if wide { self.depth + 1 } else { 0 })?;
        if matches!(item, ClassSetItem::Bracketed(_)) {
            self.depth += 1;
        }
        Ok(())
    }

    fn visit_class_set_item_post(&mut self, item: &ClassSetItem) -> Result<()> {
        if matches!(item, ClassSetItem::Bracketed(_)) {
            self.depth -= 1;
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ClassSetBinaryOp) -> Result<()> {
        self.depth += 1;
        Ok(())
    }

    fn visit_class_set_binary_op_post(&mut self, _: &ClassSetBinaryOp) -> Result<()> {
        self.depth -= 1;
        Ok(())
    }
}
