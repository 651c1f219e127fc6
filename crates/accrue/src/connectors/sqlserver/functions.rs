//! The functions of mappings in T-SQL.
//!
//! What a function does to text depends on the text's collation, so each names its own. Two that are named cannot meet,
//! so each result goes back to the database's.

use crate::connectors::{Function, Spelling};

const HAS_RARE_LETTER: &str = "patindex(N'%' + {1} + N'%', {0} collate Latin1_General_100_BIN2) > 0";

pub fn spelling(function: Function, is_babelfish: bool) -> Option<Spelling> {
    let value = match function {
        // Older collations do not know every letter, and Babelfish has only those, with all of Unicode behind them.
        Function::Upper if is_babelfish => "(upper({0} collate Latin1_General_CI_AS) collate database_default)",
        Function::Lower if is_babelfish => "(lower({0} collate Latin1_General_CI_AS) collate database_default)",
        Function::Upper => "(upper({0} collate Latin1_General_100_CI_AS) collate database_default)",
        Function::Lower => "(lower({0} collate Latin1_General_100_CI_AS) collate database_default)",
        Function::Trim => "(ltrim(rtrim({0} collate Latin1_General_100_BIN2)) collate database_default)",
        Function::TrimStart => "(ltrim({0} collate Latin1_General_100_BIN2) collate database_default)",
        Function::TrimEnd => "(rtrim({0} collate Latin1_General_100_BIN2) collate database_default)",
        Function::Replace => "(replace({0} collate Latin1_General_100_BIN2, {1}, {2}) collate database_default)",
        // `len` leaves out the last spaces. Babelfish has no collation that ends in `_SC`, and counts code points anyway.
        Function::Length if is_babelfish => "(len({0} + N'.') - 1)",
        Function::Length => "(len(({0} + N'.') collate Latin1_General_100_CI_AS_SC) - 1)",
        Function::Substring if is_babelfish => "substring({0}, cast({1} as int), cast({2} as int))",
        Function::Substring => {
            "(substring({0} collate Latin1_General_100_CI_AS_SC, {1}, {2}) collate database_default)"
        }
        Function::Pad => "(left(({0} + space({1})) collate Latin1_General_100_BIN2, {1}) collate database_default)",
        Function::Text => "cast({0} as nvarchar(max))",
        // A large constant is a decimal, and would keep the fraction.
        Function::Quotient => "(cast({0} as bigint) / cast({1} as bigint))",
        Function::Like | Function::Round | Function::StartOf => return None,
        _ => return function.standard(),
    };
    Some(Spelling { value, doubt: matches!(function, Function::Upper | Function::Lower).then_some(HAS_RARE_LETTER) })
}
