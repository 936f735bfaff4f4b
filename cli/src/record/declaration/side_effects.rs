//! Finds what a program's kernels may do apart from using their arguments.

use clscope_format::SideEffects;

use super::token::Token;

/// Of a whole preprocessed source, since any kernel may reach any part. The kernel is left to fill in.
pub fn side_effects(tokens: &[Token]) -> SideEffects {
    let is_global = |token: Token| matches!(token, "global" | "__global");
    let mut depth = 0;
    let is_global_at_file_scope = tokens.iter().any(|&token| {
        depth += i32::from(matches!(token, "(" | "{")) - i32::from(matches!(token, ")" | "}"));
        depth == 0 && is_global(token)
    });
    let is_static_global = tokens.windows(2).any(|pair| pair[0] == "static" && is_global(pair[1]));
    SideEffects {
        prints: tokens.contains(&"printf"),
        has_global_variables: is_global_at_file_scope || is_static_global,
        ..SideEffects::default()
    }
}

#[cfg(test)]
mod tests {
    use crate::record::declaration::signature::Source;

    #[test]
    fn printing_and_global_variables_are_found_and_pointers_are_neither() {
        for (source, expected) in [
            ("kernel void k(global int *a) { global int *b = a; } // printf", (false, false)),
            ("kernel void k(int n) { printf(\"%d\", n); }", (true, false)),
            ("global int count; kernel void k() { count++; }", (false, true)),
            ("kernel void k() { static __global int count; count++; }", (false, true)),
        ] {
            let found = Source::read(source.as_bytes(), b"").side_effects;
            assert_eq!((found.prints, found.has_global_variables), expected, "{source}");
        }
    }
}
