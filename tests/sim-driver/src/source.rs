//! All the compiling that is done: finding kernel declarations and `#error` lines.

use opencl_sys::*;

#[derive(Clone)]
pub struct Declaration {
    pub name: Vec<u8>,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub type_name: String,
    pub address_space: cl_kernel_arg_address_qualifier,
    pub read_only: bool,
}

/// The kernels of `source`, or the build log. `#ifdef`, `#ifndef`, `#else` and `#endif` are obeyed,
/// with the macros that `options` define.
pub fn compile(source: &[u8], options: &str) -> Result<Vec<Declaration>, String> {
    // One character a byte, so that names which are not UTF-8 survive.
    let text: String = source.iter().map(|&byte| char::from(byte)).collect();
    let defined = |name: Option<&str>| {
        options.split([' ', '=']).any(|word| Some(word.trim_start_matches("-D")) == name)
    };
    let (mut code, mut conditions) = (String::new(), Vec::new());
    for (index, line) in text.lines().enumerate() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("#ifdef") => conditions.push(defined(words.next())),
            Some("#ifndef") => conditions.push(!defined(words.next())),
            Some("#if") => conditions.push(true),
            Some("#else") => conditions.last_mut().into_iter().for_each(|holds| *holds = !*holds),
            Some("#endif") => drop(conditions.pop()),
            _ if conditions.contains(&false) => {}
            Some("#error") => {
                let message = line.trim_start().trim_start_matches("#error").trim();
                let message = String::from_utf8_lossy(&bytes(message)).into_owned();
                return Err(format!("<source>:{}:2: error: {message}\n", index + 1));
            }
            _ => code.extend([line.split("//").next().unwrap_or(line), "\n"]),
        }
    }
    Ok(code.split("kernel void ").skip(1).filter_map(declaration).collect())
}

fn bytes(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

fn declaration(text: &str) -> Option<Declaration> {
    let (name, rest) = text.split_once('(')?;
    let parameters = rest.split_once(')')?.0.split(',').filter_map(parameter).collect();
    Some(Declaration { name: bytes(name.trim_ascii()), parameters })
}

fn parameter(text: &str) -> Option<Parameter> {
    let spaced = text.replace('*', " * ");
    let words: Vec<_> =
        spaced.split_whitespace().map(|word| word.trim_start_matches("__")).collect();
    let (name, before) = words.split_last().filter(|(_, before)| !before.is_empty())?;
    // In `int *const p` the pointer is constant, not what it points to.
    let pointee = before.split(|word| *word == "*").next()?;
    let spaces = [
        ("global", CL_KERNEL_ARG_ADDRESS_GLOBAL),
        ("constant", CL_KERNEL_ARG_ADDRESS_CONSTANT),
        ("local", CL_KERNEL_ARG_ADDRESS_LOCAL),
    ];
    let space = spaces.iter().find(|(word, _)| pointee.contains(word));
    let qualifiers = ["global", "constant", "local", "const", "restrict", "volatile"];
    Some(Parameter {
        name: (*name).into(),
        type_name: before.iter().copied().filter(|word| !qualifiers.contains(word)).collect(),
        address_space: space.map_or(CL_KERNEL_ARG_ADDRESS_PRIVATE, |&(_, space)| space),
        read_only: space.is_some() && (pointee.contains(&"const") || pointee.contains(&"constant")),
    })
}
