//! `accrue demo`: a sample shop in SQLite, loaded, changed and loaded again.

use std::path::Path;

use accrue::{Action, Error, Project, Result};

use crate::args::Shared;
use crate::output::Output;
use crate::{Exit, commands};

const PROJECT: &str = include_str!("accrue.toml");
const SHOP: &str = include_str!("shop.sql");
const BUSY_DAY: &str = include_str!("busy_day.sql");

pub fn show(folder: &Path, shared: &Shared, output: Output) -> Result<Exit> {
    let (path, shown) = (folder.join("accrue.toml"), folder.display());
    let failed = |error: &dyn std::fmt::Display| Error::failed(format!("cannot make the demo in {shown}: {error}"));
    let in_shop = |script| {
        rusqlite::Connection::open(folder.join("shop.db"))
            .and_then(|shop| shop.execute_batch(script))
            .map_err(|error| failed(&error))
    };
    // An earlier demo goes on from where it was. Anything else is the user's.
    if !std::fs::read_to_string(&path).is_ok_and(|text| text == PROJECT) {
        if let Some(name) =
            ["accrue.toml", "shop.db", "warehouse.db"].into_iter().find(|name| folder.join(name).exists())
        {
            return Err(
                Error::invalid(format!("{shown} has its own {name}")).help("name another folder: accrue demo DIR")
            );
        }
        std::fs::create_dir_all(folder).map_err(|error| failed(&error))?;
        in_shop(SHOP)?;
        std::fs::write(&path, PROJECT).map_err(|error| failed(&error))?;
    }

    let project = Project::open(&path)?;
    let run = || commands::run(&project, &[], Action::Run, shared, output);
    output.say(&format!(
        "{shown} has a sample shop, shop.db, and a project that loads it into warehouse.db.\n\nLoading it:"
    ));
    let first = run()?;
    output.say(
        "\nThe shop gets a new customer and 15 orders, one customer moves, and an order is cancelled. Loading again:",
    );
    in_shop(BUSY_DAY)?;
    let second = run()?;
    output.say(&format!(
        "\nNext:\n  cd {shown}\n  accrue run        nothing has changed, so nothing is written\n  accrue verify     compare every row with its source\n  \
        accrue preview dw --table sales_by_month\n  accrue history    past runs\nThen read accrue.toml, or start your own with `accrue init --from X --to Y`."
    ));
    Ok(first.max(second))
}
