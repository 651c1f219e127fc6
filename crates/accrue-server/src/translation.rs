//! Puts finished English text into Spanish, by finding the template that it was made from.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

type Pairs = HashMap<String, String>;

/// A longer line is a database quoting a value, and is left as it is.
const LONGEST_LINE: usize = 1000;

pub static PROBLEMS: LazyLock<Pairs> =
    LazyLock::new(|| toml::from_str(include_str!("spanish.toml")).expect("the catalogue is valid"));

#[derive(Deserialize)]
struct Errors {
    sentences: Pairs,
    nouns: Pairs,
    labels: Pairs,
}

static ERRORS: LazyLock<Errors> =
    LazyLock::new(|| toml::from_str(include_str!("spanish_errors.toml")).expect("the catalogue is valid"));

/// Several may match one text. Those that add an ending to another come first, then those with the most words.
static TEMPLATES: LazyLock<Vec<(Template, Template)>> = LazyLock::new(|| {
    let pairs = PROBLEMS.iter().chain(&ERRORS.sentences);
    let mut all: Vec<_> = pairs.map(|(english, spanish)| (Template::of(english), Template::of(spanish))).collect();
    all.retain(|(english, _)| english.length() > 0);
    all.sort_by_cached_key(|(own, _)| {
        (std::cmp::Reverse((own.is_ending(), own.length())), own.start, own.holes.clone())
    });
    all
});

/// Text with a `{name}` for each value.
struct Template {
    start: &'static str,
    /// Each value's name, and the text that follows it.
    holes: Vec<(&'static str, &'static str)>,
}

impl Template {
    fn of(text: &'static str) -> Self {
        let mut parts = text.split('{');
        Self { start: parts.next().unwrap_or_default(), holes: parts.filter_map(|part| part.split_once('}')).collect() }
    }

    fn length(&self) -> usize {
        self.start.len() + self.holes.iter().map(|(_, after)| after.len()).sum::<usize>()
    }

    fn is_ending(&self) -> bool {
        self.start.is_empty() && self.holes.first().is_some_and(|(name, _)| *name == "reason")
    }

    /// The values that would make this template into `text`.
    fn values_in<'a>(&self, text: &'a str) -> Option<HashMap<&'static str, &'a str>> {
        let (mut rest, mut values) = (text.strip_prefix(self.start)?, HashMap::new());
        for (n, (name, after)) in self.holes.iter().enumerate() {
            let is_last = n + 1 == self.holes.len();
            let value;
            (value, rest) = if is_last { (rest.strip_suffix(after)?, "") } else { rest.split_once(after)? };
            values.insert(*name, value);
        }
        rest.is_empty().then_some(values)
    }
}

/// One of a template's values. Most are the user's own names and data, which stay as they are.
pub fn value(name: &str, english: &str) -> String {
    match name {
        "reason" => text(english),
        "noun" | "given" => ERRORS.nouns.get(english).map_or(english, String::as_str).to_owned(),
        _ => english.to_owned(),
    }
}

fn sentence(english: &str) -> Option<String> {
    let mut templates = TEMPLATES.iter().filter(|_| english.len() <= LONGEST_LINE);
    let (values, spanish) = templates.find_map(|(own, spanish)| Some((own.values_in(english)?, spanish)))?;
    let filled = spanish.holes.iter().map(|(name, after)| value(name, values[name]) + after);
    Some(spanish.start.to_owned() + &filled.collect::<String>())
}

/// What is wrong with a bad row. It starts with the name of a column, which may have spaces.
pub fn about_column(english: &str) -> String {
    let verb = [" is ", " does ", " has "].iter().filter_map(|verb| english.find(verb)).min();
    let spanish = verb.and_then(|at| Some(format!("{} {}", &english[..at], sentence(&english[at + 1..])?)));
    spanish.unwrap_or_else(|| english.to_owned())
}

/// A line under a headline, such as `column name is varchar(3), and the value has 4 characters`.
fn note(english: &str) -> Option<String> {
    let (label, rest) = english.strip_prefix("  ")?.split_once(' ')?;
    let rest = rest.trim_start();
    let spanish = match label {
        "-" => return Some(format!("  - {}", sentence(rest)?)),
        "row" | "value" => None,
        "column" => Some(about_column(rest)),
        _ => sentence(rest),
    };
    Some(format!("  {:7} {}", ERRORS.labels.get(label)?, spanish.as_deref().unwrap_or(rest)))
}

/// An error or a notice. What no template fits stays in English.
pub fn text(english: &str) -> String {
    let line = |(n, line): (usize, &str)| if n == 0 { sentence(line) } else { note(line) }.unwrap_or(line.to_owned());
    english.split('\n').enumerate().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spanish_names_only_values_that_its_english_has() {
        for (english, spanish) in PROBLEMS.iter().chain(&ERRORS.sentences) {
            let mut names = Template::of(spanish).holes.into_iter().map(|(name, _)| name);
            assert!(!spanish.is_empty() && names.all(|name| english.contains(&format!("{{{name}}}"))), "{english}");
        }
    }

    #[test]
    fn reasons_are_translated_and_data_is_not() {
        for (english, spanish) in [
            (
                "accrue.toml:5: t: the source has no table \"text\"; did you mean \"a date\"?",
                "accrue.toml:5: t: El origen no tiene la tabla \"text\". ¿Quiso decir \"a date\"?",
            ),
            (
                "cannot open postgres://ana@db:1/x: error connecting to server: Connection refused (os error 111)",
                "No se puede abrir postgres://ana@db:1/x: el servidor rechazó la conexión; revise su nombre y su \
                 puerto, y que esté en marcha",
            ),
            (
                "odd: {reason}\n  value  connection closed\n  column my col has no value: the cell holds an error\n?",
                "odd: {reason}\n  valor   connection closed\n  columna my col no tiene valor: la celda contiene un error\n?",
            ),
        ] {
            assert_eq!(text(english), spanish);
        }
        let long = "x: ".repeat(100_000);
        assert!(text(&long) == long);
    }
}
