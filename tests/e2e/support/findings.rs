//! Picks findings out of the JSON of a summary.

use serde_json::Value;

pub fn all(summary: &Value) -> &[Value] {
    summary["findings"].as_array().unwrap()
}

/// Those whose `key` has this value, in the order of the summary.
pub fn with<'a>(summary: &'a Value, key: &str, value: &str) -> Vec<&'a Value> {
    all(summary).iter().filter(|finding| finding[key] == value).collect()
}
