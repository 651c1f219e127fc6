//! The source of a campaign: a table, a view of it and a copy in a file, with a model of what they hold.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fastrand::Rng;
use jiff::ToSpan;

use crate::world::World;

/// Each id's version. The rest of a row follows from that, and it serves as the cursor.
pub type Rows = BTreeMap<u32, u32>;

const IDS: u32 = 200;

pub struct Shop {
    pub rows: Rows,
    clock: u32,
    random: Rng,
    file: PathBuf,
}

/// The day and the note of a version.
pub fn details(version: u32) -> (String, String) {
    let day = jiff::civil::date(2026, 1, 1) + i64::from((version - 1) % 90).days();
    (day.to_string(), format!("n{version}").repeat(1 + version as usize % 30))
}

fn values(id: u32, version: u32) -> String {
    let (day, note) = details(version);
    format!("({id}, {version}, '{day}', '{note}')")
}

impl Shop {
    /// Row 0 has the first day and never changes, so that no period counts as purged.
    pub fn open(w: &World, random: Rng) -> Self {
        let rows: Rows = (0..IDS).map(|id| (id, id + 1)).collect();
        let all: Vec<String> = rows.iter().map(|(id, version)| values(*id, *version)).collect();
        w.source.run("create table t (id int primary key, v int, day date, note varchar(250))");
        w.source.run(&format!("create view v as select * from t; insert into t values {}", all.join(", ")));
        let shop = Self { rows, clock: IDS, random, file: w.path("t.csv") };
        shop.export();
        shop
    }

    /// Has `run` commit a transaction that deletes, adds and changes several rows.
    pub fn trade(&mut self, run: impl FnOnce(&str)) {
        let ids = self.random.choose_multiple(1..IDS, 8);
        let mut inserts = Vec::new();
        for &id in &ids {
            self.rows.remove(&id);
            if inserts.is_empty() || self.random.u8(..4) > 0 {
                self.clock += 1;
                self.rows.insert(id, self.clock);
                inserts.push(values(id, self.clock));
            }
        }
        let (ids, inserts) = (ids.iter().map(u32::to_string).collect::<Vec<_>>().join(", "), inserts.join(", "));
        run(&format!("begin transaction; delete from t where id in ({ids}); insert into t values {inserts}; commit"));
        self.export();
    }

    fn export(&self) {
        let line = |(id, version): (&u32, &u32)| values(*id, *version).replace(['(', ')', '\'', ' '], "") + "\n";
        let draft = self.file.with_extension("draft");
        std::fs::write(&draft, "id,v,day,note\n".to_owned() + &self.rows.iter().map(line).collect::<String>()).unwrap();
        std::fs::rename(draft, &self.file).unwrap();
    }
}
