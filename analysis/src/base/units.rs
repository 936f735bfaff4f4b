//! Numbers and names as people read them. The same in every locale.

use std::borrow::Cow;

/// Three significant digits.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value.abs() {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// `840 ns`, `1.50 ms`, `12.3 s`, `3 min 20 s`, `2 h 05 min`.
pub fn duration(ns: i64) -> String {
    let sign = if ns < 0 { "-" } else { "" };
    match (ns.unsigned_abs() + 500_000_000) / 1_000_000_000 {
        ..120 => scaled(ns as f64, 1000.0, &["ns", "µs", "ms", "s"]),
        seconds @ ..3600 => format!("{sign}{} min {:02} s", seconds / 60, seconds % 60),
        seconds => format!("{sign}{} h {:02} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// `512 B`, `64.0 MiB`.
pub fn bytes(count: u64) -> String {
    scaled(count as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"])
}

/// `24.8 GB/s`: decimal, as links are rated.
pub fn rate(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

/// `None` where no time passed.
pub fn bytes_per_second(bytes: u64, ns: i64) -> Option<f64> {
    (ns > 0).then(|| bytes as f64 * 1e9 / ns as f64)
}

/// `20,002`.
pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 launch`, `2 launches`.
pub fn counted(value: u64, noun: &str) -> String {
    let plural = if noun.ends_with("ch") || noun.ends_with('s') { "es" } else { "s" };
    let ending = if value == 1 { "" } else { plural };
    format!("{} {noun}{ending}", count(value))
}

/// `37%`. A little is not rounded to none, nor most to all.
pub fn percent(part: i64, whole: i64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        share if share > 0.0 && share < 1.0 => "<1%".into(),
        share if share > 99.0 && share < 100.0 => ">99%".into(),
        share => format!("{share:.0}%"),
    }
}

/// Parses `1.5s`, `20ms`, `300us`, `300µs` or `7ns` into nanoseconds, exactly. Units may be
/// spelled out, and in any letter case.
pub fn parse_time(text: &str) -> Result<i64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit_ns: i128 = match unit.to_lowercase().trim_end_matches('.') {
        "ns" | "nsec" | "nsecs" | "nanosecond" | "nanoseconds" => 1,
        "us" | "µs" | "μs" | "usec" | "usecs" | "µsec" | "microsecond" | "microseconds" => 1_000,
        "ms" | "msec" | "msecs" | "millis" | "millisecond" | "milliseconds" => 1_000_000,
        "s" | "sec" | "secs" | "second" | "seconds" => 1_000_000_000,
        "min" | "mins" | "minute" | "minutes" => 60_000_000_000,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3_600_000_000_000,
        "m" => return Err("m could be ms or min; write one of those, as in 5min".into()),
        "" if number == "0" => 1,
        _ => return Err("a time needs one of the units ns, us, ms, s, min or h, as in 1.5s".into()),
    };
    if number.contains(',') {
        return Err("a comma could mark decimals or thousands; write 1.5s or 1500ms".into());
    }
    let (whole, fraction) = number.trim_end().split_once('.').unwrap_or((number.trim_end(), ""));
    let digits = format!("{whole}{fraction}").parse::<u64>();
    let digits =
        digits.map_err(|_| "a time is a number from 0 up and a unit, as in 1.5s or 20ms")?;
    let divisor = 10i128.checked_pow(fraction.len() as u32).unwrap_or(i128::MAX);
    i64::try_from(i128::from(digits) * unit_ns / divisor)
        .map_err(|_| "that time is too large".into())
}

/// Text from a traced program, on one line and with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_control) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        if is_control(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// [`printable`], and cut to `max_chars` with an ellipsis.
pub fn shortened(text: &str, max_chars: usize) -> String {
    let end = text.char_indices().nth(max_chars + 1).map_or(text.len(), |(at, _)| at);
    let text = printable(&text[..end]);
    if text.chars().count() <= max_chars {
        return text.into_owned();
    }
    text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_to_the_next_unit() {
        assert_eq!(duration(999), "999 ns");
        assert_eq!(duration(999_600), "1.00 ms");
        assert_eq!(duration(-12_340_000), "-12.3 ms");
        assert_eq!(duration(200_000_000_000), "3 min 20 s");
        assert_eq!(bytes(64 << 20), "64.0 MiB");
        assert_eq!(counted(20_002, "launch"), "20,002 launches");
        assert_eq!(percent(1, 1000), "<1%");
    }

    #[test]
    fn times_parse_exactly_and_need_a_unit() {
        assert_eq!(parse_time("3600.000000001s"), Ok(3_600_000_000_001));
        assert_eq!(parse_time("300µs"), parse_time("0.3 ms"));
        for spelling in ["500MS", "0.5 sec", " .5 Seconds ", "500\u{a0}ms", "+500000 µS"] {
            assert_eq!(parse_time(spelling), Ok(500_000_000), "{spelling}");
        }
        for bad in ["15", "5m", "-1s", "s", "1,5s", "1e3s", "99999999999h"] {
            assert!(parse_time(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(printable("a\x1b[2J\n"), "a\\u{1b}[2J\\n");
        assert_eq!(shortened("abcdef", 4), "abc…");
    }
}
