//! The Riccati solvers.

use numpy::{Complex64, PyArray1};
use pyo3::prelude::*;
use upright::{Matrix, Regulator};

use crate::arrays::{Numbers, convert_matrix};
use crate::errors::guarded;
use crate::job::quietly;

/// States from which a solution takes long enough to be worth stopping.
const LARGE: usize = 150;

type Given<'a, 'py> = &'a Bound<'py, PyAny>;
type Solution<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyArray1<Complex64>>);

/// `upright.lqr` for matrices.
#[pyfunction]
#[pyo3(signature = (a, b, q, r, n = None))]
pub fn lqr<'py>(
    a: Given<'_, 'py>,
    b: Given<'_, 'py>,
    q: Given<'_, 'py>,
    r: Given<'_, 'py>,
    n: Option<Given<'_, 'py>>,
) -> PyResult<Solution<'py>> {
    solve([a, b, q, r], n, |[a, b, q, r], n| match n {
        Some(n) => upright::lqr_with_cross_term(a, b, q, r, n),
        None => upright::lqr(a, b, q, r),
    })
}

/// `upright.dlqr` for matrices.
#[pyfunction]
#[pyo3(signature = (a, b, q, r, n = None))]
pub fn dlqr<'py>(
    a: Given<'_, 'py>,
    b: Given<'_, 'py>,
    q: Given<'_, 'py>,
    r: Given<'_, 'py>,
    n: Option<Given<'_, 'py>>,
) -> PyResult<Solution<'py>> {
    solve([a, b, q, r], n, |[a, b, q, r], n| match n {
        Some(n) => upright::dlqr_with_cross_term(a, b, q, r, n),
        None => upright::dlqr(a, b, q, r),
    })
}

fn solve<'py>(
    [a, b, q, r]: [Given<'_, 'py>; 4],
    n: Option<Given<'_, 'py>>,
    solver: fn([&Matrix; 4], Option<&Matrix>) -> upright::Result<Regulator>,
) -> PyResult<Solution<'py>> {
    let python = a.py();
    let column = |values: Vec<f64>| Matrix::from_vec(values.len(), 1, values);
    let diagonal = |values: Vec<f64>| Matrix::from_diagonal(&values.into());
    let (a, b) = (Numbers::new("a", a)?.matrix(column)?, Numbers::new("b", b)?.matrix(column)?);
    let (q, r) = (Numbers::new("q", q)?.matrix(diagonal)?, Numbers::new("r", r)?.matrix(diagonal)?);
    let n = n.map(|n| Numbers::new("n", n)?.matrix(column)).transpose()?;
    let call = || solver([&a, &b, &q, &r], n.as_ref());
    let Regulator { gain, cost, poles } =
        if a.nrows() < LARGE { python.detach(|| guarded(call)) } else { quietly(python, call) }?;
    Ok((convert_matrix(python, &gain)?, convert_matrix(python, &cost)?, PyArray1::from_vec(python, poles)))
}
