//! Finds the kernels in a program's source, and reads their parameters.

use std::fmt::Write;

use clscope_format::{AccessMode, Parameter, ParameterUse, Role, SideEffects};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::body::{ESCAPES, Follower, either};
use super::functions::Functions;
use super::group::dependence_on_groups;
use super::preprocess::{DOUBT, preprocess};
use super::side_effects::side_effects;
use super::token::{Token, is_word, split_arguments};

const QUALIFIERS: [&str; 12] = [
    "global",
    "constant",
    "local",
    "private",
    "const",
    "restrict",
    "restrict__",
    "volatile",
    "read_only",
    "write_only",
    "read_write",
    "pipe",
];
const BUILT_IN_TYPES: [&str; 16] = [
    "char",
    "uchar",
    "short",
    "ushort",
    "int",
    "uint",
    "long",
    "ulong",
    "half",
    "float",
    "double",
    "void",
    "unsigned",
    "signed",
    "sampler_t",
    "atomic_int",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declaration {
    pub parameter: Parameter,
    pub role: Role,
}

/// The kernels of one program.
#[derive(Serialize, Deserialize)]
pub struct Source {
    /// `None` marks one whose declarations are in doubt or disagree.
    declarations: FxHashMap<String, Option<Vec<Declaration>>>,
    uses: FxHashMap<String, Vec<ParameterUse>>,
    depends_on_group: FxHashMap<String, bool>,
    pub side_effects: SideEffects,
}

/// For each type that the source defines, whether it is known to hide no `const` and no pointer.
type Typedefs<'t> = FxHashMap<Token<'t>, bool>;

impl Source {
    pub fn read(text: &[u8], options: &[u8]) -> Self {
        let options = String::from_utf8_lossy(options);
        let mut whole = defines(&options);
        whole += &String::from_utf8_lossy(text).replace("\\\r\n", "").replace("\\\n", "");
        let tokens = preprocess(&whole);
        let (mut kernels, mut typedefs) = (FxHashMap::default(), Typedefs::default());
        for (at, &token) in tokens.iter().enumerate() {
            let rest = &tokens[at + 1..];
            if token == "typedef"
                && let Some((name, is_plain)) = typedef(rest, &typedefs)
            {
                *typedefs.entry(name).or_insert(true) &= is_plain;
            } else if matches!(token, "kernel" | "__kernel")
                && let Some((name, parameters)) = signature(rest)
            {
                let is_in_doubt = parameters.iter().any(|tokens| tokens.contains(&DOUBT));
                let declared = parameters.iter().map(|tokens| declaration(tokens, &typedefs));
                let declared = declared.collect::<Option<Vec<_>>>().filter(|_| !is_in_doubt);
                let known = kernels.entry(name.to_owned()).or_insert_with(|| declared.clone());
                known.take_if(|known| Some(&*known) != declared.as_ref());
            }
        }
        // A macro from a header can use a parameter without naming it.
        let unseen = if whole.lines().any(is_include) { ESCAPES } else { Default::default() };
        let functions = Functions::find(&tokens);
        let mut follower = Follower::new(&functions);
        let uses = kernels.iter().filter_map(|(name, declared)| {
            let parameters = declared.as_ref()?.iter().enumerate();
            let uses = parameters.map(|(position, declaration)| match declaration.role {
                Role::Value => ParameterUse::default(),
                _ => either(follower.parameter(name, position), unseen),
            });
            Some((name.clone(), uses.collect()))
        });
        let depends_on_group = dependence_on_groups(&tokens, &options)
            .into_iter()
            .filter(|(function, _)| kernels.contains_key(*function))
            .map(|(kernel, depends)| (kernel.to_owned(), depends))
            .collect();
        let side_effects = side_effects(&tokens);
        Self { uses: uses.collect(), depends_on_group, side_effects, declarations: kernels }
    }

    pub fn uses(&self, kernel: &str) -> Option<&[ParameterUse]> {
        self.uses.get(kernel).map(Vec::as_slice)
    }

    /// `None` where the source leaves it in doubt.
    pub fn depends_on_group(&self, kernel: &str) -> Option<bool> {
        self.depends_on_group.get(kernel).copied()
    }

    pub fn parameters(&self, kernel: &str) -> Option<&[Declaration]> {
        self.declarations.get(kernel)?.as_deref()
    }
}

fn is_include(line: &str) -> bool {
    line.trim_start().strip_prefix('#').is_some_and(|rest| rest.trim_start().starts_with("include"))
}

/// The `-D` options, as source.
fn defines(options: &str) -> String {
    let mut source = String::new();
    let mut words = options.split_whitespace();
    while let Some(word) = words.next() {
        let define = if word == "-D" { words.next() } else { word.strip_prefix("-D") };
        if let Some(define) = define {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            let _ = writeln!(source, "#define {name} {value}");
        } else if word.starts_with("-include") {
            source += "#include\n";
        }
    }
    source
}

fn is_plain_type(word: Token, typedefs: &Typedefs) -> bool {
    let scalar = word.trim_end_matches(|last: char| last.is_ascii_digit());
    BUILT_IN_TYPES.contains(&scalar) || typedefs.get(word) == Some(&true)
}

/// The name that the tokens after `typedef` define, and whether its type is plain.
fn typedef<'t>(tokens: &[Token<'t>], typedefs: &Typedefs) -> Option<(Token<'t>, bool)> {
    let mut depth = 0;
    let outside_braces = tokens.iter().copied().filter(|&token| {
        depth += i32::from(token == "{") - i32::from(token == "}");
        depth == 0 && token != "}"
    });
    let words: Vec<_> = outside_braces.take_while(|&token| token != ";").collect();
    let (name, base) = words.split_last()?;
    let is_record =
        matches!(base, ["struct" | "union" | "enum"] | ["struct" | "union" | "enum", _]);
    let is_plain = is_record || base.iter().all(|word| is_plain_type(word, typedefs));
    Some((name, is_plain && !base.contains(&"const")))
}

/// The name and the parameters in the tokens after `kernel`.
fn signature<'a, 't>(mut tokens: &'a [Token<'t>]) -> Option<(Token<'t>, Vec<&'a [Token<'t>]>)> {
    loop {
        tokens = match tokens {
            ["__attribute__" | DOUBT, "(", rest @ ..] => &rest[split_arguments(rest)?.1..],
            [name, "(", rest @ ..] => return Some((name, split_arguments(rest)?.0)),
            [word, rest @ ..] if is_word(word) || *word == DOUBT => rest,
            _ => return None,
        };
    }
}

fn declaration(tokens: &[Token], typedefs: &Typedefs) -> Option<Declaration> {
    let array = tokens.iter().position(|&token| token == "[");
    let (name, before) = tokens[..array.unwrap_or(tokens.len())].split_last()?;
    let star = before.iter().position(|&token| token == "*");
    let is_pointer = star.or(array).is_some();
    // What follows the star qualifies the pointer, and not the memory.
    let pointee = &before[..star.unwrap_or(before.len())];
    let bare =
        |token: &Token| QUALIFIERS.into_iter().find(|&q| q == token.trim_start_matches("__"));
    let has = |qualifier| pointee.iter().any(|token| bare(token) == Some(qualifier));
    let type_words: Vec<_> =
        pointee.iter().copied().filter(|token| bare(token).is_none()).collect();
    if !is_word(name) || type_words.is_empty() {
        return None;
    }
    let is_plain = matches!(type_words[..], ["struct" | "union" | "enum", _])
        || type_words.iter().all(|word| is_plain_type(word, typedefs));
    let is_image =
        matches!(type_words[..], [word] if word.starts_with("image") && word.ends_with("_t"));
    let role = match () {
        () if has("write_only") => Role::Memory(AccessMode::Write),
        () if has("read_write") || has("pipe") => Role::Memory(AccessMode::ReadWrite),
        () if has("read_only") || is_image => Role::Memory(AccessMode::Read),
        () if has("local") => Role::Value,
        () if is_pointer && (has("const") || has("constant")) => Role::Memory(AccessMode::Read),
        () if !is_plain => Role::Unknown,
        () if is_pointer => Role::Memory(AccessMode::ReadWrite),
        () => Role::Value,
    };
    let type_name =
        type_words.join(" ").replace("unsigned ", "u") + if is_pointer { "*" } else { "" };
    Some(Declaration { parameter: Parameter { name: (*name).to_owned(), type_name }, role })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter a parameter of the kernel `k`: read, write, both, value or unknown.
    fn roles(source: &str, options: &str) -> Option<String> {
        let letter = |declaration: &Declaration| match declaration.role {
            Role::Memory(AccessMode::Read) => 'r',
            Role::Memory(AccessMode::Write) => 'w',
            Role::Memory(_) => 'b',
            Role::Value => 'v',
            Role::Unknown => '?',
        };
        let source = Source::read(source.as_bytes(), options.as_bytes());
        Some(source.parameters("k")?.iter().map(letter).collect())
    }

    #[test]
    fn qualifiers_decide_the_role() {
        let source = "__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(
            __global const float *a, global float const* b, global float *const c, // const
            constant int d[4], local int *e, const unsigned int n, /* write_only */ image2d_t f,
            __write_only image3d_t g) {}";
        assert_eq!(roles(source, "").unwrap(), "rrbrvvrw");
        let source = Source::read(source.as_bytes(), b"");
        let Parameter { name, type_name } = &source.parameters("k").unwrap()[5].parameter;
        assert_eq!((name.as_str(), type_name.as_str()), ("n", "uint"));
    }

    #[test]
    fn macros_and_options_are_followed() {
        let source = "#define IN(type, name) global const type *name\n#define OUT \\\n global T *\n
            kernel void k(IN(T, a),\n#if defined(MASK) && N > 2\n IN(int, mask),
            #endif\n OUT b) {}";
        assert_eq!(roles(source, "-DT=float").unwrap(), "rb");
        assert_eq!(roles(source, "-D T=float -DMASK -D N=3").unwrap(), "rrb");
    }

    #[test]
    fn a_typedef_may_hide_const() {
        let source =
            "typedef const float fixed; typedef struct { int *p; } pair; typedef float4 real;
            kernel void k(global fixed *a, global pair *b, global real *c, global other *d) {}";
        assert_eq!(roles(source, "").unwrap(), "?bb?");
    }

    #[test]
    fn doubt_is_never_resolved_by_a_guess() {
        let qualifier = "#ifdef cl_khr_fp64\n#define Q const\n#else\n#define Q\n#endif\n";
        assert_eq!(roles(&format!("{qualifier} kernel void k(global Q int *a) {{}}"), ""), None);
        let twins = "#include \"a.h\"\n#ifdef A\nkernel void k(global const int *a) {}\n#else
            kernel void k(global int *a) {}\n#endif";
        assert_eq!(roles(twins, ""), None);
        assert_eq!(roles(twins, "-DA").unwrap(), "r");
    }

    #[test]
    fn broken_and_explosive_sources_end() {
        let doubling: String =
            (0..30).map(|n| format!("#define M{n} M{0} M{0}\n", n + 1)).collect();
        for source in
            ["kernel void k(", "/*", "'\\", "#if (\n#else\n#endif\n#endif", &(doubling + "M0")]
        {
            assert_eq!(roles(source, "-D"), None);
        }
    }
}
