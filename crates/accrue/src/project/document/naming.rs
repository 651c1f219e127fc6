//! Renames and removes the pipelines and connections of a project file.

use serde_json::Value;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{Item, Key, Table, TableLike};

use super::{Document, check_name, merge};
use crate::problem::problem;
use crate::{Result, Row, names};

impl Document {
    /// Renames a pipeline where it stands, and in each `after`, `follows` and lookup that names it.
    pub fn rename_pipeline(&mut self, name: &str, new: &str) -> Result<()> {
        check_name(new)?;
        let pipelines = &self.written.pipelines;
        pipelines.get(name).ok_or_else(|| unknown(name))?;
        if new != name && pipelines.contains_key(new) {
            return Err(problem!("name", "there is already a pipeline \"{name}\"", name = new).into());
        }
        let follow = |table: Option<&mut Item>, before: &Row| {
            let mut after = before.clone();
            for mention in mentions(&mut after) {
                if means(mention, name, pipelines.keys()) {
                    new.clone_into(mention);
                }
            }
            table.and_then(Item::as_table_like_mut).into_iter().for_each(|table| merge(table, before, &after, false));
        };
        follow(self.toml.get_mut("defaults"), &self.written.defaults);
        let all = self.toml["pipelines"].as_table_like_mut().expect("it holds the pipeline");
        pipelines.iter().for_each(|(name, before)| follow(all.get_mut(name), before));
        rename_key(all, name, new);
        self.read_again()
    }

    /// Removes a pipeline with the comments that are its own, unless another names it. Its table and its state stay.
    pub fn remove_pipeline(&mut self, name: &str) -> Result<()> {
        let is_named = |text: &mut String| means(text, name, self.written.pipelines.keys());
        if let Some(user) = self.first_that(|settings| mentions(&mut settings.clone()).any(is_named)) {
            return Err(problem!("name", "{user} needs the pipeline \"{name}\"", user = user, name = name).into());
        }
        let all = self.toml.get_mut("pipelines").and_then(Item::as_table_like_mut);
        let removed = all.and_then(|all| all.remove(name)).ok_or_else(|| unknown(name))?;
        if let Some((after, comments)) = removed.as_table().and_then(loose_comments) {
            let mut next = None::<isize>;
            let is_later = |table: &Table| table.position().filter(|&own| own > after && !table.is_dotted());
            EachTable(|table| next = next.into_iter().chain(is_later(table)).min()).visit_document_mut(&mut self.toml);
            EachTable(|table| {
                if next.is_some() && is_later(table) == next {
                    let prefix = format!("{comments}{}", text_above(table));
                    table.decor_mut().set_prefix(prefix);
                }
            })
            .visit_document_mut(&mut self.toml);
            if next.is_none() {
                let trailing = format!("{comments}{}", self.toml.trailing().as_str().unwrap_or_default());
                self.toml.set_trailing(trailing);
            }
        }
        self.read_again()
    }

    /// Removes a connection, unless a pipeline or the defaults use it.
    pub fn remove_connection(&mut self, name: &str) -> Result<()> {
        let is_named = |text: &str| means(text, name, self.written.connections.keys());
        let uses = |settings: &Row| ["from", "to"].iter().filter_map(|end| settings.get(*end)?.as_str()).any(is_named);
        if let Some(user) = self.first_that(uses) {
            return Err(problem!("name", "{user} uses the connection \"{name}\"", user = user, name = name).into());
        }
        self.toml.get_mut("connections").and_then(Item::as_table_like_mut).and_then(|all| all.remove(name));
        self.read_again()
    }

    /// The name of the first pipeline, or of the defaults, whose written settings pass `test`.
    fn first_that(&self, test: impl Fn(&Row) -> bool) -> Option<&str> {
        let pipelines = self.written.pipelines.iter().map(|(name, settings)| (name.as_str(), settings));
        let mut all = [("[defaults]", &self.written.defaults)].into_iter().chain(pipelines);
        all.find(|(_, settings)| test(settings)).map(|(name, _)| name)
    }

    fn read_again(&mut self) -> Result<()> {
        *self = Self::parse(&self.to_string(), "")?;
        Ok(())
    }
}

/// Whether `typed` is read as `name`, among `all`.
fn means<'a>(typed: &str, name: &str, mut all: impl Iterator<Item = &'a String> + Clone) -> bool {
    names::find(typed, all.clone().map(String::as_str)).and_then(|found| all.nth(found)).is_some_and(|own| own == name)
}

fn unknown(name: &str) -> crate::Problem {
    problem!("", "there is no pipeline \"{name}\"", name = name)
}

/// The names of other pipelines in a pipeline's settings.
fn mentions(settings: &mut Row) -> impl Iterator<Item = &mut String> {
    let values = settings.iter_mut().flat_map(|(setting, value)| match (setting.as_str(), value) {
        ("after", Value::Array(names)) => names.iter_mut().collect(),
        ("after" | "follows", name) => vec![name],
        ("lookups", Value::Object(lookups)) => lookups.values_mut().filter_map(|it| it.get_mut("pipeline")).collect(),
        _ => Vec::new(),
    });
    values.filter_map(|value| if let Value::String(name) = value { Some(name) } else { None })
}

/// A table can only add a key at its end, so each is taken out and put back in turn.
fn rename_key(table: &mut dyn TableLike, name: &str, new: &str) {
    let keys: Vec<Key> = table.iter().filter_map(|(own, _)| table.key(own).cloned()).collect();
    for key in keys {
        let item = table.remove(key.get()).unwrap_or_default();
        let renamed =
            || Key::new(new).with_leaf_decor(key.leaf_decor().clone()).with_dotted_decor(key.dotted_decor().clone());
        table.entry_format(&if key.get() == name { renamed() } else { key.clone() }).or_insert(item);
    }
}

fn text_above(table: &Table) -> &str {
    table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or("\n")
}

/// A table's position, and the comments above it that a blank line sets apart, such as the heading of a section.
fn loose_comments(table: &Table) -> Option<(isize, String)> {
    let above = text_above(table).replace('\r', "");
    let loose = &above[..=above.rfind("\n\n")?];
    Some((table.position()?, loose.contains('#').then(|| loose.to_owned())?))
}

struct EachTable<F: FnMut(&mut Table)>(F);

impl<F: FnMut(&mut Table)> VisitMut for EachTable<F> {
    fn visit_table_mut(&mut self, table: &mut Table) {
        (self.0)(table);
        visit_mut::visit_table_mut(self, table);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"[connections]
shop = "shop.db"   # the source
spare = "spare.db"

# Dimensions

# One row for each customer
[pipelines.dim]
from = "Shop"

[pipelines.dim.columns]
dim = "dim"

[pipelines.fact]
after = ["other", "DIM"]   # in this order
lookups.key = { pipeline = "dim", by = ["dim"] }
"#;

    fn edited(text: &str, change: impl FnOnce(&mut Document) -> Result<()>) -> Result<String> {
        let mut document = Document::parse(text, "accrue.toml")?;
        change(&mut document).map(|()| document.to_string())
    }

    #[test]
    fn a_new_name_reaches_every_mention_and_nothing_else() {
        let expected = FILE.replace("s.dim", "s.\"a b\"").replace("DIM", "a b").replace("ne = \"dim", "ne = \"a b");
        assert_eq!(edited(FILE, |document| document.rename_pipeline("dim", "a b")).unwrap(), expected);
        for text in
            ["pipelines = { x = {}, b = { follows = \"x\" } }\n", "# First\npipelines.x.key = 1\npipelines.b.key = 2\n"]
        {
            assert_eq!(edited(text, |document| document.rename_pipeline("x", "y")).unwrap(), text.replace('x', "y"));
        }
        for (name, new) in [("dim", "fact"), ("dim", "+"), ("none", "new")] {
            assert!(edited(FILE, |document| document.rename_pipeline(name, new)).is_err());
        }
    }

    #[test]
    fn a_pipeline_takes_only_its_own_comments_away() {
        let own = &FILE[FILE.find("# One row").unwrap()..FILE.find("[pipelines.fact]").unwrap()];
        let refusal = edited(FILE, |document| document.remove_pipeline("dim")).unwrap_err();
        assert_eq!(refusal.message(), "fact needs the pipeline \"dim\"");
        let free = &FILE[..FILE.find("after").unwrap()];
        assert_eq!(edited(free, |document| document.remove_pipeline("dim")).unwrap(), free.replace(own, ""));
        let bare = edited(FILE, |document| document.remove_pipeline("fact").and(document.remove_pipeline("dim")));
        assert!(bare.unwrap().ends_with("\"spare.db\"\n\n# Dimensions\n"));
    }

    #[test]
    fn only_a_connection_that_is_not_used_is_removed() {
        let removed = edited(FILE, |document| document.remove_connection("spare"));
        assert_eq!(removed.unwrap(), FILE.replace("spare = \"spare.db\"\n", ""));
        let refusal = edited(FILE, |document| document.remove_connection("shop")).unwrap_err();
        assert_eq!(refusal.message(), "dim uses the connection \"shop\"");
    }
}
