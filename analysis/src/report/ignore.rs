//! Findings that a team has accepted: `RULE` or `RULE:PATTERN`, from flags and files.

use wildmatch::WildMatch;

use super::{Report, rule_names};
use crate::base::units;
use crate::findings::finding::{Finding, Severity};
use crate::trace::catalog::Catalog;

/// A suggested pattern fits a line.
const MAX_PATTERN_BYTES: usize = 44;

/// One rule, or its findings about something.
#[derive(Clone, Debug)]
pub struct Ignore {
    rule: &'static str,
    pattern: Option<WildMatch>,
    /// As it was written, made printable.
    text: String,
}

impl std::str::FromStr for Ignore {
    type Err = String;

    /// The error is a printable clause.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = unquoted(text);
        let (rule, pattern) = text.split_once(':').unwrap_or((text, ""));
        let spelled = rule.trim().to_lowercase().replace(['_', ' '], "-");
        let Some(rule) = rule_names().find(|name| *name == spelled) else {
            let spelled = units::shortened(&spelled, 40);
            let likeness = |name: &&str| strsim::jaro_winkler(name, &spelled);
            let nearest = rule_names().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
            return Err(format!(
                "there is no rule called \"{}\"; the nearest is \"{}\". Write RULE or RULE:PATTERN",
                units::shortened(rule.trim(), 40),
                nearest.unwrap_or_default(),
            ));
        };
        let pattern = Some(unquoted(pattern)).filter(|pattern| !pattern.is_empty());
        let pattern = pattern.map(|pattern| WildMatch::new(&pattern.to_lowercase()));
        Ok(Self { rule, pattern, text: units::shortened(text, 200) })
    }
}

impl std::fmt::Display for Ignore {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('\'')).unwrap_or(text).trim()
}

impl Ignore {
    /// The entries of a file with their line numbers, or the first line that is none and why.
    pub fn parse_lines(text: &str) -> Result<Vec<(usize, Self)>, (usize, String)> {
        let lines = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let entries = (1..).zip(lines.split(['\n', '\r'])).filter_map(|(number, line)| {
            let opens_comment = |&(at, _): &(usize, &str)| {
                line[..at].chars().next_back().is_none_or(char::is_whitespace)
            };
            let line = line
                [..line.match_indices('#').find(opens_comment).map_or(line.len(), |(at, _)| at)]
                .trim();
            // People paste the flag that a finding prints.
            let line =
                line.strip_prefix("--ignore").map_or(line, |rest| rest.trim_start_matches('='));
            (!line.is_empty())
                .then(|| line.parse().map(|entry| (number, entry)).map_err(|why| (number, why)))
        });
        entries.collect()
    }

    /// Sets aside the finding and its symptoms where they match. Returns how many do.
    fn mark(&self, finding: &mut Finding, catalog: &Catalog) -> usize {
        let matches = self.rule == finding.rule
            && self.pattern.as_ref().is_none_or(|pattern| {
                let names = finding.subjects.names(catalog);
                names.iter().any(|name| pattern.matches(&name.to_lowercase()))
            });
        finding.ignored |= matches;
        let symptoms = finding.symptoms.iter_mut().map(|symptom| self.mark(symptom, catalog));
        usize::from(matches) + symptoms.sum::<usize>()
    }
}

impl Report {
    /// Marks the findings that the entries match, and gives the verdict anew without them. Returns how
    /// many each entry matched.
    pub fn set_aside<'a>(&mut self, entries: impl IntoIterator<Item = &'a Ignore>) -> Vec<usize> {
        let counts = Vec::from_iter(entries.into_iter().map(|entry| {
            self.findings.iter_mut().map(|finding| entry.mark(finding, &self.catalog)).sum()
        }));
        // A cause that is set aside no longer speaks for its symptoms, and is no graver than those that
        // are left.
        let mut freed = Vec::new();
        for cause in self.findings.iter_mut().filter(|finding| !finding.symptoms.is_empty()) {
            if cause.ignored {
                freed.append(&mut cause.symptoms);
            }
            if !cause.is_firm_fault() {
                cause.severity = cause.severity.max(Severity::Warning);
                cause.headline = None;
            }
        }
        self.findings.extend(freed);
        self.update_verdict();
        counts
    }

    /// The narrowest entry that sets a finding aside, and is likely to in the next run too.
    pub fn ignore_entry(&self, finding: &Finding) -> String {
        let catalog = &*self.catalog;
        // A name that was cut short, or holds what a shell or a file takes for its own, still matches so.
        let tame = |character: char| match character {
            '…' => '*',
            '#' | '\'' | '"' | '\\' => '?',
            other => other,
        };
        match finding.subjects.names(catalog).into_iter().find(|name| !name.trim().is_empty()) {
            Some(name) => {
                let mut bytes = 0;
                let fits = |character: &char| {
                    bytes += character.len_utf8();
                    bytes <= MAX_PATTERN_BYTES
                };
                let start = String::from_iter(name.chars().take_while(fits).map(tame));
                format!(
                    "{}:{start}{}",
                    finding.rule,
                    if name.len() > MAX_PATTERN_BYTES { "*" } else { "" }
                )
            }
            None => finding.rule.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_save_it() {
        let text = "\u{feff}# accepted\r\n\r\n  RACE : near_* # atomics\r\nApi_Error\r--ignore 'leak:a#b'\n";
        let entries = Ignore::parse_lines(text).unwrap();
        let read = Vec::from_iter(entries.iter().map(|(line, entry)| {
            (*line, entry.rule, entry.pattern.as_ref().map(WildMatch::pattern))
        }));
        assert_eq!(
            read,
            [
                (3, "race", Some("near_*".into())),
                (4, "api-error", None),
                (5, "leak", Some("a#b".into()))
            ]
        );
    }

    #[test]
    fn an_unknown_rule_is_refused_with_the_nearest() {
        let (line, why) = Ignore::parse_lines("race\nroundtrip:x").unwrap_err();
        assert!(line == 2 && why.contains("the nearest is \"round-trip\""), "{line}: {why}");
    }
}
