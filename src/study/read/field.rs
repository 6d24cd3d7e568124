//! TOML values that know where they were written, and read themselves with errors that point there.

use std::sync::Arc;

use indexmap::IndexMap;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::error::{Error, Result, unknown};
use crate::base::limits;
use crate::base::number::brief;
use crate::base::source::{Place, Source, Text};
use crate::linear::Matrix;
use crate::model::Expression;
use crate::simulate::Draw;

/// A value and its key. The items of a list share its key.
#[derive(Clone, Debug)]
pub struct Field {
    pub key: Text,
    pub value: Value,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Value {
    Whole(i128),
    Number(f64),
    Text(String),
    Truth(bool),
    List(Vec<Field>),
    Table(Table),
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub fields: IndexMap<String, Field>,
    pub place: Place,
}

impl Table {
    pub fn parse(source: &Arc<Source>) -> Result<Self> {
        let root = DeTable::parse(&source.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let line = source.text[source.text.floor_char_boundary(span.start)..].lines().next().unwrap_or_default();
            let advice = match () {
                () if line.contains(['“', '”', '‘']) => "; write plain quotes, not curly ones",
                () if line.contains('\u{a0}') => "; replace the no-break space (U+00A0) with a plain one",
                () => "",
            };
            Place::new(source, span).error(format!("this is not valid TOML: {}{advice}", error.message()))
        })?;
        Self::convert(source, root.get_ref(), Place::new(source, 0..0))
    }

    fn convert(source: &Arc<Source>, table: &DeTable, place: Place) -> Result<Self> {
        let field = |(key, value): (&Spanned<toml::de::DeString>, _)| {
            let key = Text { value: key.get_ref().to_string(), place: Place::new(source, key.span()) };
            Ok((key.value.clone(), Field::convert(source, key, value)?))
        };
        Ok(Self { fields: table.iter().map(field).collect::<Result<_>>()?, place })
    }

    /// Refuses any other key.
    pub fn allow(&self, keys: &[&str]) -> Result<()> {
        match self.fields.values().find(|field| !keys.contains(&field.key.value.as_str())) {
            Some(field) => Err(field.key.place.error(unknown("key", &field.key.value, keys))),
            None => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Field> {
        self.fields.get(key)
    }

    /// A field's value, if it is there.
    pub fn read<'a, T>(&'a self, key: &str, read: impl FnOnce(&'a Field) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// A field that must be there. `example` shows a value for it.
    pub fn require(&self, key: &str, example: &str) -> Result<&Field> {
        self.get(key).ok_or_else(|| self.place.error(format!("`{key}` is missing: add it, as in `{key} = {example}`")))
    }

    /// A table inside this one, or an empty one.
    pub fn section(&self, key: &str) -> Result<Self> {
        Ok(self
            .read(key, Field::table)?
            .cloned()
            .unwrap_or_else(|| Self { place: self.place.clone(), ..Self::default() }))
    }

    /// A table such as `noise = { x = 0.1 }`, as a value or none for each of `names`, which are `what`s.
    pub fn by_name<T>(
        &self,
        key: &str,
        what: &str,
        names: &[String],
        read: impl Fn(&Field) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let example = |field: &Field| {
            field.error(format!(
                "must be a table by {what}, as in `{key} = {{ {} = … }}`",
                names.first().map_or("x", |name| name)
            ))
        };
        let empty = Self::default();
        let table = self.read(key, |field| field.table().map_err(|_| example(field)))?.unwrap_or(&empty);
        if let Some(field) = table.fields.values().find(|field| !names.contains(&field.key.value)) {
            return Err(field.key.place.error(unknown(what, &field.key.value, names)));
        }
        names.iter().map(|name| table.read(name, &read)).collect()
    }

    /// Takes `changes` in. A key among `tables_by_name` merges entry by entry, and any other value replaces.
    pub fn merge(&mut self, changes: &Self, tables_by_name: &[&str]) {
        for (key, change) in &changes.fields {
            match (self.fields.get_mut(key).map(|field| &mut field.value), &change.value) {
                (Some(Value::Table(own)), Value::Table(other)) if tables_by_name.contains(&key.as_str()) => {
                    own.fields.extend(other.fields.clone())
                }
                _ => drop(self.fields.insert(key.clone(), change.clone())),
            }
        }
    }
}

impl Field {
    fn convert(source: &Arc<Source>, key: Text, value: &Spanned<DeValue>) -> Result<Self> {
        let place = Place::new(source, value.span());
        let out_of_range = || place.error("this number is out of range");
        let value = match value.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(whole) => {
                Value::Whole(i128::from_str_radix(whole.as_str(), whole.radix()).map_err(|_| out_of_range())?)
            }
            DeValue::Float(number) => Value::Number(number.as_str().parse().map_err(|_| out_of_range())?),
            DeValue::Boolean(truth) => Value::Truth(*truth),
            DeValue::Datetime(_) => {
                return Err(place.error("no setting takes a date or a clock time: give seconds as a number"));
            }
            DeValue::Array(items) => {
                Value::List(items.iter().map(|item| Self::convert(source, key.clone(), item)).collect::<Result<_>>()?)
            }
            DeValue::Table(table) => Value::Table(Table::convert(source, table, place.clone())?),
        };
        Ok(Self { key, value, place })
    }

    /// Bad input here. The message follows the field's key.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        self.place.error(format!("`{}` {message}", self.key.value))
    }

    pub fn table(&self) -> Result<&Table> {
        if let Value::Table(table) = &self.value { Ok(table) } else { Err(self.error("must be a table")) }
    }

    pub fn list(&self) -> Result<&[Self]> {
        if let Value::List(items) = &self.value {
            Ok(items)
        } else {
            Err(self.error("must be a list in square brackets"))
        }
    }

    /// Each item of a list that is not empty.
    pub fn each<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        match self.list()? {
            [] => Err(self.error("must not be empty")),
            items => items.iter().map(read).collect(),
        }
    }

    pub fn text(&self) -> Result<Text> {
        let Value::Text(value) = &self.value else { return Err(self.error("must be text in quotes")) };
        Ok(Text { value: value.clone(), place: self.place.clone() })
    }

    pub fn is_text(&self, word: &str) -> bool {
        matches!(&self.value, Value::Text(text) if text == word)
    }

    pub fn truth(&self) -> Result<bool> {
        if let Value::Truth(truth) = self.value { Ok(truth) } else { Err(self.error("must be `true` or `false`")) }
    }

    /// The value that goes with one of the named `options`.
    pub fn choice<T: Copy>(&self, options: &[(&str, T)]) -> Result<T> {
        let word = self.text()?.value;
        let found = options.iter().find(|(name, _)| *name == word).map(|&(_, value)| value);
        found.ok_or_else(|| self.place.error(unknown(&self.key.value, &word, options.iter().map(|(name, _)| name))))
    }

    /// A finite number, which may be written as an expression such as `"14*deg"`.
    pub fn number(&self) -> Result<f64> {
        match self.value {
            Value::Whole(whole) => Ok(whole as f64),
            Value::Number(number) if number.abs() <= 1e100 => Ok(number),
            Value::Number(number) => Err(self.error(format!("is {number:e}, but must be a finite number below 1e100"))),
            Value::Text(_) => self.expression()?.constant(),
            _ => Err(self.error("must be a number")),
        }
    }

    pub fn positive(&self) -> Result<f64> {
        self.number()
            .and_then(|number| if number >= 1e-100 { Ok(number) } else { Err(self.error("must be greater than zero")) })
    }

    pub fn not_negative(&self) -> Result<f64> {
        self.number()
            .and_then(|number| if number >= 0.0 { Ok(number.abs()) } else { Err(self.error("cannot be negative")) })
    }

    /// A whole number from `least` to `most`.
    pub fn whole(&self, least: usize, most: usize) -> Result<usize> {
        let number = self.number()?;
        if number.fract() != 0.0 || number < least as f64 || number > most as f64 {
            return Err(self.error(format!("must be a whole number from {least} up to the limit of {most}")));
        }
        Ok(number as usize)
    }

    /// A duration, as a count of periods.
    pub fn periods(&self, period: f64) -> Result<usize> {
        match (self.positive()? / period).round() {
            0.0 => Err(self.error(format!("is shorter than the period of {} s", brief(period)))),
            steps if steps > limits::PERIODS as f64 => Err(self.error(format!(
                "is {} periods, over the limit of {} steps: shorten it, or lengthen the period",
                brief(steps),
                limits::PERIODS
            ))),
            steps => Ok(steps as usize),
        }
    }

    /// Text, or a number that stands for itself.
    pub fn expression(&self) -> Result<Expression> {
        match &self.value {
            Value::Text(_) => Expression::parse(self.text()?),
            Value::Whole(_) | Value::Number(_) => {
                Expression::parse(Text { value: format!("{:?}", self.number()?), place: self.place.clone() })
            }
            _ => Err(self.error("must be a number, or an expression in quotes")),
        }
    }

    /// `[low, high]`, each read by `read`.
    pub fn pair(&self, read: impl Fn(&Self) -> Result<f64>) -> Result<(f64, f64)> {
        let Ok([low, high]) = self.list() else { return Err(self.error("must be a range, `[low, high]`")) };
        let (low, high) = (read(low)?, read(high)?);
        if low <= high { Ok((low, high)) } else { Err(self.error("is a range, so its lower end must come first")) }
    }

    /// A number, `[low, high]` or `{ mean = …, deviation = … }`, with its values read by `read`.
    pub fn draw(&self, read: impl Fn(&Self) -> Result<f64>) -> Result<Draw> {
        match &self.value {
            Value::List(_) => self.pair(read).map(|(low, high)| Draw::between(low, high)),
            Value::Table(normal) => {
                normal.allow(&["mean", "deviation"])?;
                let (mean, deviation) =
                    (read(normal.require("mean", "0")?)?, normal.require("deviation", "0.1")?.not_negative()?);
                Ok(if deviation > 0.0 { Draw::Normal { mean, deviation } } else { Draw::Fixed(mean) })
            }
            _ => read(self).map(Draw::Fixed),
        }
    }

    /// Rows of one length. A flat list is one row, and a lone value is one entry.
    pub fn rows<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<Vec<T>>> {
        let rows = match &self.value {
            Value::List(items) if items.iter().any(|item| matches!(item.value, Value::List(_))) => {
                self.each(|row| row.each(&read))?
            }
            Value::List(_) => vec![self.each(read)?],
            _ => vec![vec![read(self)?]],
        };
        match rows.iter().position(|row| row.len() != rows[0].len()) {
            Some(odd) => Err(self.list()?[odd].error(format!(
                "has {} entries in this row, but {} in its first",
                rows[odd].len(),
                rows[0].len()
            ))),
            None => Ok(rows),
        }
    }

    /// Rows that must have `shape`, for a reason that `meaning` gives. A flat list may stand for one column too.
    pub fn shaped<T>(
        &self,
        shape: (usize, usize),
        meaning: &str,
        read: impl Fn(&Self) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let rows = self.rows(read)?;
        match (rows.len(), rows[0].len()) {
            found if found == shape => Ok(rows),
            (1, count) if (count, 1) == shape => Ok(rows.into_iter().flatten().map(|entry| vec![entry]).collect()),
            (high, wide) => {
                Err(self.error(format!("is {high} × {wide}, but must be {} × {}: {meaning}", shape.0, shape.1)))
            }
        }
    }

    /// A square matrix over `names`: its diagonal as a list or a table by name, or the whole of it.
    pub fn weights(&self, what: &str, names: &[String]) -> Result<Matrix> {
        let (n, listed) = (names.len(), names.join(", "));
        if let Value::Table(_) = self.value {
            let holder = Table { fields: [(self.key.value.clone(), self.clone())].into(), place: self.place.clone() };
            let diagonal = holder.by_name(&self.key.value, what, names, Self::number)?;
            return Ok(Matrix::from_fn(n, n, |i, j| diagonal[i].filter(|_| i == j).unwrap_or(0.0)));
        }
        let rows = self.rows(Self::number)?;
        match (rows.len(), rows[0].len()) {
            shape if shape == (n, n) => Ok(Matrix::from_row_iterator(n, n, rows.concat())),
            (1, count) if count == n => Ok(Matrix::from_diagonal(&rows.concat().into())),
            (high, wide) => {
                let found = if high == 1 { format!("has {wide} entries") } else { format!("is {high} × {wide}") };
                Err(self
                    .error(format!("{found}, but needs {n}, one for each {what} ({listed}), or a {n} × {n} matrix")))
            }
        }
    }
}
