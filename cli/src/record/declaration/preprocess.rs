//! As much of the preprocessor as reading a kernel's parameters and their uses needs.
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
    Defined { parameters: Option<Parameters<'t>>, body: Vec<Token<'t>> },
    InDoubt,
}

#[derive(Clone, PartialEq)]
struct Parameters<'t> {
    names: Vec<Token<'t>>,
    /// The last one takes all remaining arguments.
    is_variadic: bool,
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
        let mut pending = None;
        while let Some(token) = pending.take().or_else(|| input.split_off_first().copied()) {
            let Some(replacement) = self.replacement(token, &mut input) else {
                output.push(token);
                continue;
            };
            let start = output.len();
            self.expanding.push(token);
            self.expand(&replacement, output);
            self.expanding.pop();
            // A replacement that ends in another macro's name takes its arguments from what follows.
            if output.len() > start && input.first() == Some(&"(") {
                pending = output.pop_if(|last| *last != token && self.takes_arguments(last));
            }
        }
    }

    fn takes_arguments(&self, name: Token) -> bool {
        matches!(self.macros.get(name), Some(Macro::Defined { parameters: Some(_), .. }))
    }

    /// `None` where `token` is no use of a macro. The arguments of one are taken off `input`.
    fn replacement(&mut self, token: Token, input: &mut &[Token<'t>]) -> Option<Vec<Token<'t>>> {
        self.steps += 1;
        let is_exhausted = self.steps > MAX_STEPS || self.expanding.len() > MAX_DEPTH;
        match self.macros.get(token).filter(|_| !self.expanding.contains(&token))? {
            Macro::Defined { parameters: None, body } if !is_exhausted => Some(body.clone()),
            Macro::Defined { parameters: Some(parameters), body } if !is_exhausted => {
                let (parameters, body) = (parameters.clone(), body.clone());
                let inside = input.strip_prefix(&["("])?;
                let (mut arguments, length) = split_arguments(inside)?;
                *input = &inside[length..];
                let last = parameters.names.len().saturating_sub(1);
                if parameters.is_variadic && last < arguments.len() {
                    let start: usize = arguments[..last].iter().map(|own| own.len() + 1).sum();
                    arguments[last] = &inside[start..length - 1];
                }
                Some(self.substitute(&parameters.names, &arguments, &body))
            }
            _ => Some(vec![DOUBT]),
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
    let Some((declared, length)) = split_arguments(after_parenthesis) else {
        return Macro::InDoubt;
    };
    let mut parameters = Parameters { names: Vec::new(), is_variadic: false };
    for tokens in declared {
        let name = tokens.strip_suffix(&["."; 3]);
        parameters.is_variadic = name.is_some();
        match name.unwrap_or(tokens) {
            [] if parameters.is_variadic => parameters.names.push("__VA_ARGS__"),
            [] => {}
            [name] => parameters.names.push(name),
            _ => return Macro::InDoubt,
        }
    }
    let body = without_spaces(&after_parenthesis[length..]);
    Macro::Defined { parameters: Some(parameters), body }
}
