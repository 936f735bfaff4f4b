//! `clscope record`, on PoCL where it can show the case and otherwise on the simulated driver.

/// The facts of one kind in a [`crate::support::Contents`].
macro_rules! facts {
    ($contents:expr, $kind:ident) => {
        $contents.all(|fact| match fact {
            clscope_format::Fact::$kind(found) => Some(found),
            _ => None,
        })
    };
}

mod bindings;
mod budget;
mod cheap_calls;
mod command_line;
mod contents;
mod endings;
mod evidence;
mod extensions;
mod hazards;
mod host;
mod innocent;
mod installation;
mod interpreters;
mod no_harm;
mod options;
mod output;
mod packing;
mod processes;
mod profiles;
mod real_programs;
mod secrets;
mod sources;
mod times;
mod unchanged;
mod ways_in;
mod work;
