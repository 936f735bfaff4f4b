//! Writes a made-up trace for benchmarks: `generate COMMANDS FILE`.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [commands, file] = &arguments[..] else {
        return Err("usage: generate COMMANDS FILE".into());
    };
    Ok(clscope_analysis::synthetic::generate(file.as_ref(), commands.parse()?)?)
}
