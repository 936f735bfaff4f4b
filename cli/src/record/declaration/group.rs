//! Tells whether a kernel's result can depend on the size of its work-groups.
//!
//! It can if the kernel, or a function that it reaches, names anything to do with groups. It cannot
//! if the whole source is known, and the kernel calls only built-in functions that concern one
//! work-item. Everything else is unknown.

use rustc_hash::{FxHashMap, FxHashSet};

use super::preprocess::DOUBT;
use super::token::{Token, is_word};

/// The keywords, attributes and built-in functions that may stand before a parenthesis, and concern
/// one work-item. Atomics and `printf` are left out, since the order of the work-items shows in them.
const PER_ITEM_CALLS: &str = "
    if else for while do switch case return sizeof vec_step
    __attribute__ aligned vec_type_hint opencl_unroll_hint
    get_work_dim get_global_id get_global_size get_global_offset get_global_linear_id
    acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign cos cosh
    cospi erf erfc exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot ilogb
    ldexp lgamma lgamma_r log log2 log10 log1p logb mad maxmag minmag modf nan nextafter pow pown
    powr remainder remquo rint rootn round rsqrt sin sincos sinh sinpi sqrt tan tanh tanpi tgamma trunc
    abs abs_diff add_sat hadd rhadd clamp clz ctz mad_hi mad_sat max min mul_hi rotate sub_sat
    upsample popcount mad24 mul24 degrees mix radians step smoothstep sign
    cross dot distance length normalize fast_distance fast_length fast_normalize
    isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isfinite isinf isnan
    isnormal isordered isunordered signbit any all bitselect select shuffle shuffle2 prefetch";
const PER_ITEM_PREFIXES: [&str; 9] = [
    "convert_",
    "as_",
    "vload",
    "vstore",
    "native_",
    "half_",
    "read_image",
    "write_image",
    "get_image_",
];

/// In rising order: a function has the highest of all that it reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    #[default]
    Independent,
    Unknown,
    Dependent,
}

/// Stands for the declarations outside functions, such as types and prototypes.
const FILE_SCOPE: Token = "";

/// Whether each function of a preprocessed source depends on its work-group. Those of which that is
/// unknown are left out.
pub fn dependence_on_groups<'t>(tokens: &[Token<'t>], options: &str) -> FxHashMap<Token<'t>, bool> {
    let named = |declaration| (defined_function(declaration).unwrap_or(FILE_SCOPE), declaration);
    let declarations: Vec<_> = declarations(tokens).map(named).collect();
    let mut levels: FxHashMap<Token, Dependence> =
        declarations.iter().map(|&(name, _)| (name, Dependence::Independent)).collect();
    let per_item_calls: FxHashSet<Token> = PER_ITEM_CALLS.split_ascii_whitespace().collect();
    let is_per_item = |name: Token| {
        per_item_calls.contains(name) || PER_ITEM_PREFIXES.iter().any(|p| name.starts_with(p))
    };

    let mut callers: FxHashMap<Token, Vec<Token>> = FxHashMap::default();
    let mut raised = Vec::new();
    for (function, declaration) in declarations {
        let mut level = Dependence::Independent;
        for (at, &word) in declaration.iter().enumerate().filter(|(_, token)| is_word(token)) {
            let is_call = declaration.get(at + 1) == Some(&"(");
            if concerns_groups(word) {
                level = Dependence::Dependent;
            } else if levels.contains_key(word) {
                callers.entry(word).or_default().push(function);
            } else if (is_call || is_compilers_name(word)) && !is_per_item(word) {
                level = level.max(Dependence::Unknown);
            }
        }
        raised.push((function, level));
    }
    while let Some((function, level)) = raised.pop() {
        if levels[function] < level {
            levels.insert(function, level);
            let callers = callers.get(function).into_iter().flatten();
            raised.extend(callers.map(|&caller| (caller, level)));
        }
    }

    // A type may hide `local`, and a prototype may carry a required size.
    let file_scope = levels.remove(FILE_SCOPE).unwrap_or_default();
    let is_fully_known = file_scope == Dependence::Independent
        && !tokens.iter().any(|&token| token == DOUBT || token == "##")
        && are_understood(options);
    let known = levels.into_iter().filter_map(|(function, level)| match level {
        Dependence::Dependent => Some((function, true)),
        Dependence::Independent if is_fully_known => Some((function, false)),
        _ => None,
    });
    known.collect()
}

/// Cuts a source after each `;` and `}` that lies outside all braces.
fn declarations<'a, 't>(tokens: &'a [Token<'t>]) -> impl Iterator<Item = &'a [Token<'t>]> {
    let mut depth = 0;
    tokens.split_inclusive(move |&token| {
        depth += i32::from(token == "{") - i32::from(token == "}");
        depth == 0 && matches!(token, ";" | "}")
    })
}

/// The name of the function that a declaration defines, if it defines one.
fn defined_function<'t>(declaration: &[Token<'t>]) -> Option<Token<'t>> {
    let head = &declaration[..declaration.iter().position(|&token| token == "{")?];
    if head.last() != Some(&")") {
        return None;
    }
    let mut depth = 0;
    let call = head.windows(2).find(|pair| {
        depth += i32::from(pair[0] == "(") - i32::from(pair[0] == ")");
        depth == 0 && pair[1] == "(" && is_word(pair[0]) && !pair[0].starts_with("__attribute")
    });
    Some(call?[0])
}

fn concerns_groups(word: Token) -> bool {
    match word.trim_matches('_') {
        "local" | "to_local" | "asm" => true,
        "barrier" | "mem_fence" | "read_mem_fence" | "write_mem_fence" => true,
        "atomic_work_item_fence" | "wait_group_events" => true,
        "get_local_id" | "get_local_linear_id" | "get_local_size" => true,
        "get_enqueued_local_size" | "get_group_id" | "get_num_groups" => true,
        _ => word.contains("work_group") || word.contains("sub_group"),
    }
}

/// Whether a word is reserved to the compiler, which may give it any meaning.
fn is_compilers_name(word: Token) -> bool {
    const KEYWORDS: [&str; 10] = [
        "kernel",
        "global",
        "constant",
        "private",
        "read_only",
        "write_only",
        "read_write",
        "restrict",
        "inline",
        "const",
    ];
    word.starts_with("__") && !KEYWORDS.contains(&word.trim_matches('_'))
}

/// Whether the build options define no macro that the preprocessor misses, as a quoted `-D` does.
fn are_understood(options: &str) -> bool {
    const PREFIXES: [&str; 7] = ["-D", "-I", "-cl-", "-W", "-w", "-g", "-O"];
    let mut words = options.split_whitespace();
    while let Some(word) = words.next() {
        if !PREFIXES.iter().any(|prefix| word.starts_with(prefix)) || word.starts_with("-Wp,") {
            return false;
        }
        if matches!(word, "-D" | "-I") {
            words.next();
        }
    }
    !options.contains(['"', '\'', '\\'])
}

#[cfg(test)]
mod tests {
    use crate::record::declaration::Source;

    fn depends(source: &str, options: &str) -> Option<bool> {
        Source::read(source.as_bytes(), options.as_bytes()).depends_on_group("k")
    }

    fn kernel(body: &str) -> String {
        format!("__kernel void k(__global float *a) {{\n{body}\n}}\n")
    }

    #[test]
    fn a_kernel_of_single_items_is_independent_beside_one_that_is_not() {
        let source = "#define AT get_global_id(0)
            typedef struct __attribute__((aligned(8))) { float x; } cell;
            constant float weights[] = {1, 2};
            float later(float x);
            kernel void sum(local float *part) { barrier(CLK_LOCAL_MEM_FENCE); }
            kernel void k(global cell *restrict a, int local_count) {
                if (AT < local_count) a[AT].x = later(convert_float(N)) * ((float2)(1, 2)).x; }
            float later(float x) { return (x > 0 ? native_sqrt(x) : fmax(x, weights[0])); }";
        assert_eq!(depends(source, "-D N=2 -cl-mad-enable -I dir"), Some(false));
    }

    #[test]
    fn whatever_concerns_groups_makes_a_kernel_dependent() {
        for body in [
            "a[get_local_id(0)] = 1;",
            "a[0] = get_local_size(0);",
            "a[0] = get_enqueued_local_size(0);",
            "a[get_group_id(0)] = 1;",
            "a[0] = get_num_groups(0);",
            "__local float part[4];",
            "barrier(CLK_GLOBAL_MEM_FENCE);",
            "write_mem_fence(CLK_GLOBAL_MEM_FENCE);",
            "a[0] = work_group_reduce_add(a[1]);",
            "a[0] = intel_sub_group_shuffle(a[1], 0);",
            "async_work_group_copy(p, a, 4, 0);",
            "__asm__ volatile(\"mov.u32 %0, %%tid.x;\" : \"=r\"(i));",
            "#ifdef cl_khr_fp64\nbarrier(CLK_GLOBAL_MEM_FENCE);\n#endif",
        ] {
            assert_eq!(depends(&kernel(body), ""), Some(true), "{body}");
        }
        for source in [
            "kernel void k(local float *a) {}",
            "__attribute__((reqd_work_group_size(64, 1, 1))) kernel void k(global int *a) {}",
            "kernel void k(global int *a) __attribute__((reqd_work_group_size(64, 1, 1))) {}",
        ] {
            assert_eq!(depends(source, ""), Some(true), "{source}");
        }
    }

    #[test]
    fn dependence_is_followed_through_macros_options_calls_and_overloads() {
        let calls =
            "int lane(void) { return LANE; } int outer(int n) { return outer(n) + lane(); }";
        let source = format!("{calls} {}", kernel("a[outer(1)] = 1;"));
        assert_eq!(depends(&source, "-DLANE=get_local_id(0)"), Some(true));
        assert_eq!(depends(&source, "-DLANE=0"), Some(false));
        let overload = "float dot(int n) __attribute__((overloadable)) { return get_group_id(n); }";
        assert_eq!(depends(&format!("{overload} {}", kernel("*a = dot(0);")), ""), Some(true));
        let optional = kernel("#ifdef TILED\nbarrier(CLK_LOCAL_MEM_FENCE);\n#endif");
        assert_eq!(depends(&optional, "-DTILED"), Some(true));
        assert_eq!(depends(&optional, ""), Some(false));
    }

    #[test]
    fn a_source_that_is_not_fully_known_is_never_independent() {
        for (before, body, options) in [
            ("#include \"index.h\"\n", "a[INDEX] = 1;", ""),
            ("", "a[INDEX] = 1;", "-include index.h"),
            ("", "a[INDEX] = 1;", "-imacros index.h"),
            ("", "a[INDEX] = 1;", "-D \"INDEX=get_local_id(0)\""),
            ("#if __OPENCL_VERSION__ > 120\n#define INDEX 0\n#endif\n", "a[INDEX] = 1;", ""),
            ("#define ID(kind) get_##kind##_id(0)\n", "a[ID(group)] = 1;", ""),
            ("int linked(void);", "a[linked()] = 1;", ""),
            ("int lane(void) { return vendor_lane(); }", "a[lane()] = 1;", ""),
            ("", "a[__spirv_BuiltInLocalInvocationId.x] = 1;", ""),
            ("", "a[atomic_inc(counter)] = 1;", ""),
            ("typedef local float shared;", "shared part[4];", ""),
            ("kernel __attribute__((reqd_work_group_size(8, 1, 1))) void k(float *a);", "", ""),
        ] {
            let source = format!("{before}{}", kernel(body));
            assert_eq!(depends(&source, options), None, "{source} {options}");
        }
        assert_eq!(depends("kernel void other(void) {}", ""), None);
    }
}
