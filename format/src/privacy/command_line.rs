//! Tells the name of a program or script from its arguments.
//!
//! A word counts as a script's name only where the interpreter's syntax leaves no doubt. Otherwise
//! the interpreter is the program, and all that follows is arguments.

/// Interpreters whose options are not parsed, with the extensions of their scripts.
const SCRIPT_EXTENSIONS: [(&str, &[&str]); 8] = [
    ("dotnet", &[".dll"]),
    ("julia", &[".jl"]),
    ("lua", &[".lua"]),
    ("luajit", &[".lua"]),
    ("mono", &[".exe"]),
    ("node", &[".js", ".mjs", ".cjs", ".ts"]),
    ("perl", &[".pl"]),
    ("ruby", &[".rb"]),
];

#[rustfmt::skip]
const JAVA_OPTIONS_WITH_VALUE: [&str; 15] = [
    "-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path",
    "--add-modules", "--add-opens", "--add-exports", "--add-reads", "--limit-modules",
    "--patch-module", "--enable-native-access", "--source", "--describe-module",
];

pub struct CommandLine<'a> {
    /// Empty only for an empty command line.
    program: &'a [String],
    script: Option<Script<'a>>,
    words: &'a [String],
}

/// The script, module, class or archive that an interpreter runs.
#[derive(Clone, Copy)]
struct Script<'a> {
    /// The option that says what it is, such as `-m`.
    option: Option<&'static str>,
    name: &'a str,
    /// Of the word that holds the name.
    position: usize,
}

impl<'a> CommandLine<'a> {
    pub fn new(words: &'a [String]) -> Self {
        let program = &words[..words.len().min(1)];
        let script = match program.first().map(|path| without_version(path)) {
            Some("python" | "pypy") => python_script(words),
            Some("java") => java_class(words),
            Some(interpreter) => script_by_extension(interpreter, words),
            None => None,
        };
        Self { program, script, words }
    }

    /// The path of the program, or under an interpreter that of its script.
    pub fn name(&self) -> &'a str {
        let program = self.program.first().map_or("", String::as_str);
        self.script.map_or(program, |script| script.name)
    }

    /// What follows [`Self::name`].
    pub fn arguments(&self) -> &'a [String] {
        let position = self.script.map_or(0, |script| script.position);
        self.words.get(position + 1..).unwrap_or_default()
    }

    /// The program and its script. An interpreter's options go too, since they may hold values.
    pub fn without_arguments(&self) -> Vec<String> {
        let mut words = self.program.to_vec();
        if let Some(Script { option, name, .. }) = self.script {
            words.extend(option.into_iter().chain([name]).map(String::from));
        }
        words
    }
}

/// `python` for `/usr/bin/python3.13t`.
fn without_version(path: &str) -> &str {
    let is_of_version = |c: char| c.is_ascii_digit() || c == '.';
    let name = path.rsplit('/').next().unwrap_or(path);
    // The letters mark Python's debug, free-threaded and pymalloc builds.
    let unflagged = name.trim_end_matches("-dbg").trim_end_matches(['d', 'm', 't']);
    if unflagged.ends_with(is_of_version) {
        unflagged.trim_end_matches(is_of_version)
    } else {
        name
    }
}

fn script_at<'a>(
    words: &'a [String],
    position: usize,
    option: Option<&'static str>,
) -> Option<Script<'a>> {
    Some(Script { option, name: words.get(position)?, position })
}

fn python_script(words: &[String]) -> Option<Script<'_>> {
    let mut position = 1;
    loop {
        let word = words.get(position)?;
        let Some(letters) = word.strip_prefix('-') else { return script_at(words, position, None) };
        // Letters can be joined, as in `-Bc`. The first that takes a value takes the rest.
        let from_value_option = letters.trim_start_matches(|c| !"cmWX-".contains(c));
        position += match from_value_option.split_at_checked(1) {
            // The program is standard input, or the option's value.
            _ if letters.is_empty() => return None,
            Some(("c", _)) => return None,
            Some(("m", "")) => return script_at(words, position + 1, Some("-m")),
            Some(("m", name)) => return Some(Script { option: Some("-m"), name, position }),
            Some(("-", "")) => return script_at(words, position + 1, None),
            Some(("W" | "X", "") | ("-", "check-hash-based-pycs")) => 2,
            Some(("-", _)) => return None,
            _ => 1,
        };
    }
}

fn java_class(words: &[String]) -> Option<Script<'_>> {
    let mut position = 1;
    // A file of arguments may name the class itself. What follows it is then the program's.
    let mut follows_file = false;
    loop {
        let word = words.get(position)?.as_str();
        if let Some(name) = word.strip_prefix("--module=") {
            return Some(Script { option: Some("-m"), name, position });
        }
        follows_file |= word.starts_with('@');
        position += match word {
            "-jar" => return script_at(words, position + 1, Some("-jar")),
            _ if follows_file => 1,
            "-m" | "--module" => return script_at(words, position + 1, Some("-m")),
            _ if JAVA_OPTIONS_WITH_VALUE.contains(&word) => 2,
            _ if word.starts_with('-') => 1,
            _ => return script_at(words, position, None),
        };
    }
}

fn script_by_extension<'a>(interpreter: &str, words: &'a [String]) -> Option<Script<'a>> {
    let (_, extensions) = SCRIPT_EXTENSIONS.iter().find(|(name, _)| *name == interpreter)?;
    let is_script = |word: &String| {
        let is_path = word.chars().all(|c| c.is_alphanumeric() || "/._-+~".contains(c));
        is_path && !word.starts_with('-') && extensions.iter().any(|end| word.ends_with(end))
    };
    script_at(words, 1 + words[1..].iter().position(is_script)?, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_of_the_program_or_script_stays() {
        for (given, kept, name, arguments) in [
            ("./solver --pw=x", "./solver", "./solver", "--pw=x"),
            ("/bin/python3.11 -u -X dev a/b.py x", "/bin/python3.11 a/b.py", "a/b.py", "x"),
            ("python3.13t -Wignore -- b x", "python3.13t b", "b", "x"),
            ("python -m solver x", "python -m solver", "solver", "x"),
            ("python -Bmsolver x", "python -m solver", "solver", "x"),
            ("python3 -c x", "python3", "python3", "-c x"),
            ("python3 -Bc x y", "python3", "python3", "-Bc x y"),
            ("python3 -cx y", "python3", "python3", "-cx y"),
            ("python3 - x", "python3", "python3", "- x"),
            ("python3 -X", "python3", "python3", "-X"),
            ("java -Dpw=x -cp a.jar:b org.Main x", "java org.Main", "org.Main", "x"),
            ("java -Dpw=x @more -jar app.jar x", "java -jar app.jar", "app.jar", "x"),
            ("java --module=app/Main x", "java -m app/Main", "app/Main", "x"),
            ("java @all x", "java", "java", "@all x"),
            ("perl -le x", "perl", "perl", "-le x"),
            ("node --expose-gc app.js x", "node app.js", "app.js", "x"),
            ("./julia x", "./julia", "./julia", "x"),
            ("./python_like x", "./python_like", "./python_like", "x"),
            ("python2c x", "python2c", "python2c", "x"),
            ("mpirun -x PW=x ./solver", "mpirun", "mpirun", "-x PW=x ./solver"),
            ("", "", "", ""),
        ] {
            let words = Vec::from_iter(given.split_whitespace().map(String::from));
            let line = CommandLine::new(&words);
            let short = line.without_arguments();
            assert_eq!(
                (&*short.join(" "), line.name(), &*line.arguments().join(" ")),
                (kept, name, arguments)
            );
            assert_eq!(CommandLine::new(&short).without_arguments(), short);
        }
    }
}
