//! The caller's language, and the library's problems and errors in it.

use accrue::Problem;

use crate::translation::{self, PROBLEMS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    English,
    Spanish,
}

impl Language {
    /// The first of the two in an `Accept-Language` header.
    pub fn preferred(accepted: &str) -> Self {
        let known = accepted.split(',').find_map(|tag| match tag.trim().split(['-', ';']).next() {
            Some("es") => Some(Self::Spanish),
            Some("en") => Some(Self::English),
            _ => None,
        });
        known.unwrap_or(Self::English)
    }

    /// An error or a notice that is already English text.
    pub fn say(self, english: &str) -> String {
        if self == Self::Spanish { translation::text(english) } else { english.to_owned() }
    }

    pub fn say_of_column(self, english: &str) -> String {
        if self == Self::Spanish { translation::about_column(english) } else { english.to_owned() }
    }

    /// A problem as a sentence. One that the catalogue lacks stays in English.
    pub fn word(self, problem: &Problem) -> String {
        let spanish = PROBLEMS.get(problem.template).filter(|_| self == Self::Spanish);
        let filled = spanish.map(|template| {
            let mut problem = problem.clone();
            problem.values.iter_mut().for_each(|(name, value)| *value = translation::value(name, value));
            problem.fill(template)
        });
        match (filled, &problem.suggestion) {
            (Some(text), Some(name)) => format!("{text} ¿Quiso decir \"{name}\"?"),
            (Some(text), None) => text,
            (None, Some(name)) => format!("{}; did you mean \"{name}\"?", problem.fill(problem.template)),
            (None, None) => problem.fill(problem.template),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;

    /// The template of each `problem!` under `path`: the first string that follows a comma.
    fn templates(path: &Path) -> BTreeSet<String> {
        if path.is_dir() {
            return path.read_dir().unwrap().flat_map(|entry| templates(&entry.unwrap().path())).collect();
        }
        let template = |call: &str| {
            let mut after_commas = call.match_indices(',').map(|(at, _)| call[at + 1..].trim_start());
            let literal = after_commas.find(|rest| rest.starts_with('"')).unwrap();
            let continued: String = literal.split("\\\n").map(str::trim_start).collect();
            serde_json::Deserializer::from_str(&continued).into_iter().next().unwrap().unwrap()
        };
        std::fs::read_to_string(path).unwrap().split("problem!(").skip(1).map(template).collect()
    }

    #[test]
    fn every_problem_has_its_spanish() {
        let templates = templates(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../accrue/src"));
        let missing = templates.iter().filter(|template| !PROBLEMS.contains_key(*template));
        let missing: String = missing.map(|template| format!("{template:?} = \"\"\n")).collect();
        assert!(
            missing.is_empty(),
            "add these to crates/accrue-server/src/spanish.toml, with their Spanish:\n{missing}"
        );
        let unused: Vec<_> = PROBLEMS.keys().filter(|template| !templates.contains(*template)).collect();
        assert!(unused.is_empty(), "remove these from crates/accrue-server/src/spanish.toml: {unused:#?}");
    }

    #[test]
    fn the_first_known_language_wins() {
        let preferred = ["fr, es-HN;q=0.9, en;q=0.8", "en-GB,es", "et", ""].map(Language::preferred);
        assert_eq!(preferred, [Language::Spanish, Language::English, Language::English, Language::English]);
    }
}
