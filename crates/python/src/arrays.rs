//! NumPy arrays in and out.

use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use upright::Matrix;

use crate::errors::InputError;

/// Anything that NumPy can read as numbers, row after row.
pub struct Numbers<'py> {
    array: Bound<'py, PyUntypedArray>,
    name: &'static str,
    pub values: Vec<f64>,
}

impl<'py> Numbers<'py> {
    pub fn new(name: &'static str, given: &Bound<'py, PyAny>) -> PyResult<Self> {
        Self::named(name, given, &[])
    }

    /// If `given` labels its columns with these `names`, they are taken in this order.
    pub fn named(name: &'static str, given: &Bound<'py, PyAny>, names: &[String]) -> PyResult<Self> {
        static CONVERT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if let Some(numbers) = Self::plain::<f64>(name, given).or_else(|| Self::plain::<f32>(name, given)) {
            return Ok(numbers);
        }
        let python = given.py();
        let copy = CONVERT.import(python, "upright._convert", "numbers")?.call1((given, names));
        let copy = copy
            .map_err(|error| InputError::new_err(format!("`{name}` must be real numbers: {}", error.value(python))))?;
        Self::plain::<f64>(name, &copy).ok_or_else(|| InputError::new_err(format!("`{name}` must be real numbers")))
    }

    /// An array that can be read as it lies. A subclass cannot: a masked array's buffer holds its masked values too.
    fn plain<T: Element + Into<f64>>(name: &'static str, given: &Bound<'py, PyAny>) -> Option<Self> {
        let array =
            given.cast_exact::<PyArrayDyn<T>>().ok().filter(|array| array.is_c_contiguous() && array.is_aligned())?;
        let values = array.to_vec().ok()?.into_iter().map(Into::into).collect();
        Some(Self { array: array.as_untyped().clone(), name, values })
    }

    /// `None` for one row of `width` numbers, or how many rows there are. `columns` says what they hold.
    pub fn rows(&self, width: usize, columns: impl Fn() -> String) -> PyResult<Option<usize>> {
        match *self.array.shape() {
            [] if width == 1 => Ok(None),
            [found] if found == width => Ok(None),
            [rows, found] if found == width && rows > 0 => Ok(Some(rows)),
            _ => Err(self.misshapen(&format!("({width},), or (n, {width}) for a batch: {}", columns()))),
        }
    }

    /// Checks for one row that all share, or a row for each of `rows`.
    pub fn shared_or_each(&self, rows: Option<usize>, width: usize, columns: impl Fn() -> String) -> PyResult<()> {
        match (self.rows(width, &columns), rows) {
            (Ok(found), _) if found.is_none() || found == rows => Ok(()),
            (_, Some(rows)) => Err(self.misshapen(&format!("({width},) or ({rows}, {width}): {}", columns()))),
            (_, None) => Err(self.misshapen(&format!("({width},): {}", columns()))),
        }
    }

    /// Checks for so many rows. An axis of length one may be left out.
    pub fn exactly(self, rows: usize, width: usize, columns: impl Fn() -> String) -> PyResult<Vec<f64>> {
        let long = |shape: &[usize]| shape.iter().filter(|&&length| length != 1).count();
        match self.array.shape() {
            shape if shape == [rows, width] => Ok(self.values),
            shape if shape.len() < 2 && long(&[rows, width]) < 2 && self.values.len() == rows * width => {
                Ok(self.values)
            }
            _ if rows == 1 => Err(self.misshapen(&format!("({width},): {}", columns()))),
            _ => Err(self.misshapen(&format!("({rows}, {width}): {}", columns()))),
        }
    }

    pub fn column(self) -> PyResult<Vec<f64>> {
        match self.array.shape() {
            [_] | [_, 1] => Ok(self.values),
            _ => Err(self.misshapen("(n,): a number for each row")),
        }
    }

    /// A matrix. `flat` makes one of a plain list or a lone number.
    pub fn matrix(self, flat: fn(Vec<f64>) -> Matrix) -> PyResult<Matrix> {
        match *self.array.shape() {
            [] | [_] => Ok(flat(self.values)),
            [rows, columns] => Ok(Matrix::from_row_slice(rows, columns, &self.values)),
            _ => Err(self.misshapen("that of a matrix")),
        }
    }

    fn misshapen(&self, wanted: &str) -> PyErr {
        let found = self.array.getattr("shape").map(|shape| shape.to_string()).unwrap_or_default();
        InputError::new_err(format!("`{}` has shape {found}, but its shape must be {wanted}", self.name))
    }
}

/// A copy of `values`: flat, or in so many rows.
pub fn array<'py>(python: Python<'py>, values: &[f64], rows: Option<usize>) -> PyResult<Bound<'py, PyAny>> {
    shaped(PyArray1::from_slice(python, values), rows)
}

/// A copy of `matrix`, which may be empty.
pub fn convert_matrix<'py>(python: Python<'py>, matrix: &Matrix) -> PyResult<Bound<'py, PyAny>> {
    let flat = PyArray1::from_slice(python, matrix.transpose().as_slice());
    Ok(flat.reshape([matrix.nrows(), matrix.ncols()])?.into_any())
}

/// As [`array`], without a copy.
pub fn owned(python: Python<'_>, values: Vec<f64>, rows: Option<usize>) -> PyResult<Bound<'_, PyAny>> {
    shaped(PyArray1::from_vec(python, values), rows)
}

fn shaped(flat: Bound<'_, PyArray1<f64>>, rows: Option<usize>) -> PyResult<Bound<'_, PyAny>> {
    match rows {
        Some(rows) => Ok(flat.reshape([rows, flat.len() / rows])?.into_any()),
        None => Ok(flat.into_any()),
    }
}
