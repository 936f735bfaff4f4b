//! Short names for C++ and SYCL kernels and functions.
//!
//! A mangled name is demangled, and loses its namespaces and parameters. Where two names would then
//! look the same, or would after being cut to length, each keeps the part in which they differ.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use cpp_demangle::{DemangleOptions, Symbol};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Catalog;
use crate::base::units;

/// What fits a table's first column.
const LABEL_CHARS: usize = 44;
/// Of a name that is neither mangled nor like another.
const PLAIN_CHARS: usize = 80;
/// What a label keeps of its start, where it leaves out a middle that others share.
const HEAD_CHARS: usize = 18;
/// Back references let a short mangled name stand for a text of any length.
const MAX_DEMANGLED_BYTES: usize = 16 << 10;

/// The labels that are more than a name cut to length.
pub(super) type KernelNames = FxHashMap<Arc<str>, String>;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// A C++ kernel's name as its source spells it. `None` for a name that is not mangled.
pub fn demangled(name: &str) -> Option<String> {
    if !name.starts_with("_Z") || name.len() > MAX_DEMANGLED_BYTES {
        return None;
    }
    let symbol = Symbol::new(name).ok()?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &DemangleOptions::new().no_return_type()).ok()?;
    // SYCL names a kernel by a type.
    Some(text.0.strip_prefix("typeinfo name for ").unwrap_or(&text.0).to_owned())
}

/// Leaves out each pair of these brackets, with what it holds.
fn without_bracketed(text: &str, pairs: &[(char, char)]) -> String {
    let mut depth = 0u32;
    let is_outside = |c: &char| {
        let was_outside = depth == 0;
        depth += u32::from(pairs.iter().any(|(open, _)| open == c));
        depth -= u32::from(depth > 0 && pairs.iter().any(|(_, close)| close == c));
        was_outside && depth == 0
    };
    text.chars().filter(is_outside).collect()
}

/// `solver::step` for `void solver::step<float>(int) const`.
pub(super) fn plain_function(name: &str) -> String {
    // Python calls its top level `<module>`, and Java a constructor `<init>`.
    if !name.contains('(') && !name.contains("::") {
        return name.to_owned();
    }
    let bare = without_bracketed(
        &name.replace("(anonymous namespace)::", ""),
        &[('<', '>'), ('(', ')'), ('[', ']')],
    );
    let words = bare.split(' ').filter(|word| !["", "const", "&", "&&"].contains(word));
    words.max_by_key(|word| word.contains("::")).unwrap_or(name).to_owned()
}

/// `scale<float>` for `app::scale<float>(float*)`. A lambda keeps the function that it is in.
fn without_scopes(name: &str) -> String {
    let name = without_bracketed(&name.replace("(anonymous namespace)::", ""), &[('(', ')')]);
    let mut short = String::new();
    for part in name.replace(" const::", "::").split("::") {
        if part.starts_with('{') {
            short += "::";
        } else {
            // The scope before it may have template arguments, and may be one itself.
            let mut depth = 0;
            let ends_scope = |c: char| {
                depth += i32::from(">}".contains(c)) - i32::from("<{".contains(c));
                depth < 0 || (depth == 0 && ", ".contains(c))
            };
            short.truncate(short.rfind(ends_scope).map_or(0, |at| at + 1));
        }
        short += part;
    }
    short
}

/// Labels for texts that would look the same: their start, and then from where they differ.
fn told_apart(texts: &[&str]) -> Vec<String> {
    let shared_chars =
        |other: &&str| texts[0].chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let shared = texts.iter().map(shared_chars).min().unwrap_or(0);
    let prefix = texts[0].chars().take(shared).collect_vec();
    let word_chars = prefix.iter().rev().take_while(|c| c.is_alphanumeric()).count();
    let from = shared - word_chars.min(HEAD_CHARS / 2);
    let label = |text: &&str| {
        if from <= HEAD_CHARS || text.chars().count() <= LABEL_CHARS {
            return units::shortened(text, LABEL_CHARS);
        }
        let head = text.chars().take(HEAD_CHARS);
        let tail = text.chars().skip(from).take(LABEL_CHARS);
        units::shortened(&String::from_iter(head.chain(['…']).chain(tail)), LABEL_CHARS)
    };
    let mut labels = texts.iter().map(label).collect_vec();
    // Those that still look the same differ further on.
    let alike = (0..texts.len()).into_group_map_by(|&at| labels[at].clone()).into_values();
    for group in alike.filter(|group| (2..texts.len()).contains(&group.len())) {
        let finer = told_apart(&group.iter().map(|&at| texts[at]).collect_vec());
        for (at, label) in group.into_iter().zip(finer) {
            labels[at] = label;
        }
    }
    labels
}

/// A kernel's name as recorded, demangled, and demangled without its scopes.
struct Spellings<'a> {
    name: &'a Arc<str>,
    full: Option<String>,
    short: String,
}

/// Different labels for kernels whose short names look the same.
fn distinct_labels(group: &[Spellings]) -> Vec<String> {
    let shorts = told_apart(&group.iter().map(|kernel| kernel.short.as_str()).collect_vec());
    if shorts.iter().all_unique() {
        return shorts;
    }
    let fulls = group.iter().map(|kernel| kernel.full.as_deref().unwrap_or(kernel.name));
    let fulls = told_apart(&fulls.collect_vec());
    if fulls.iter().all_unique() {
        return fulls;
    }
    let cut = shorts.iter().map(|label| units::shortened(label, LABEL_CHARS - 4));
    cut.zip(1..).map(|(label, number)| format!("{label} #{number}")).collect()
}

fn labels_of<'a>(names: impl Iterator<Item = &'a Arc<str>>) -> KernelNames {
    let spellings = BTreeSet::from_iter(names).into_iter().map(|name| {
        let full = demangled(name);
        let short = full.as_deref().map_or_else(|| name.to_string(), without_scopes);
        (units::shortened(&short, LABEL_CHARS), Spellings { name, full, short })
    });
    let mut labels = FxHashMap::default();
    for (label, group) in spellings.into_group_map() {
        let names = group.iter().map(|kernel| Arc::clone(kernel.name));
        if group.len() > 1 {
            labels.extend(names.zip(distinct_labels(&group)));
        } else if group[0].full.is_some() {
            labels.extend(names.zip([label]));
        }
    }
    labels
}

impl Catalog {
    pub(super) fn label_kernels(&mut self) {
        self.kernel_names = labels_of(self.kernels.distinct().map(|kernel| &kernel.name));
    }

    /// How a kernel of this name is shown. Printable and short.
    pub fn kernel_name_label(&self, name: &str) -> String {
        let label = self.kernel_names.get(name);
        label.cloned().unwrap_or_else(|| units::shortened(name, PLAIN_CHARS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels<const N: usize>(names: [&str; N]) -> [String; N] {
        let names = names.map(Arc::<str>::from);
        let known = labels_of(names.iter());
        names.map(|name| known.get(&name).cloned().unwrap_or(name.to_string()))
    }

    #[test]
    fn mangled_names_lose_their_scopes_and_parameters() {
        assert_eq!(
            labels(["_ZN3app5scaleIfEEvPT_", "plain", "_Zork"]),
            ["scale<float>", "plain", "_Zork"]
        );
        let named = "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_E9VectorAdd";
        let rounded = "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIN3app7StencilILi3EEEEE";
        let lambda = "_ZTSZ5solvePfiEUliE0_";
        assert_eq!(
            labels([named, rounded, lambda]),
            ["VectorAdd", "__pf_kernel_wrapper<Stencil<3> >", "solve::{lambda#2}"]
        );
    }

    #[test]
    fn what_tells_names_apart_stays() {
        assert_eq!(
            labels(["_ZN1a4stepEPf", "_ZN1b4stepEPf"]),
            ["a::step(float*)", "b::step(float*)"]
        );
        let long = "convolution_forward_with_bias_and_activation_and_pooling";
        let [half, single] = labels([&format!("{long}_half"), &format!("{long}_single")]);
        assert_eq!([half, single], ["convolution_forwar…half", "convolution_forwar…single"]);
        let middle = "_tiled_over_rows_and_columns_and_channels";
        let names =
            [format!("{long}_a{middle}_4"), format!("{long}_a{middle}_8"), format!("{long}_b")];
        let ends = labels(names.each_ref().map(String::as_str)).map(|label| label.chars().last());
        assert_eq!(ends, ['4', '8', 'b'].map(Some));
    }

    #[test]
    fn functions_keep_their_scopes() {
        assert_eq!(
            plain_function("unsigned int cl::detail::get<int, cl::A>(int) const"),
            "cl::detail::get"
        );
        assert_eq!(plain_function("void step<float>(std::vector<float>&)"), "step");
        assert_eq!(plain_function("<module>"), "<module>");
    }
}
