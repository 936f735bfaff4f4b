//! The functions that a source defines, and the shapes of C expressions in their bodies.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::condition::evaluate;
use super::preprocess::DOUBT;
use super::token::{Token, is_word, split_arguments};

/// No expression that matters is longer, and this keeps each search short.
const MAX_EXPRESSION_TOKENS: usize = 512;
/// The words that can stand before a name without being its type.
const KEYWORDS: [&str; 4] = ["return", "else", "do", "sizeof"];

/// `None` for a function whose body is in doubt, or that is defined twice.
pub struct Functions<'a, 't>(FxHashMap<Token<'t>, Option<Function<'a, 't>>>);

pub struct Function<'a, 't> {
    pub name: Token<'t>,
    pub parameters: Vec<Option<Token<'t>>>,
    /// With its braces.
    pub body: &'a [Token<'t>],
}

impl<'a, 't> Functions<'a, 't> {
    pub fn find(mut tokens: &'a [Token<'t>]) -> Self {
        let mut functions = FxHashMap::default();
        while let [first, rest @ ..] = tokens {
            tokens = rest;
            let Some(inside) = rest.strip_prefix(&["("]).filter(|_| is_word(first)) else {
                continue;
            };
            let Some((parameters, length)) = split_arguments(inside) else { break };
            tokens = &inside[length..];
            if tokens.first() != Some(&"{") {
                continue;
            }
            let Some(length) = block_length(tokens) else { break };
            let body;
            (body, tokens) = tokens.split_at(length);
            let is_sure = |tokens: &[Token]| !tokens.iter().any(|&t| t == DOUBT || t == "##");
            let is_sure = is_sure(body) && parameters.iter().all(|tokens| is_sure(tokens));
            let parameters = parameters.iter().map(|tokens| parameter_name(tokens)).collect();
            functions
                .entry(*first)
                .and_modify(|twin| *twin = None)
                .or_insert(is_sure.then_some(Function { name: first, parameters, body }));
        }
        Self(functions)
    }

    pub fn defines(&self, name: Token) -> bool {
        self.0.contains_key(name)
    }

    pub fn get(&self, name: Token) -> Option<&Function<'a, 't>> {
        self.0.get(name)?.as_ref()
    }
}

fn block_length(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    let last = tokens.iter().position(|&token| {
        depth += i32::from(token == "{") - i32::from(token == "}");
        depth == 0
    });
    Some(last? + 1)
}

fn parameter_name<'t>(tokens: &[Token<'t>]) -> Option<Token<'t>> {
    let name = tokens.split(|&token| token == "[").next()?.last();
    name.copied().filter(|name| is_word(name))
}

fn nesting(token: Token) -> i32 {
    i32::from(matches!(token, "(" | "[")) - i32::from(matches!(token, ")" | "]"))
}

fn is_operand(token: Token) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && !KEYWORDS.contains(&token)
}

// Positions lie between tokens, as the ends of a range do. Beyond the body, tokens are empty.
impl<'t> Function<'_, 't> {
    pub fn before(&self, at: usize) -> Token<'t> {
        at.checked_sub(1).map_or("", |at| self.after(at))
    }

    pub fn after(&self, at: usize) -> Token<'t> {
        self.body.get(at).copied().unwrap_or("")
    }

    pub fn pair_after(&self, at: usize) -> [Token<'t>; 2] {
        [self.after(at), self.after(at + 1)]
    }

    /// The positions in the body, without those in a branch that a constant rules out.
    pub fn live_positions(&self) -> Vec<usize> {
        let (mut live, mut dead_ends, mut at) = (Vec::new(), FxHashMap::default(), 0);
        while at < self.body.len() {
            if let Some(end) = dead_ends.remove(&at) {
                at = end;
                continue;
            }
            dead_ends.extend(self.dead_branch(at).map(|dead| (dead.start, dead.end)));
            live.push(at);
            at += 1;
        }
        live
    }

    /// Of the `if` at `at`, if there is one.
    fn dead_branch(&self, at: usize) -> Option<Range<usize>> {
        let close =
            (self.pair_after(at) == ["if", "("]).then(|| self.scan_right(at + 2, |_| false))?;
        let holds = evaluate(self.body.get(at + 2..close)?)? != 0;
        let then = self.statement(close + 1)?;
        match holds {
            false => Some(then),
            true => self.statement(then.end + 1).filter(|_| self.after(then.end) == "else"),
        }
    }

    /// The block or the simple statement that begins at `at`.
    fn statement(&self, at: usize) -> Option<Range<usize>> {
        let end = match self.after(at) {
            "{" => at + block_length(&self.body[at..])?,
            "" | "if" | "for" | "while" | "do" | "switch" => return None,
            _ => {
                let last = self.scan_right(at, |token| matches!(token, ";" | "{" | "}"));
                (self.after(last) == ";").then_some(last + 1)?
            }
        };
        Some(at..end)
    }

    pub fn is_member(&self, at: usize) -> bool {
        self.before(at) == "." || self.pair_after(at.saturating_sub(2)) == ["-", ">"]
    }

    /// Whether the name after `at` is being declared. After a comma, a star goes on with a
    /// declaration if it assigns.
    pub fn declares(&self, at: usize) -> bool {
        match (self.before(at.saturating_sub(1)), self.before(at)) {
            (",", "*") => self.after(at + 1) == "=" && self.starts_with_type(at),
            (_, "*") => self.is_type_of_statement(at - 1),
            (_, word) => is_word(word) && is_operand(word),
        }
    }

    /// Whether only words stand between the start of a statement and `end`. That tells the declaration
    /// `float *x` from the product in `y = a * x[i]`.
    fn is_type_of_statement(&self, end: usize) -> bool {
        let is_type_word = |&at: &usize| is_word(self.before(at)) && is_operand(self.before(at));
        let start = end - (1..=end).rev().take_while(is_type_word).count();
        start < end
            && match self.before(start) {
                "(" => self.before(start - 1) == "for",
                token => start == 0 || matches!(token, ";" | "{" | "}"),
            }
    }

    fn starts_with_type(&self, at: usize) -> bool {
        let start = self.scan_left(at, |token| matches!(token, ";" | "{" | "}"));
        self.pair_after(start).into_iter().all(|word| is_word(word) && is_operand(word))
    }

    /// The position after the nearest token to the left that opens this level, or passes `stops`.
    fn scan_left(&self, from: usize, stops: impl Fn(Token) -> bool) -> usize {
        let mut depth = 0;
        let mut places = (1..=from).rev().take(MAX_EXPRESSION_TOKENS);
        let found = places.find(|&at| {
            let is_outside = depth == 0;
            depth -= nesting(self.before(at));
            depth < 0 || is_outside && stops(self.before(at))
        });
        found.unwrap_or(0)
    }

    fn scan_right(&self, from: usize, stops: impl Fn(Token) -> bool) -> usize {
        let mut depth = 0;
        let found = (from..self.body.len()).take(MAX_EXPRESSION_TOKENS).find(|&at| {
            let is_outside = depth == 0;
            depth += nesting(self.after(at));
            depth < 0 || is_outside && stops(self.after(at))
        });
        found.unwrap_or(self.body.len())
    }

    /// Where a cast to a pointer opens, if one ends at `at`.
    pub fn pointer_cast_before(&self, at: usize) -> Option<usize> {
        (self.pair_after(at.checked_sub(2)?) == ["*", ")"])
            .then(|| self.scan_left(at - 1, |_| false).checked_sub(1))?
    }

    /// `own`, with all that is added to it or taken from it. `tests` end a sum too.
    pub fn sum_around(&self, own: Range<usize>, tests: &[&str]) -> Range<usize> {
        let ends = |token: Token| {
            matches!(token, "," | ";" | "=" | "?" | ":" | "{" | "}" | "return")
                || tests.contains(&token) && token != ">"
        };
        let start = match self.before(own.start) {
            "+" => self.scan_left(own.start, ends),
            _ => own.start,
        };
        match self.after(own.end) {
            "+" | "-" => start..self.scan_right(own.end, ends),
            _ => start..own.end,
        }
    }

    /// `own` with its parentheses, unless those are a call's or a condition's.
    pub fn parentheses_around(&self, own: Range<usize>) -> Option<Range<usize>> {
        let is_enclosed = (self.before(own.start), self.after(own.end)) == ("(", ")");
        (is_enclosed && !is_operand(self.before(own.start - 1))).then(|| own.start - 1..own.end + 1)
    }

    /// `own` with the indexes and members that follow. Also says whether it ends in a member that
    /// could be an array, which stands for a pointer.
    pub fn with_members(&self, mut own: Range<usize>) -> (Range<usize>, bool) {
        let is_component = |name: Token| {
            matches!(name, "lo" | "hi" | "even" | "odd")
                || name.chars().all(|letter| "xyzw".contains(letter))
                || name.strip_prefix('s').is_some_and(|rest| u64::from_str_radix(rest, 16).is_ok())
        };
        let mut may_be_array = false;
        loop {
            (own, may_be_array) = match self.pair_after(own.end) {
                ["[", _] => (own.start..self.scan_right(own.end + 1, |_| false) + 1, false),
                [".", name] => (own.start..own.end + 2, !is_component(name)),
                ["-", ">"] => (own.start..own.end + 3, !is_component(self.after(own.end + 2))),
                _ => match self.parentheses_around(own.clone()) {
                    Some(wider) => (wider, may_be_array),
                    None => return (own, may_be_array),
                },
            };
        }
    }

    /// Whether an `&` before `at` takes an address, and is no bitwise and.
    pub fn takes_address(&self, at: usize) -> bool {
        self.before(at) == "&" && {
            let left = self.before(at - 1);
            !(is_operand(left) || nesting(left) < 0) || self.pointer_cast_before(at - 1).is_some()
        }
    }

    /// The function whose argument begins at `at`, and which argument that is.
    pub fn call_around(&self, mut at: usize) -> Option<(Token<'t>, usize)> {
        let mut position = 0;
        while self.before(at) == "," {
            (at, position) =
                (self.scan_left(at - 1, |token| matches!(token, "," | ";")), position + 1);
        }
        (self.before(at) == "(").then(|| (self.before(at - 1), position))
    }
}
