//! Rows on their way: a few thousand at a time, as columns, with the values that went wrong.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::datatypes::Int64Type;

use super::{Builder, Column, Misfit, Type, Value, Values, convert};
use crate::Result;

/// A batch ends at this many rows or bytes, which is what bounds a run's memory.
pub const MOST_ROWS: usize = 8192;
pub const MOST_BYTES: usize = 2 << 20;

/// A value that could not be had exactly. Its place in the array holds NULL.
#[derive(Clone, Debug)]
pub struct Fault {
    pub row: usize,
    pub column: usize,
    /// The value as text, where there is text that says it exactly.
    pub value: Option<String>,
    pub misfit: Misfit,
}

/// Some rows, as one array for each column.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub len: usize,
    pub types: Vec<Type>,
    pub arrays: Vec<ArrayRef>,
    pub faults: Vec<Fault>,
}

impl Batch {
    pub fn empty(len: usize) -> Self {
        Self { len, ..Self::default() }
    }

    /// One row, whose values are converted to the columns' types.
    pub fn of_row<'a>(columns: impl IntoIterator<Item = &'a Column>, values: &[Value<'_>]) -> Result<Self> {
        let mut row = BatchBuilder::new(columns.into_iter().map(|column| column.ty));
        values.iter().enumerate().for_each(|(column, value)| row.convert(column, *value));
        row.end_row(0);
        row.take()
    }

    pub fn push(&mut self, ty: Type, array: ArrayRef) {
        self.types.push(ty);
        self.arrays.push(array);
    }

    pub fn push_integers(&mut self, integers: impl IntoIterator<Item = i64>) {
        self.push(Type::INT64, std::sync::Arc::new(Int64Array::from_iter_values(integers)));
    }

    /// Adds the columns of another batch of the same rows.
    pub fn append(&mut self, other: Self) {
        let before = self.arrays.len();
        self.faults.extend(other.faults.into_iter().map(|fault| Fault { column: before + fault.column, ..fault }));
        self.types.extend(other.types);
        self.arrays.extend(other.arrays);
    }

    /// The size of its values.
    pub fn bytes(&self) -> usize {
        self.arrays.iter().filter_map(|array| array.to_data().get_slice_memory_size().ok()).sum()
    }

    pub fn column(&self, column: usize) -> Values<'_> {
        Values::new(&self.arrays[column], self.types[column])
    }

    pub fn columns(&self) -> Vec<Values<'_>> {
        (0..self.arrays.len()).map(|column| self.column(column)).collect()
    }

    /// The values of an integer column that has no NULLs.
    pub fn integers(&self, column: usize) -> &[i64] {
        self.arrays[column].as_primitive::<Int64Type>().values()
    }

    /// Some of the columns, in the order given.
    #[must_use]
    pub fn project(&self, columns: &[usize]) -> Self {
        let mut batch = Self::empty(self.len);
        for (position, &column) in columns.iter().enumerate() {
            batch.push(self.types[column], self.arrays[column].clone());
            let faults = self.faults.iter().filter(|fault| fault.column == column);
            batch.faults.extend(faults.map(|fault| Fault { column: position, ..fault.clone() }));
        }
        batch
    }

    /// The rows for which `keep` is true.
    pub fn filter(&self, keep: impl FnMut(usize) -> bool) -> Result<Self> {
        let mask: Vec<bool> = (0..self.len).map(keep).collect();
        let kept: Vec<usize> = (0..self.len).filter(|&row| mask[row]).collect();
        let moved = |fault: &Fault| Some(Fault { row: kept.binary_search(&fault.row).ok()?, ..fault.clone() });
        let mask = BooleanArray::from(mask);
        Ok(Self {
            len: kept.len(),
            types: self.types.clone(),
            arrays: self.arrays.iter().map(|array| arrow::compute::filter(array, &mask)).collect::<Result<_, _>>()?,
            faults: self.faults.iter().filter_map(moved).collect(),
        })
    }

    /// A batch of one column, with each of `flaws` in place of the value in its row.
    pub fn spoiled(mut self, flaws: &[Fault]) -> Result<Self> {
        if flaws.is_empty() {
            return Ok(self);
        }
        let mut is_flawed = vec![false; self.len];
        flaws.iter().for_each(|flaw| is_flawed[flaw.row] = true);
        let (values, earlier) = (self.column(0), self.faults_by_row());
        let text = |row: usize| match (earlier[row].first(), values.get(row)) {
            (Some(fault), _) => fault.value.clone(),
            (None, value) => (!value.is_null()).then(|| value.to_string()),
        };
        let flaws: Vec<Fault> =
            flaws.iter().map(|flaw| Fault { column: 0, value: text(flaw.row), ..flaw.clone() }).collect();
        self.faults.retain(|fault| !is_flawed[fault.row]);
        self.faults.extend(flaws);
        self.faults.sort_by_key(|fault| fault.row);
        self.arrays[0] = arrow::compute::nullif(&self.arrays[0], &is_flawed.into())?;
        Ok(self)
    }

    /// The rows in which no value is NULL.
    pub fn without_nulls(&self) -> Result<Self> {
        self.filter(|row| self.arrays.iter().all(|array| array.is_valid(row)))
    }

    /// Batches with the same columns and no faults, as one.
    pub fn concat(batches: &[Self]) -> Result<Self> {
        let mut whole = Self::empty(batches.iter().map(|batch| batch.len).sum());
        for (column, ty) in batches.iter().take(1).flat_map(|first| first.types.iter().enumerate()) {
            let arrays: Vec<_> = batches.iter().map(|batch| batch.arrays[column].as_ref()).collect();
            whole.push(*ty, arrow::compute::concat(&arrays)?);
        }
        Ok(whole)
    }

    /// A batch with no faults, cut into even parts of at most `most` rows.
    pub fn slices(&self, most: usize) -> impl Iterator<Item = Self> {
        let size = self.len.div_ceil(self.len.div_ceil(most).max(1)).max(1);
        (0..self.len).step_by(size).map(move |first| {
            let len = size.min(self.len - first);
            let arrays = self.arrays.iter().map(|array| array.slice(first, len)).collect();
            Self { len, types: self.types.clone(), arrays, faults: Vec::new() }
        })
    }

    /// The faults of each row, by column.
    pub fn faults_by_row(&self) -> Vec<Vec<&Fault>> {
        let mut rows = vec![Vec::new(); self.len];
        self.faults.iter().for_each(|fault| rows[fault.row].push(fault));
        rows
    }

    /// Up to `most` rows as JSON objects. A value that went wrong appears as its text.
    pub fn to_json<'a>(&self, columns: impl IntoIterator<Item = &'a Column> + Clone, most: usize) -> Vec<crate::Row> {
        let (values, faults) = (self.columns(), self.faults_by_row());
        (0..self.len.min(most)).map(|row| row_to_json(columns.clone(), &values, row, &faults[row])).collect()
    }
}

/// One row as a JSON object.
pub fn row_to_json<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    values: &[Values<'_>],
    row: usize,
    faults: &[&Fault],
) -> crate::Row {
    let cell = |position: usize| match faults.iter().find(|fault| fault.column == position) {
        Some(fault) => fault.value.clone().into(),
        None => values[position].get(row).to_json(),
    };
    columns.into_iter().enumerate().map(|(position, column)| (column.name.clone(), cell(position))).collect()
}

/// Gathers rows, value by value, and cuts them into batches.
pub struct BatchBuilder {
    builders: Vec<Builder>,
    faults: Vec<Fault>,
    rows: usize,
    bytes: usize,
    scratch: String,
}

impl BatchBuilder {
    pub fn new(types: impl IntoIterator<Item = Type>) -> Self {
        let builders = types.into_iter().map(|ty| Builder::new(ty, 0)).collect();
        Self { builders, faults: Vec::new(), rows: 0, bytes: 0, scratch: String::new() }
    }

    /// Adds a value that is of the column's type already.
    #[inline(always)]
    pub fn push(&mut self, column: usize, value: Value<'_>) {
        self.builders[column].push(value);
    }

    /// Adds a value of any type, or a fault if it does not fit the column's.
    #[inline]
    pub fn convert(&mut self, column: usize, value: Value<'_>) {
        let builder = &mut self.builders[column];
        match convert(value, builder.ty(), false, &mut self.scratch) {
            Ok(converted) => builder.push(converted),
            Err(misfit) => self.fault(column, (!matches!(value, Value::Bytes(_))).then(|| value.to_string()), misfit),
        }
    }

    pub fn fault(&mut self, column: usize, value: Option<String>, misfit: Misfit) {
        self.builders[column].push(Value::Null);
        self.blame(column, value, misfit);
    }

    /// Notes a fault in a value that has been added.
    pub fn blame(&mut self, column: usize, value: Option<String>, misfit: Misfit) {
        self.faults.push(Fault { row: self.rows, column, value, misfit });
    }

    /// Ends a row of about `bytes` bytes, and says whether the batch is full.
    #[inline]
    pub fn end_row(&mut self, bytes: usize) -> bool {
        self.rows += 1;
        self.bytes += bytes + 8 * self.builders.len();
        self.rows == MOST_ROWS || self.bytes >= MOST_BYTES
    }

    /// The rows gathered so far. The builder starts again.
    pub fn take(&mut self) -> Result<Batch> {
        let mut batch = Batch { len: self.rows, faults: std::mem::take(&mut self.faults), ..Batch::default() };
        for builder in &mut self.builders {
            let ty = builder.ty();
            batch.push(ty, std::mem::replace(builder, Builder::new(ty, self.rows)).finish()?);
        }
        (self.rows, self.bytes) = (0, 0);
        Ok(batch)
    }

    /// Hands the rows gathered so far to `each`, if there are any.
    pub fn flush(&mut self, each: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        if self.rows == 0 { Ok(()) } else { each(self.take()?) }
    }
}
