//! One thing that is wrong with a project, tied to the setting that causes it.

use std::fmt;

use serde::Serialize;

/// One thing that is wrong with a project or a pipeline.
///
/// The wording is kept apart from the values in it, so that a user interface can translate it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The pipeline at fault, where that is not plain from the context.
    pub pipeline: Option<String>,
    /// The setting at fault, such as `key` or `columns.CompanyName`.
    pub setting: String,
    /// Where the setting is written, such as `accrue.toml:12`.
    pub place: Option<String>,
    /// The English wording, with a `{name}` for each of `values`.
    pub template: &'static str,
    /// What stands for each `{name}` in the template.
    pub values: Vec<(&'static str, String)>,
    /// The name that the user probably meant.
    pub suggestion: Option<String>,
}

/// Makes a [`Problem`] from a setting, a template and its values.
macro_rules! problem {
    ($setting:expr, $template:literal $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::Problem {
            pipeline: None,
            setting: $setting.to_string(),
            place: None,
            template: $template,
            values: vec![$((stringify!($name), ToString::to_string(&$value))),*],
            suggestion: None,
        }
    };
}
pub(crate) use problem;

impl Problem {
    /// Suggests the candidate that is closest to what was typed, if any is close.
    pub(crate) fn suggest<'a>(mut self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let typed = typed.to_lowercase();
        self.suggestion = candidates
            .into_iter()
            .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
            .filter(|(likeness, _)| *likeness > 0.8)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, name)| name.to_owned());
        self
    }

    /// Fills a template, the problem's own or a translation of it, with the problem's values.
    pub fn fill(&self, template: &str) -> String {
        let mut parts = template.split('{');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let filled = part.split_once('}').and_then(|(name, rest)| {
                let (_, value) = self.values.iter().find(|(known, _)| *known == name)?;
                Some(format!("{value}{rest}"))
            });
            text += &filled.unwrap_or_else(|| format!("{{{part}"));
        }
        text
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for prefix in self.place.iter().chain(&self.pipeline) {
            write!(f, "{prefix}: ")?;
        }
        f.write_str(&self.fill(self.template))?;
        self.suggestion.iter().try_for_each(|name| write!(f, "; did you mean \"{name}\"?"))
    }
}
