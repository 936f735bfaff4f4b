//! Cuts OpenCL C into tokens.

pub type Token<'a> = &'a str;

const PAIRS: [&str; 7] = ["##", "&&", "||", "==", "!=", "<=", ">="];

pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

/// Drops comments. Keeps `"\n"`, and a `" "` before a `(` that does not touch the token before it,
/// which the preprocessor needs. Line continuations must be gone already.
pub fn tokens(mut text: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        loop {
            let first = text.chars().next()?;
            let until = |end: &str, extra| text[2..].find(end).map_or(text.len(), |at| at + extra);
            let (length, is_token) = match first {
                '/' if text.starts_with("//") => (until("\n", 2), false),
                '/' if text.starts_with("/*") => (until("*/", 4), false),
                '"' | '\'' => (literal_length(text, first), true),
                '\n' => (1, true),
                ' ' | '\t' if text[1..].starts_with('(') => {
                    text = &text[1..];
                    return Some(" ");
                }
                _ if first.is_whitespace() => (first.len_utf8(), false),
                _ if is_in_word(first) => {
                    (text.find(|c| !is_in_word(c)).unwrap_or(text.len()), true)
                }
                _ if PAIRS.iter().any(|pair| text.starts_with(pair)) => (2, true),
                _ => (first.len_utf8(), true),
            };
            let (token, rest) = text.split_at(length);
            text = rest;
            if is_token {
                return Some(token);
            }
        }
    })
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn literal_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => return at,
            _ if character == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

/// Splits what follows a `(` at its commas. Also returns how many tokens that took, `)` included.
pub fn split_arguments<'a, 't>(tokens: &'a [Token<'t>]) -> Option<(Vec<&'a [Token<'t>]>, usize)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, &token) in tokens.iter().enumerate() {
        match (token, depth) {
            ("," | ")", 0) => {
                arguments.push(&tokens[start..at]);
                start = at + 1;
                if token == ")" {
                    return Some((arguments, start));
                }
            }
            ("(", _) => depth += 1,
            (")", _) => depth -= 1,
            _ => {}
        }
    }
    None
}
