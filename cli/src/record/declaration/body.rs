//! Follows a pointer parameter through a kernel's body and the functions that it calls.
//!
//! This is no compiler. It takes each place where the pointer's name stands, widens that to the
//! expression around it, and tells from the neighbouring tokens whether the memory is loaded, stored
//! to, or handed on. A form that it does not know makes the pointer *escape*, so that nobody
//! concludes from a statement that was missed.

use std::ops::Range;

use clscope_format::ParameterUse;
use rustc_hash::FxHashMap;

use super::functions::{Function, Functions};
use super::token::{Token, is_word};

const NONE: ParameterUse =
    ParameterUse { loads: false, stores: false, has_atomics: false, escapes: false };
const LOADS: ParameterUse = ParameterUse { loads: true, ..NONE };
const STORES: ParameterUse = ParameterUse { stores: true, ..NONE };
const UPDATES: ParameterUse = ParameterUse { loads: true, ..STORES };
const ATOMIC: ParameterUse = ParameterUse { has_atomics: true, ..NONE };
pub const ESCAPES: ParameterUse = ParameterUse { escapes: true, ..NONE };

/// Past these, a pointer escapes.
const MAX_DEPTH: usize = 24;
const MAX_STEPS: usize = 1 << 23;

/// What may stand beside a pointer that is only tested.
const TESTS: [&str; 9] = ["==", "!=", "<", ">", "<=", ">=", "&&", "||", "!"];

pub fn either(one: ParameterUse, other: ParameterUse) -> ParameterUse {
    ParameterUse {
        loads: one.loads || other.loads,
        stores: one.stores || other.stores,
        has_atomics: one.has_atomics || other.has_atomics,
        escapes: one.escapes || other.escapes,
    }
}

pub struct Follower<'a, 't> {
    functions: &'a Functions<'a, 't>,
    /// By function and variable. One that is still being followed counts as escaping.
    known: FxHashMap<(Token<'t>, Token<'t>), ParameterUse>,
    depth: usize,
    steps: usize,
}

impl<'a, 't> Follower<'a, 't> {
    pub fn new(functions: &'a Functions<'a, 't>) -> Self {
        Self { functions, known: FxHashMap::default(), depth: 0, steps: 0 }
    }

    pub fn parameter(&mut self, function: Token, position: usize) -> ParameterUse {
        let function = self.functions.get(function);
        let named = function.and_then(|own| Some((own, (*own.parameters.get(position)?)?)));
        named.map_or(ESCAPES, |(function, name)| self.variable(function, name, 0))
    }

    /// With more than `assignments` of them, the variable may point to something else.
    fn variable(
        &mut self,
        function: &Function<'a, 't>,
        name: Token<'t>,
        assignments: usize,
    ) -> ParameterUse {
        if let Some(&known) = self.known.get(&(function.name, name)) {
            return known;
        }
        self.steps += function.body.len();
        if self.depth > MAX_DEPTH || self.steps > MAX_STEPS {
            return ESCAPES;
        }
        self.known.insert((function.name, name), ESCAPES);
        let is_mention = |&at: &usize| function.body[at] == name && !function.is_member(at);
        let mentions = Vec::from_iter(function.live_positions().into_iter().filter(is_mention));
        let is_assigned = |&at: &usize| {
            function.after(at + 1) == "=" && (function.before(at) != "*" || function.declares(at))
        };
        let is_shadowed = |&at: &usize| function.declares(at) && !is_assigned(&at);
        let mut used = ESCAPES;
        if mentions.iter().filter(|at| is_assigned(at)).count() <= assignments
            && mentions.iter().filter(|at| is_shadowed(at)).count() <= assignments
        {
            self.depth += 1;
            let uses = mentions.iter().filter(|at| !is_assigned(at) && !is_shadowed(at));
            used = uses.map(|&at| self.pointer(function, at..at + 1)).fold(NONE, either);
            self.depth -= 1;
        }
        self.known.insert((function.name, name), used);
        used
    }

    /// What becomes of the pointer that these tokens stand for.
    fn pointer(&mut self, function: &Function<'a, 't>, mut own: Range<usize>) -> ParameterUse {
        while self.steps < MAX_STEPS {
            self.steps += 1;
            let Range { start, end } = own;
            let element = match (function.before(start), function.pair_after(end)) {
                (_, ["[", _] | ["-", ">"]) => own,
                (_, ["+", "+"] | ["-", "-"]) => {
                    own.end += 2;
                    continue;
                }
                ("*", _) => start - 1..end,
                (_, ["+" | "-", "="]) => return NONE,
                _ => {
                    let cast = function.pointer_cast_before(start).map(|open| open..end);
                    let sum = cast.clone().unwrap_or_else(|| function.sum_around(own, &TESTS));
                    self.steps += sum.len();
                    match cast.or_else(|| function.parentheses_around(sum.clone())) {
                        Some(wider) => own = wider,
                        None => return self.handed_on(function, sum),
                    }
                    continue;
                }
            };
            let (element, may_be_array) = function.with_members(element);
            if !function.takes_address(element.start) {
                return access(function, element, may_be_array);
            }
            own = element.start - 1..element.end;
        }
        ESCAPES
    }

    /// For a whole expression whose value is the pointer.
    fn handed_on(&mut self, function: &Function<'a, 't>, own: Range<usize>) -> ParameterUse {
        let (before, after) = (function.before(own.start), function.after(own.end));
        if TESTS.contains(&before) || TESTS.contains(&after) || after == "?" {
            return NONE;
        }
        match (before, after) {
            ("=", ";" | ",") => {
                let at = own.start.saturating_sub(2);
                let is_variable = is_word(function.body[at])
                    && !function.is_member(at)
                    && (function.before(at) != "*" || function.declares(at));
                if is_variable { self.variable(function, function.body[at], 1) } else { ESCAPES }
            }
            (";" | "{" | "}", ";") => NONE,
            ("(" | ",", ")" | ",") => match function.call_around(own.start) {
                Some((callee, 0)) if is_standard_atomic(callee) => ATOMIC,
                Some((callee, position)) if self.functions.defines(callee) => {
                    self.parameter(callee, position)
                }
                Some((callee, position)) => built_in(callee, position),
                None => ESCAPES,
            },
            _ => ESCAPES,
        }
    }
}

/// What the statement does to the memory that these tokens stand for.
fn access(
    function: &Function,
    Range { start, end }: Range<usize>,
    may_be_array: bool,
) -> ParameterUse {
    let is_step = |pair: [Token; 2]| matches!(pair, ["+", "+"] | ["-", "-"]);
    let before = [function.before(start.saturating_sub(1)), function.before(start)];
    match function.pair_after(end) {
        ["=", _] => STORES,
        ["+" | "-" | "*" | "/" | "%" | "&" | "|" | "^", "="] | ["<", "<="] | [">", ">="] => UPDATES,
        // The tokens of `a[i] - -b` are those of a decrement, so only a whole statement is sure.
        after if is_step(after) && matches!(function.after(end + 2), ";" | ")" | "]") => UPDATES,
        _ if is_step(before) && matches!(function.before(start - 2), ";" | "{" | "}") => UPDATES,
        after if is_step(after) || is_step(before) || may_be_array => either(LOADS, ESCAPES),
        _ => LOADS,
    }
}

/// A source defines one of these only to stand in where the compiler lacks it, so it means the same.
fn is_standard_atomic(name: Token) -> bool {
    const OPERATIONS: [&str; 11] =
        ["add", "sub", "xchg", "inc", "dec", "cmpxchg", "min", "max", "and", "or", "xor"];
    let operation = name.strip_prefix("atom_").or(name.strip_prefix("atomic_"));
    operation.is_some_and(|operation| OPERATIONS.contains(&operation))
}

fn built_in(name: Token, position: usize) -> ParameterUse {
    let starts = |prefix| name.starts_with(prefix);
    match position {
        _ if matches!(name, "if" | "while" | "for" | "sizeof" | "prefetch") => NONE,
        0 if starts("atomic_init") => STORES,
        0 if starts("atomic_load") || starts("read_image") || starts("get_image") => LOADS,
        0 if starts("atomic_") || starts("atom_") => ATOMIC,
        0 if starts("write_image") || starts("async_work_group") => STORES,
        1 if starts("vload") || starts("async_work_group") => LOADS,
        2 if starts("vstore") => STORES,
        _ => ESCAPES,
    }
}

#[cfg(test)]
mod tests {
    use crate::record::declaration::Source;

    /// For each parameter of the kernel `k`: loads, stores, atomics, and `?` where it escapes.
    fn uses(source: &str) -> String {
        let uses = Source::read(source.as_bytes(), b"").uses("k").unwrap().to_vec();
        let letters = uses.iter().map(|own| {
            let flags = [own.loads, own.stores, own.has_atomics, own.escapes];
            String::from_iter("lsa?".chars().zip(flags).filter(|flag| flag.1).map(|flag| flag.0))
        });
        Vec::from_iter(letters).join(",")
    }

    #[test]
    fn statements_load_store_or_escape() {
        for (body, expected) in [
            ("b[i] = a[i] * 2;", "l,s"),
            ("b[i] = x * a[i] + f(y * a[0]);", "l,s"),
            ("global int *in = a + 1; b[i] = x * in[i];", "l,s"),
            ("for (global int *p = a; x; ) b[0] = p[0];", "l,s"),
            ("b[a[i]] += 1;", "l,ls"),
            ("if (a[i] == 1 && b) *b = x & a[0];", "l,s"),
            ("*(b + i) = *(a + 2 * i);", "l,s"),
            ("((global float4 *)b)[i].x = (float)a[i].y;", "l,s"),
            ("b[i] <<= 1; a[i]++;", "ls,ls"),
            ("++b[i]; x = y - -a[i];", "l?,ls"),
            ("a += 4; *b++ = *a++;", "l,s"),
            ("vstore4(vload4(i, a), 0, b + 4 * i);", "l,s"),
            ("global int *row = b + i, *in = &a[i]; row[0] = in[1];", "l,s"),
            ("global int *p = a; x = *p; p = b; *p = x;", "?,?"),
            ("int a[4]; a[0] = 1; s.b[0] = 1;", "?,"),
            ("unknown(a); (i ? a : b)[0] = 1;", "?,?"),
            ("unknown(a->cells); b->count = 1;", "l?,s"),
            ("size_t bits = (size_t)a; s.pointer = b;", "?,?"),
            ("if (i) b[0] = 1; else a[0] = 2;", "s,s"),
            ("if (0) a[0] *= 2; else b[0] = a[0];", "l,s"),
            ("if (2 > 1) { b[0] = a[0]; } else { a[0] = 1; } b[1]++;", "l,ls"),
            ("if (0 && i) { a[0] = 1; } b[0] = 1;", ",s"),
            ("if (0 && i ? 0 : 1) a[0] = 1; if (1) x = 1; b[0] = 1;", "s,s"),
        ] {
            let source = format!("kernel void k(global int *a, global int *b) {{ {body} }}");
            assert_eq!(uses(&source), expected, "{body}");
        }
    }

    #[test]
    fn atomics_are_followed_through_macros_and_functions() {
        let source = "#define ADD(to, value) atom_add(to, value)
            inline void deposit(int value, volatile global long *cell) { ADD(cell, value); }
            void overwrite(global long *cell) { *cell = 0; }
            kernel void k(global long *a, global long *b, global long *c) {
                ADD(&a[i + 1], 1); deposit(2, (global long *)(b + i)); ADD(c, 1); overwrite(c); }";
        assert_eq!(uses(source), "a,a,sa");
    }

    #[test]
    fn variadic_and_renamed_macros_are_followed() {
        for (macros, body, expected) in [
            ("#define PAIR(x...) ((int2)(x))", "b[0] = PAIR(1, a[0]);", "l,s"),
            ("#define CALL(f, ...) f(__VA_ARGS__)", "CALL(vstore2, a[0], 0, b);", "l,s"),
            ("#define CALL(f, ...) f(__VA_ARGS__)", "b[0] = CALL(get_work_dim);", ",s"),
            ("#define STORE(x) a[0] = x\n#define PUT STORE", "PUT(b[0]);", "s,l"),
            ("#define SAME(x) SAME", "SAME(a)(b);", ",?"),
        ] {
            let source =
                format!("{macros}\nkernel void k(global int *a, global int *b) {{ {body} }}");
            assert_eq!(uses(&source), expected, "{body}");
        }
    }

    #[test]
    fn a_stand_in_for_a_standard_atomic_is_atomic_and_a_lookalike_is_not() {
        let source = "#ifndef cl_khr_int64_base_atomics
            long atom_add(volatile global long *cell, long value) { return emulate(cell, value); }
            #endif
            void atomic_put(global long *cell) { *cell = 0; }
            kernel void k(global long *a, global long *b) { atom_add(&a[i], 1); atomic_put(b); }";
        assert_eq!(uses(source), "a,s");
    }

    #[test]
    fn what_the_preprocessor_leaves_in_doubt_escapes() {
        let kernel = |body| format!("kernel void k(global int *a) {{\n{body}\n}}");
        assert_eq!(uses(&kernel("#ifdef cl_khr_fp64\na[0] = 1;\n#endif")), "?");
        assert_eq!(uses(&kernel("#ifdef NEVER\na[0] = 1;\n#endif\nx = a[0];")), "l");
        assert_eq!(uses(&format!("#include \"a.h\"\n{}", kernel("x = a[0]; PUT(x);"))), "l?");
    }

    #[test]
    fn recursion_and_broken_bodies_end() {
        assert_eq!(uses("void f(int *p) { f(p); } kernel void k(int *a) { f(a); }"), "?");
        for body in [
            "a[",
            "a) ) = (",
            "= a;",
            "*a",
            "&a[0",
            "++a[0]",
            "a->",
            "( ( a",
            "if (",
            "if (0)",
            "if (1) x; else",
        ] {
            Source::read(format!("kernel void k(int *a) {{{body}}}").as_bytes(), b"");
        }
    }
}
