//! Evaluates the condition of an `#if` or an `if`, once its macros are expanded.

use super::token::Token;

/// From the loosest to the tightest. A condition with any other operator is in doubt.
const OPERATORS: [&[&str]; 4] = [&["||"], &["&&"], &["==", "!="], &["<", ">", "<=", ">="]];
const MAX_TOKENS: usize = 256;

/// `None` where the value is in doubt.
pub fn evaluate(tokens: &[Token]) -> Option<i64> {
    // These two bind more loosely than any operator that is known here.
    if tokens.len() > MAX_TOKENS || tokens.contains(&"?") || tokens.contains(&",") {
        return None;
    }
    if let Some(at) = OPERATORS.iter().find_map(|level| last_outside_parentheses(tokens, level)) {
        let (left, right) = (evaluate(&tokens[..at]), evaluate(&tokens[at + 1..]));
        let is = |truth| [left, right].iter().any(|side| side.is_some_and(|v| (v != 0) == truth));
        return Some(i64::from(match tokens[at] {
            "||" => is(true) || left.and(right).map(|_| false)?,
            "&&" => !is(false) && left.and(right).map(|_| true)?,
            "==" => left? == right?,
            "!=" => left? != right?,
            "<" => left? < right?,
            ">" => left? > right?,
            "<=" => left? <= right?,
            _ => left? >= right?,
        }));
    }
    match tokens {
        ["!", rest @ ..] => Some(i64::from(evaluate(rest)? == 0)),
        ["(", inner @ .., ")"] => evaluate(inner),
        [number] if *number == "0" || !number.starts_with('0') => number.parse().ok(),
        _ => None,
    }
}

fn last_outside_parentheses(tokens: &[Token], operators: &[&str]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += i32::from(*token == ")") - i32::from(*token == "(");
        depth == 0 && operators.contains(token)
    })
}
