//! What a fit found, and whether to trust it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::identified::Fit;
use super::record::{Interpolation, Record};
use super::solve::rms;
use super::{Candidate, Form, solve};
use crate::base::error::quoted;
use crate::base::number::percent;
use crate::base::sample::deviation;

/// What a fit found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FitSummary {
    /// The model, in words.
    pub model: String,
    /// The rows that were used.
    pub rows: usize,
    /// Each parameter's value.
    pub parameters: IndexMap<String, f64>,
    /// Each one's 95 % interval.
    pub intervals: IndexMap<String, [f64; 2]>,
    /// The parameters that the log does not determine.
    pub undetermined: Vec<String>,
    /// The root mean square error on the whole log, over all outputs.
    pub rmse: f64,
    /// The same on rows that the parameters were not fitted to.
    pub validation_rmse: f64,
    /// Which rows those are.
    pub validated_on: String,
    /// The errors of each output.
    pub outputs: IndexMap<String, OutputFit>,
    /// Whether the model can be tuned on: the fit converged, it explains the log, and the log decides its sign and size.
    pub fits: bool,
    /// Whether the log was found to be taken under feedback.
    #[serde(default)]
    pub closed_loop: bool,
    /// How the inputs are taken to move between rows.
    #[serde(default)]
    pub input_interpolation: Interpolation,
    /// The black-box forms that were compared.
    pub candidates: Vec<Candidate>,
    /// What was assumed or skipped in reading.
    pub notes: Vec<String>,
    /// Reasons for doubt. Unless the model fits, the last one says why not.
    pub warnings: Vec<String>,
}

/// How well one output is matched.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputFit {
    /// On the whole log.
    pub rmse: f64,
    /// In validation.
    pub validation_rmse: f64,
    /// The share of its variance that the model explains, apart from noise, drift and what the segments' starts give away.
    pub explained: f64,
}

pub fn summarise(fit: &Fit, record: &Record, names: &[String], closed_loop: bool) -> FitSummary {
    let (mut outputs, mut warnings) = (IndexMap::new(), fit.warnings.clone());
    for (((name, measured), residuals), unseen) in
        names.iter().zip(&record.outputs).zip(&fit.residuals).zip(&fit.unseen_residuals)
    {
        let measured = solve::misfit(std::slice::from_ref(&record.times), &[fit.drift], measured);
        let variance =
            measured.chunks(fit.segment).map(|part| deviation(part).powi(2) * part.len() as f64).sum::<f64>()
                / measured.len() as f64;
        // No model explains white noise, but it must leave something to explain.
        let error = rms(residuals).powi(2);
        let noise = error - solve::dot(residuals, &residuals[1..]).max(0.0) / residuals.len() as f64;
        let explained =
            (1.0 - (error - noise.min(0.8 * variance)) / (variance - noise.min(0.8 * variance))).clamp(0.0, 1.0);
        let explained = if explained.is_nan() { 0.0 } else { explained };
        let own = OutputFit { rmse: error.sqrt(), validation_rmse: rms(unseen), explained };
        if own.validation_rmse.is_nan() || own.validation_rmse > (3.0 * own.rmse).max(0.2 * variance.sqrt()) {
            warnings.push(format!("`{name}` is predicted poorly in validation, so do not trust the model beyond this log: log a longer run, with more changes of the input"));
        }
        outputs.insert(name.clone(), own);
    }
    let undetermined: Vec<_> = fit.estimates.iter().filter(|one| !one.determined).map(|one| one.name.clone()).collect();
    // Feedback hides disturbances that the open-loop model's error shows in full, so there its precision counts.
    let is_precise = closed_loop
        && fit.form.is_some()
        && fit
            .estimates
            .iter()
            .all(|one| !one.name.starts_with("gain") || one.interval[1] - one.interval[0] < 0.6 * one.value.abs());
    let poor_fit = outputs.iter().find(|(_, own)| own.explained < 0.75 && !is_precise).map(|(name, own)| {
        format!("no model fits: the best explains {} of `{name}`. Check the columns, or give `--model` equations that have the missing effects and offsets", percent(own.explained))
    });
    let divergence = (!fit.is_converged).then(|| {
        "the fit did not converge, so its parameters are only where the search stopped: start them nearer, fit fewer, or give a shorter `--segment`".to_string()
    });
    let is_unvalidated = warnings.len() > fit.warnings.len();
    let is_arbitrary = fit.form == Some(Form::StateSpace) && is_unvalidated && !undetermined.is_empty();
    let undecided = fit.rejection.clone().or_else(|| {
        is_arbitrary.then(|| {
            format!(
                "the log cannot decide {}, and the model predicts poorly: log each input's steps up and down",
                quoted(&undetermined)
            )
        })
    });
    // The most likely cause comes first.
    let causes = match (closed_loop, fit.form) {
        (true, _) | (_, None) => [undecided, divergence, poor_fit],
        (false, Some(_)) => [poor_fit, undecided, divergence],
    };
    let rejection = causes.into_iter().flatten().next();
    if !undetermined.is_empty() && rejection.is_none() {
        warnings.push(format!("the log cannot determine {}: fit fewer parameters, or log a run that moves the plant more. A starter study assumes ±50 %", quoted(&undetermined)));
    }
    let fits = rejection.is_none();
    warnings.extend(rejection);
    FitSummary {
        model: fit.description.clone(),
        rows: record.rows(),
        parameters: fit.estimates.iter().map(|one| (one.name.clone(), one.value)).collect(),
        intervals: fit.estimates.iter().map(|one| (one.name.clone(), one.interval)).collect(),
        undetermined,
        rmse: rms(&outputs.values().map(|own| own.rmse).collect::<Vec<_>>()),
        validation_rmse: rms(&outputs.values().map(|own| own.validation_rmse).collect::<Vec<_>>()),
        fits,
        closed_loop,
        input_interpolation: fit.interpolation,
        validated_on: String::new(),
        candidates: fit.candidates.clone(),
        notes: Vec::new(),
        outputs,
        warnings,
    }
}
