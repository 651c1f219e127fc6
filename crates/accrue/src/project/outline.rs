//! What a project is made of, for those who show it or schedule it.

use super::{Project, graph};

impl super::Pipeline {
    /// Whether it stands for many tables, as `sales.*` does.
    pub fn is_pattern(&self) -> bool {
        self.pattern().is_some()
    }
}

impl Project {
    /// What a name, a URL or a path would stand for if it were written in the project's file.
    pub fn connection_as_written(&self, text: &str) -> crate::Result<crate::Connection> {
        Ok(self.connect(text, "the connection", true)?)
    }

    /// For each of [`pipelines`](Self::pipelines), the positions of those that must succeed before it.
    pub fn needs(&self) -> Vec<Vec<usize>> {
        graph::needs(&self.pipelines)
    }

    /// The names of the pipelines that [`run`](Self::run) would run for `names`.
    pub fn selection(&self, names: &[String]) -> crate::Result<Vec<String>> {
        Ok(self.select(names)?.into_iter().map(|own| self.pipelines[own].name.clone()).collect())
    }

    /// The position of the pipeline that a report is of. A pattern such as `sales.*` has a report for each table.
    pub fn owner_of(&self, reported: &str) -> Option<usize> {
        let is_part = |pipeline: &super::Pipeline| {
            reported.strip_prefix(&pipeline.name).is_some_and(|rest| rest.starts_with('.')) && pipeline.is_pattern()
        };
        let pipelines = || self.pipelines.iter();
        pipelines().position(|pipeline| pipeline.name == reported).or_else(|| pipelines().position(is_part))
    }
}
