//! What every connector must do, as a source and as a target.

mod cursors;
mod failures;
mod hashes;
mod history;
pub mod inside;
mod keys;
mod loading;
pub mod model;
mod modes;
mod partitions;
mod schema;
mod values;

pub const ALL: &[&[crate::Case]] = &[
    loading::CASES,
    keys::CASES,
    values::CASES,
    hashes::CASES,
    modes::CASES,
    cursors::CASES,
    failures::CASES,
    schema::CASES,
    history::CASES,
    partitions::CASES,
    model::CASES,
];
