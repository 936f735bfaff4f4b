//! As much of the preprocessor as kernel signatures need.
//!
//! We see neither included files nor the compiler's own macros, so a condition may be in doubt.
//! Then every branch is kept, fenced by [`DOUBT`], and a macro that it changes expands to that.

use rustc_hash::FxHashMap;

use super::condition::evaluate;
use super::token::{Token, is_word, split_arguments, tokens};

pub const DOUBT: Token = "#doubt";
const MAX_DEPTH: usize = 32;
/// Bounds the work on macros that grow exponentially.
const MAX_STEPS: usize = 1 << 22;

#[derive(Clone, PartialEq)]
enum Macro<'t> {
    Defined { parameters: Option<Vec<Token<'t>>>, body: Vec<Token<'t>> },
    InDoubt,
}

/// One level of `#if`. `None` stands for doubt.
struct Conditional {
    is_active: Option<bool>,
    was_taken: Option<bool>,
}

#[derive(Default)]
struct Preprocessor<'t> {
    macros: FxHashMap<Token<'t>, Macro<'t>>,
    conditionals: Vec<Conditional>,
    has_included: bool,
    expanding: Vec<Token<'t>>,
    steps: usize,
}

/// Leaves `#` and `##` in the bodies of macros as they are.
pub fn preprocess(text: &str) -> Vec<Token<'_>> {
    let mut preprocessor = Preprocessor::default();
    let (mut output, mut plain) = (Vec::new(), Vec::new());
    let all: Vec<_> = tokens(text).collect();
    for line in all.split(|&token| token == "\n") {
        if let ["#", directive, rest @ ..] = line {
            preprocessor.expand(&std::mem::take(&mut plain), &mut output);
            let was_in_doubt = preprocessor.is_active().is_none();
            preprocessor.obey(directive, rest);
            if was_in_doubt || preprocessor.is_active().is_none() || *directive == "include" {
                output.push(DOUBT);
            }
        } else if preprocessor.is_active() != Some(false) {
            plain.extend(without_spaces(line));
        }
    }
    preprocessor.expand(&plain, &mut output);
    output
}

fn without_spaces<'t>(tokens: &[Token<'t>]) -> Vec<Token<'t>> {
    tokens.iter().copied().filter(|&token| token != " ").collect()
}

fn both(first: Option<bool>, second: Option<bool>) -> Option<bool> {
    if first == Some(false) || second == Some(false) { Some(false) } else { first.and(second) }
}

impl<'t> Preprocessor<'t> {
    fn is_active(&self) -> Option<bool> {
        self.conditionals.iter().map(|level| level.is_active).fold(Some(true), both)
    }

    fn is_defined(&self, name: Token) -> Option<bool> {
        let may_be_built_in =
            ["_", "cl_", "CL", "FP_", "FLT_", "DBL_", "M_"].iter().any(|p| name.starts_with(p));
        match self.macros.get(name) {
            Some(Macro::Defined { .. }) => Some(true),
            None if !may_be_built_in && !self.has_included => Some(false),
            _ => None,
        }
    }

    fn obey(&mut self, directive: Token, rest: &[Token<'t>]) {
        match (directive, rest) {
            ("if" | "ifdef" | "ifndef", _) => {
                let holds = match (directive, rest) {
                    ("ifdef", [name, ..]) => self.is_defined(name),
                    ("ifndef", [name, ..]) => self.is_defined(name).map(|defined| !defined),
                    _ => self.holds(rest),
                };
                self.conditionals.push(Conditional { is_active: holds, was_taken: holds });
            }
            ("elif" | "else", _) => {
                let holds = if directive == "else" { Some(true) } else { self.holds(rest) };
                if let Some(level) = self.conditionals.last_mut() {
                    let none_before = level.was_taken.map(|taken| !taken);
                    level.is_active = both(none_before, holds);
                    level.was_taken = both(none_before, holds.map(|h| !h)).map(|none| !none);
                }
            }
            ("endif", _) => drop(self.conditionals.pop()),
            _ if self.is_active() == Some(false) => {}
            ("include", _) => self.has_included = true,
            ("define" | "undef", [name, ..]) if self.is_active().is_none() => {
                self.macros.insert(name, Macro::InDoubt);
            }
            ("define", [name, rest @ ..]) => drop(self.macros.insert(name, definition(rest))),
            ("undef", [name, ..]) => drop(self.macros.remove(name)),
            _ => {}
        }
    }

    fn holds(&mut self, condition: &[Token<'t>]) -> Option<bool> {
        let truth =
            |value: Option<bool>| value.map_or(DOUBT, |value| if value { "1" } else { "0" });
        let (condition, mut resolved) = (without_spaces(condition), Vec::new());
        let mut rest = &condition[..];
        while let [first, after @ ..] = rest {
            rest = match rest {
                ["defined", "(", name, ")", after @ ..] | ["defined", name, after @ ..] => {
                    resolved.push(truth(self.is_defined(name)));
                    after
                }
                _ => {
                    resolved.push(first);
                    after
                }
            };
        }
        let mut expanded = Vec::new();
        self.expand(&resolved, &mut expanded);
        for word in expanded.iter_mut().filter(|token| is_word(token)) {
            *word = truth(self.is_defined(word).filter(|defined| !defined));
        }
        evaluate(&expanded).map(|value| value != 0)
    }

    fn expand(&mut self, mut input: &[Token<'t>], output: &mut Vec<Token<'t>>) {
        while let [token, rest @ ..] = input {
            input = rest;
            self.steps += 1;
            let found = self.macros.get(token).filter(|_| !self.expanding.contains(token));
            let is_exhausted = self.steps > MAX_STEPS || self.expanding.len() > MAX_DEPTH;
            let replacement = match found {
                None => None,
                Some(Macro::Defined { parameters: None, body }) if !is_exhausted => {
                    Some(body.clone())
                }
                Some(Macro::Defined { parameters: Some(parameters), body }) if !is_exhausted => {
                    let (parameters, body) = (parameters.clone(), body.clone());
                    let call = rest.strip_prefix(&["("]).and_then(split_arguments);
                    call.map(|(arguments, length)| {
                        input = &rest[1 + length..];
                        self.substitute(&parameters, &arguments, &body)
                    })
                }
                Some(_) => Some(vec![DOUBT]),
            };
            match replacement {
                Some(replacement) => {
                    self.expanding.push(token);
                    self.expand(&replacement, output);
                    self.expanding.pop();
                }
                None => output.push(token),
            }
        }
    }

    fn substitute(
        &mut self,
        parameters: &[Token],
        arguments: &[&[Token<'t>]],
        body: &[Token<'t>],
    ) -> Vec<Token<'t>> {
        let mut replaced = Vec::new();
        self.expanding.push(DOUBT);
        for token in body {
            match parameters.iter().position(|parameter| parameter == token) {
                Some(at) => self.expand(arguments.get(at).unwrap_or(&&[][..]), &mut replaced),
                None => replaced.push(token),
            }
        }
        self.expanding.pop();
        replaced
    }
}

/// What follows the name in a `#define`.
fn definition<'t>(rest: &[Token<'t>]) -> Macro<'t> {
    let Some(after_parenthesis) = rest.strip_prefix(&["("]) else {
        return Macro::Defined { parameters: None, body: without_spaces(rest) };
    };
    match split_arguments(after_parenthesis) {
        Some((parameters, length)) if parameters.iter().all(|parameter| parameter.len() <= 1) => {
            let body = without_spaces(&after_parenthesis[length..]);
            Macro::Defined { parameters: Some(parameters.concat()), body }
        }
        _ => Macro::InDoubt,
    }
}
