//! Finds the values of macros in the options of a build, and in its log.
//!
//! Drivers split options in different ways. So a value runs up to the next word that is clearly an
//! option, and too much is hidden where that is in doubt.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

/// A shorter word of a value is hidden in a log only where the compiler quotes it. It is more likely
/// a line's number, or a word of the message.
const MIN_TELLING_BYTES: usize = 4;
/// What compilers call the place of the definitions that options make.
const PLACES_OF_DEFINITIONS: [&str; 3] = ["<command line>", "<command-line>", "<built-in>"];

const MAX_NAME_BYTES: usize = 40;

const MAX_KEPT_DIGITS: usize = 4;
/// The reader of sources evaluates no octal number, so a condition on this one is in doubt.
const UNKNOWN_NUMBER: &str = "00";
const EMPTY_STRING: &str = "\"\"";

pub struct BuildOptions<'a> {
    text: &'a str,
    definitions: Vec<Definition<'a>>,
}

struct Definition<'a> {
    name: &'a str,
    /// Where it is in the options. It is not empty.
    value: Range<usize>,
}

impl<'a> BuildOptions<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut definitions = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let rest = &text[start..];
            let word = rest.split_inclusive(char::is_whitespace).next().unwrap_or(rest);
            let Some(flag_bytes) = end_of_define_flag(word) else {
                start += word.len();
                continue;
            };
            let end = start + end_of_definition(rest, flag_bytes);
            definitions.extend(Definition::within(text, start + flag_bytes..end));
            start = end;
        }
        Self { text, definitions }
    }

    /// The options, with what `stand_in` gives for a macro's name and value in place of that value.
    pub fn concealed(&self, mut stand_in: impl FnMut(&str, &str) -> String) -> String {
        let mut concealed = String::new();
        let mut copied = 0;
        for Definition { name, value } in &self.definitions {
            concealed += &self.text[copied..value.start];
            concealed += &stand_in(name, &self.text[value.clone()]);
            copied = value.end;
        }
        concealed + &self.text[copied..]
    }

    /// The options for the reader of `source`, who needs to know what the program does and not its
    /// constants. A macro that nothing names loses its value, and any other its strings and numbers.
    pub fn without_constants(&self, source: &str) -> String {
        let values = self.definitions.iter().map(|definition| &self.text[definition.value.clone()]);
        let values = Vec::from_iter(values).join(" ");
        self.concealed(|name, value| {
            // Where quotes or brackets do not match, a value may hold further definitions.
            let is_needed = source.contains(name) || values.contains(name) || value.contains("-D");
            if is_needed {
                without_literals(value)
            } else if value.contains(is_quote) {
                EMPTY_STRING.into()
            } else {
                UNKNOWN_NUMBER.into()
            }
        })
    }

    /// The build's log without the definitions that it quotes, and with `<NAME>` for each word of a
    /// macro's value, and for each end of a number in one.
    pub fn concealed_log(&self, log: &str) -> String {
        if self.definitions.is_empty() {
            return log.to_owned();
        }
        let names = self.names_by_word();
        let numbers = self.numbers();
        let mut concealed = String::new();
        let mut may_quote_definition = false;
        for line in log.split_inclusive('\n') {
            // A long definition is quoted in part, so its words may be cut.
            let is_definition =
                may_quote_definition && (line.contains("#define") || line.contains("..."));
            may_quote_definition = PLACES_OF_DEFINITIONS.iter().any(|place| line.contains(place));
            if is_definition && !may_quote_definition {
                concealed += "#define ...\n";
                continue;
            }
            for piece in line.split_inclusive(is_separator) {
                let word = piece.trim_end_matches(is_separator);
                let is_telling = word.len() >= MIN_TELLING_BYTES || concealed.ends_with(is_quote);
                match names.get(word).copied().or_else(|| numbers.name_by_piece(word)) {
                    Some(name) if is_telling => {
                        concealed.extend(["<", name, ">", &piece[word.len()..]]);
                    }
                    _ => concealed += piece,
                }
            }
        }
        concealed
    }

    /// The macro behind each word in which a compiler may repeat its value.
    fn names_by_word(&self) -> FxHashMap<String, &'a str> {
        let mut names = FxHashMap::default();
        for (name, value) in self.shown_names_and_values() {
            for word in value.split(is_separator) {
                let hexadecimal = word.strip_prefix("0x").or(word.strip_prefix("0X"));
                let decimal = hexadecimal.and_then(|digits| {
                    u64::from_str_radix(digits.trim_end_matches(['u', 'U', 'l', 'L']), 16).ok()
                });
                let spellings = std::iter::once(word.to_owned());
                let spellings = spellings.chain(decimal.map(|number| number.to_string()));
                names.extend(spellings.filter(|word| !word.is_empty()).map(|word| (word, name)));
            }
        }
        names
    }

    fn numbers(&self) -> Numbers<'a> {
        let mut numbers = Numbers::default();
        for (name, value) in self.shown_names_and_values() {
            let tokens = value.split(is_outside_number).filter(|token| is_number(token));
            for word in tokens.flat_map(|token| token.split(is_separator)) {
                numbers.names.insert(word.to_owned(), name);
                numbers.names_by_reversed.insert(reversed(word), name);
            }
        }
        numbers
    }

    fn shown_names_and_values(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.definitions.iter().map(|&Definition { name, ref value }| {
            (&name[..name.floor_char_boundary(MAX_NAME_BYTES)], &self.text[value.clone()])
        })
    }
}

/// The macro behind each word of a value that starts like a number. A compiler cuts such a word where
/// the number ends, which depends on its base and form, and quotes either piece.
#[derive(Default)]
struct Numbers<'a> {
    names: BTreeMap<String, &'a str>,
    names_by_reversed: BTreeMap<String, &'a str>,
}

impl<'a> Numbers<'a> {
    /// Of a word that starts or ends with `piece`.
    fn name_by_piece(&self, piece: &str) -> Option<&'a str> {
        if piece.is_empty() {
            return None;
        }
        let by_start = |names: &BTreeMap<String, &'a str>, start: String| {
            let (word, &name) = names.range(start.clone()..).next()?;
            word.starts_with(&start).then_some(name)
        };
        by_start(&self.names, piece.to_owned())
            .or_else(|| by_start(&self.names_by_reversed, reversed(piece)))
    }
}

impl<'a> Definition<'a> {
    /// `place` is what follows the flag. `None` for a macro without a value.
    fn within(text: &'a str, place: Range<usize>) -> Option<Self> {
        let is_padding = |c: char| c.is_whitespace() || is_quote(c) || "=,\\".contains(c);
        let definition = text[place.clone()].trim_start_matches(is_padding);
        let name = definition.split(|c| is_separator(c) && c != '_').next()?;
        let rest = &definition[name.len()..];
        let after_parameters = rest.strip_prefix('(').and_then(|rest| rest.split_once(")="));
        let value = after_parameters.map_or(rest, |(_, value)| value);
        let value = value.trim_start().trim_start_matches('=').trim_start();
        let start = place.end - value.len();
        let mut value = value.trim_end();
        // A quote that opened before the name closes after the value.
        if value.matches(is_quote).count() % 2 == 1 {
            value = value.strip_suffix(is_quote).unwrap_or(value);
        }
        (!value.is_empty()).then_some(Self { name, value: start..start + value.len() })
    }
}

/// Short decimal numbers stay, since they decide conditions.
fn without_literals(value: &str) -> String {
    let mut kept = String::new();
    let mut is_in_string = false;
    for piece in value.split_inclusive(is_outside_number) {
        let word = piece.trim_end_matches(is_outside_number);
        let separator = &piece[word.len()..];
        let is_short_decimal = word.len() <= MAX_KEPT_DIGITS && word.parse::<u32>().is_ok();
        if !is_in_string {
            kept += if is_number(word) && !is_short_decimal { UNKNOWN_NUMBER } else { word };
        }
        if !is_in_string || separator == "\"" {
            kept += separator;
        }
        is_in_string ^= separator == "\"";
    }
    kept
}

fn is_number(token: &str) -> bool {
    token.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit())
}

fn is_outside_number(c: char) -> bool {
    is_separator(c) && c != '.' && c != '_'
}

fn reversed(word: &str) -> String {
    word.chars().rev().collect()
}

fn is_quote(c: char) -> bool {
    c == '"' || c == '\''
}

fn is_separator(c: char) -> bool {
    !c.is_alphanumeric()
}

/// Where `-D` or its long form ends in a word. It may be quoted, or be passed on as in `-Wp,-DX=1`.
fn end_of_define_flag(word: &str) -> Option<usize> {
    let ends = ["-D", "--define-macro"].into_iter().filter_map(|flag| {
        let mut starts = word.match_indices(flag).map(|(start, _)| start);
        let start = starts.find(|&start| !word[..start].ends_with(char::is_alphanumeric))?;
        Some(start + flag.len())
    });
    ends.min()
}

/// Where the next option begins, outside quotes and brackets. `text` starts with the flag's word.
fn end_of_definition(text: &str, flag_bytes: usize) -> usize {
    let mut open_quote = None;
    let mut depth = 0_usize;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match (c, open_quote) {
            ('\\', _) => _ = chars.next(),
            (_, Some(quote)) if c == quote => open_quote = None,
            (_, Some(_)) => {}
            ('"' | '\'', None) => open_quote = Some(c),
            ('(' | '{' | '[', None) => depth += 1,
            (')' | '}' | ']', None) => depth = depth.saturating_sub(1),
            _ if c.is_whitespace() && depth == 0 && at >= flag_bytes => {
                let next = &text[at + c.len_utf8()..];
                let option = next.strip_prefix(is_quote).unwrap_or(next).strip_prefix('-');
                if option
                    .is_some_and(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '-'))
                {
                    return at;
                }
            }
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn values_are_found_in_every_spelling() {
        for (given, expected) in [
            ("-cl-mad-enable -DA=1  -DB -g", "-cl-mad-enable -DA=<A:1>  -DB -g"),
            ("-D A=1\t-D\nB=x=y ", "-D A=<A:1>\t-D\nB=<B:x=y> "),
            (r#"-DA="x -y" -w"#, r#"-DA=<A:"x -y"> -w"#),
            (r#""-DA=x -y" '-DB=z' "-DC""#, r#""-DA=<A:x -y>" '-DB=<B:z>' "-DC""#),
            (r#"-D 'A=x -y' -DB=\"z\" -w"#, r#"-D 'A=<A:x -y>' -DB=<B:\"z\"> -w"#),
            (r"-DA=x\ -y -w", r"-DA=<A:x\ -y> -w"),
            ("-DA=(x -y) -DB=1 + -2 -w", "-DA=<A:(x -y)> -DB=<B:1 + -2> -w"),
            ("-D A = 1 -D B 2", "-D A = <A:1> -D B <B:2>"),
            ("-DF(a,b)=a*b -DE= -w", "-DF(a,b)=<F:a*b> -DE= -w"),
            ("-Wp,-DA=1 --define-macro=B=2", "-Wp,-DA=<A:1> --define-macro=B=<B:2>"),
            (
                "-I /o'brien/My-Data -DA=1 -cl-std=CL2.0",
                "-I /o'brien/My-Data -DA=<A:1> -cl-std=CL2.0",
            ),
            (r#"-DA="open -DB=2"#, r#"-DA=<A:"open -DB=2>"#),
        ] {
            let options = BuildOptions::new(given);
            assert_eq!(options.concealed(|name, value| format!("<{name}:{value}>")), expected);
        }
    }

    #[test]
    fn the_reader_of_a_source_gets_its_structure_and_no_constant() {
        let options = BuildOptions::new(
            r#"-DT=U -DU=float4 -DN=64 -DKEY={0x5EC4E7,123456,.5f} -DS="a b" -DPW=x -DQ='y' -w"#,
        );
        assert_eq!(
            options.without_constants("T N KEY S"),
            r#"-DT=U -DU=float4 -DN=64 -DKEY={00,00,00} -DS="" -DPW=00 -DQ="" -w"#
        );
    }

    #[test]
    fn a_log_keeps_its_message_and_loses_the_values() {
        let options = BuildOptions::new("-DPW=swordfish -DSALT=0x5EC4E7 -DN=1 -DT=12zebra");
        let log = "a.cl:1:9 <Spelling=<command line>:1:12>: undeclared identifier 'swordfish'\n\
                   <command line>:3:11: note: expanded from here\n\
                   ...rdfish\n\
                   a.cl:2:1: changes value from 6210791; invalid suffix 'zebra'";
        let expected = "a.cl:1:9 <Spelling=<command line>:1:12>: undeclared identifier '<PW>'\n\
                        <command line>:3:11: note: expanded from here\n\
                        #define ...\n\
                        a.cl:2:1: changes value from <SALT>; invalid suffix '<T>'";
        assert_eq!(options.concealed_log(log), expected);
    }

    #[test]
    fn a_log_loses_either_piece_of_what_starts_like_a_number() {
        for number in
            ["0xfeed", "0b101", "017", "1.5", "1.", ".5", "1e5", "1.e5", "2e-3", "0x1.fp3"]
        {
            let text = format!("-DPW={number}hunter2");
            let log =
                BuildOptions::new(&text).concealed_log("1:1: invalid suffix 'hunter2' on 'x'");
            assert_eq!(log, "1:1: invalid suffix '<PW>' on 'x'", "{number}");
        }
        let options = BuildOptions::new("-DPW=0xfeedzz -DT=float4");
        let log = options.concealed_log(r#"0xfeed has "zz", and is no 'float'"#);
        assert_eq!(log, r#"<PW> has "<PW>", and is no 'float'"#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_text_before_a_definition_lets_its_value_out(before in r#"(-D|[-D ="'\\(),é\u{2003}a])*"#) {
            let text = format!("{before} -DA=swordfish");
            let concealed = BuildOptions::new(&text).concealed(|_, _| "#".into());
            prop_assert!(!concealed.contains("swordfish"), "{concealed}");
        }
    }
}
