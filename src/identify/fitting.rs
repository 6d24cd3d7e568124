//! The steps from a table to a fitted plant: checks, the choice of method, and the summary.

use super::feedback::{Feedback, detect_feedback, is_simultaneous};
use super::grey_box::GreyBox;
use super::identified::Fit;
use super::model_file::choose_names;
use super::record::{Check, Record};
use super::settings::Settings;
use super::solve::rms;
use super::summary::summarise;
use super::{FitSummary, Form, Identified, Identify, Interpolation, Measurements, low_order, state_space};
use crate::base::error::{Error, Result, quoted, unknown};
use crate::base::limits;
use crate::sheet::Sheet;
use crate::study::ModelFile;

/// The share of a log that is fitted for validation on the rest.
const TRAINED: f64 = 0.7;
/// The share of the output that a low-order form must explain, or a state-space model is tried too.
const SUFFICIENT_SHARE: f64 = 0.99;

/// The names of the inputs and of the measured outputs, in the model.
type Names = [Vec<String>; 2];

impl Identify {
    pub(super) fn fit_sheet(&self, sheet: Sheet) -> Result<Identified> {
        let file = self.model.as_ref().map(ModelFile::read).transpose()?;
        let (mut record, mut labels, mut notes) = self.read(sheet)?;
        let mut other =
            self.check.as_ref().map(|log| self.read(log.sheet(self.encoding.as_deref())?)).transpose()?.map(
                |(other, _, own)| {
                    notes.extend(own.into_iter().filter(|note| note.starts_with("skipped") || note.contains(" gap")));
                    other
                },
            );
        let prepended_count = self.apply_initial_input(&mut record, &mut notes)?;
        self.check_signals(&record, &labels)?;
        if let Some(file) = &file {
            let order = match_signals(&labels[..self.inputs.len()], &file.model.inputs, "input", true)?;
            let pairs = labels.iter().zip(order.iter().map(|&input| &file.model.inputs[input]));
            notes.extend(describe_renamings(pairs));
            labels.splice(..order.len(), reorder(labels[..order.len()].to_vec(), &order));
            for record in [&mut record].into_iter().chain(&mut other) {
                record.inputs = reorder(std::mem::take(&mut record.inputs), &order);
            }
        }

        // A few rows after a gap could not settle that piece's state.
        let split_row = (TRAINED * record.rows() as f64) as usize;
        let held_out = record
            .breaks
            .iter()
            .copied()
            .find(|&row| row.abs_diff(split_row) < 16 && 2 * row > split_row)
            .unwrap_or(split_row);
        let feedback = detect_feedback(&record);
        let settings = Settings {
            check: other.as_ref().map_or(Check::Rest(held_out), Check::Other),
            interpolations: self.list_interpolations(&record, feedback.is_some_and(|found| found.direction != 0.0)),
            has_feedback: feedback.is_some(),
        };
        let (mut fit, names) = match &file {
            Some(file) => self.fit_equations(file, &record, &settings, &labels, &mut notes)?,
            None => self.fit_black_box(&record, &settings, &labels)?,
        };
        if let Some(feedback) = feedback {
            judge_feedback(&mut fit, feedback, &labels[feedback.input], &mut notes);
        }
        if fit.interpolation == Interpolation::Linear && self.input_interpolation.is_none() {
            notes.push(
                "the input is taken to follow a straight line between rows, which fits better than a held one".into(),
            );
        }
        let validated_on = match &self.check {
            Some(Measurements::File(path)) => path.display().to_string(),
            Some(Measurements::Columns(_)) => "a second log".into(),
            None => format!("the last {} rows", record.rows() - held_out),
        };
        if prepended_count > 0 {
            fit.residuals.iter_mut().for_each(|residuals| drop(residuals.drain(..prepended_count)));
            let mut logged = record.rest(prepended_count);
            // The starter study takes its limits from the inputs, whose range includes the initial ones.
            logged.inputs.iter_mut().zip(&record.inputs).for_each(|(input, whole)| input[0] = whole[0]);
            record = logged;
        }
        let summary = FitSummary { notes, validated_on, ..summarise(&fit, &record, &names[1], feedback.is_some()) };
        Ok(Identified { summary, record, form: fit.form, fit, names })
    }

    /// Puts `initial_input` before the `record`, and returns the number of rows that it adds.
    fn apply_initial_input(&self, record: &mut Record, notes: &mut Vec<String>) -> Result<usize> {
        if self.initial_input.is_empty() {
            return Ok(0);
        }
        if self.initial_input.len() != self.inputs.len() || !self.initial_input.iter().all(|value| value.abs() < 1e30) {
            return Err(Error::input(format!(
                "`--initial-input` is {:?}, and must be a finite number for each of the {} inputs",
                self.initial_input,
                self.inputs.len()
            )));
        }
        let (row_count, note) = record.prepend_rest(&self.initial_input);
        notes.extend(note);
        Ok(row_count)
    }

    /// Refuses signals that never change. The user's own equations can be fitted to a free response.
    fn check_signals(&self, record: &Record, labels: &[String]) -> Result<()> {
        let (inputs, outputs) = labels.split_at(self.inputs.len());
        let is_constant = |(_, signal): &(&String, &Vec<f64>)| signal.iter().all(|&value| value == signal[0]);
        if let Some((label, _)) = outputs.iter().zip(&record.outputs).find(is_constant) {
            return Err(Error::input(format!("the output `{label}` never changes, so there is nothing to fit")));
        }
        match inputs.iter().zip(&record.inputs).find(is_constant).filter(|_| self.model.is_none()) {
            Some((label, _)) => Err(Error::input(format!(
                "the input `{label}` never changes, so the log cannot determine a gain: start logging before the step, or \
                 give its value before the log with `--initial-input`"
            ))),
            None => Ok(()),
        }
    }

    /// A linear input is worth trying unless it is a digital command or one step, or the log is too fine to tell.
    fn list_interpolations(&self, record: &Record, is_digital: bool) -> Vec<Interpolation> {
        let may_be_smooth = record.has_changing_input() || !record.is_single_step();
        match self.input_interpolation {
            Some(given) => vec![given],
            None if !is_digital && may_be_smooth && record.sample().1 == 1 => {
                vec![Interpolation::Hold, Interpolation::Linear]
            }
            None => vec![Interpolation::Hold],
        }
    }

    fn fit_equations(
        &self,
        file: &ModelFile,
        record: &Record,
        settings: &Settings,
        labels: &[String],
        notes: &mut Vec<String>,
    ) -> Result<(Fit, Names)> {
        let (model, output_labels) = (&file.model, &labels[self.inputs.len()..]);
        let setup = GreyBox {
            file,
            parameters: file.operating.parameters.clone(),
            fitted: self.find_fitted_parameters(file)?,
            outputs: match_signals(output_labels, &model.outputs, "output", false)?,
            segment: self.segment,
        };
        let outputs: Vec<String> = setup.outputs.iter().map(|&output| model.outputs[output].clone()).collect();
        notes.extend(describe_renamings(output_labels.iter().zip(&outputs)));
        Ok((setup.fit(record, settings)?, [model.inputs.clone(), outputs]))
    }

    fn fit_black_box(&self, record: &Record, settings: &Settings, labels: &[String]) -> Result<(Fit, Names)> {
        let is_low_order = self.form.is_some_and(|form| form != Form::StateSpace);
        let fault = match () {
            () if !self.fit.is_empty() || self.segment.is_some() => {
                "`--fit` and `--segment` need your own equations: give `--model`".into()
            }
            () if is_low_order && (labels.len() > 2 || self.order.is_some()) => {
                "`--order`, and several inputs or outputs, need `--form state-space`, which is then the default".into()
            }
            () if let Some(order) = self.order.filter(|order| !(1..=limits::FITTED_ORDER).contains(order)) => {
                format!("`--order` is {order}, and must be from 1 to {}", limits::FITTED_ORDER)
            }
            () if labels.len() > limits::FITTED_SIGNALS => {
                format!(
                    "a black-box model has at most {} inputs and outputs, and {} are given",
                    limits::FITTED_SIGNALS,
                    labels.len()
                )
            }
            () => String::new(),
        };
        if !fault.is_empty() {
            return Err(Error::input(fault));
        }
        let fit_state_space = || {
            let names = choose_names(labels, self.inputs.len(), true);
            Ok((state_space::fit(record, settings, self.order, &names)?, names))
        };
        if labels.len() > 2 || self.order.is_some() || self.form == Some(Form::StateSpace) {
            return fit_state_space();
        }
        let names = choose_names(labels, 1, false);
        let fit = low_order::fit(record, settings, self.form, [&names[0][0], &names[1][0]]);
        let summary = summarise(&fit, record, &names[1], settings.has_feedback);
        // One step cannot tell a further slow mode from drift.
        if self.form.is_none()
            && summary.outputs[0].explained < SUFFICIENT_SHARE
            && !record.is_single_step()
            && !is_simultaneous(record)
            && let Ok((higher, names)) = fit_state_space()
            && summarise(&higher, record, &names[1], settings.has_feedback).fits
        {
            let [fitted_ratio, unseen_ratio] =
                [rms(&higher.residuals[0]) / summary.rmse, rms(&higher.unseen_residuals[0]) / summary.validation_rmse];
            if !summary.fits && unseen_ratio < 1.0 || fitted_ratio.max(unseen_ratio) < 0.7 {
                return Ok((higher, names));
            }
        }
        Ok((fit, names))
    }

    /// The indices of the parameters to fit.
    fn find_fitted_parameters(&self, ModelFile { model, .. }: &ModelFile) -> Result<Vec<usize>> {
        let fault = match () {
            () if self.fit.is_empty() => {
                format!("name the parameters to fit with `--fit`, from {}", quoted(&model.parameters))
            }
            () if self.form.is_some() || self.order.is_some() => {
                "`--form` or `--order`, and `--model`, both give the model: keep one".into()
            }
            () if model.discrete.contains(&true) => {
                "a model with discrete states cannot be fitted: write them as continuous ones".into()
            }
            () if self.segment.is_some_and(|seconds| !(1e-15..1e15).contains(&seconds)) => {
                "`--segment` must be a positive number of seconds".into()
            }
            () => {
                let find_index = |name: &String| {
                    model
                        .parameters
                        .iter()
                        .position(|own| own == name.trim())
                        .ok_or_else(|| Error::input(unknown("parameter", name, &model.parameters)))
                };
                return Ok(self
                    .fit
                    .iter()
                    .map(find_index)
                    .collect::<Result<indexmap::IndexSet<_>>>()?
                    .into_iter()
                    .collect());
            }
        };
        Err(Error::input(fault))
    }
}

/// Rejects a `fit` whose log shows only the controller behind the input `label`, and otherwise notes the `feedback`.
fn judge_feedback(fit: &mut Fit, feedback: Feedback, label: &str, notes: &mut Vec<String>) {
    // A stable plant under negative feedback has the opposite sign to its controller, whose inverse has the same.
    let is_low_order = fit.form.is_some_and(|form| form != Form::StateSpace);
    let is_inverse = is_low_order && fit.estimates[0].value * feedback.direction > 0.0;
    if feedback.is_excited && !is_inverse {
        if is_low_order && !fit.estimates[0].determined {
            fit.rejection = Some(format!(
                "the log cannot decide the plant's gain: it was taken under feedback, and too little but the outputs moves \
                 `{label}`. Log larger changes of the set point"
            ));
        }
        notes.push(format!(
            "the log was taken under feedback: `{label}` follows the outputs, and its other changes show the plant"
        ));
        return;
    }
    let message = format!(
        "the log shows the controller, and not the plant: it was taken under feedback, and nothing but the outputs moves \
         `{label}`. Log changes of the set point, add a signal to the input, or open the loop"
    );
    // Known structure can determine a parameter that a black box could not.
    if fit.form.is_none() && fit.estimates.iter().all(|one| one.determined) {
        fit.warnings.push(message);
    } else {
        fit.rejection = Some(message);
    }
}

/// `items`, each moved to its entry of `indices`.
fn reorder<T>(items: Vec<T>, indices: &[usize]) -> Vec<T> {
    let mut sorted: Vec<_> = indices.iter().zip(items).collect();
    sorted.sort_by_key(|&(index, _)| index);
    sorted.into_iter().map(|(_, item)| item).collect()
}

fn describe_renamings<'a>(pairs: impl Iterator<Item = (&'a String, &'a String)>) -> impl Iterator<Item = String> {
    pairs.filter(|(label, name)| label != name).map(|(label, name)| format!("`{label}` is the model's `{name}`"))
}

/// Which of the model's signals each column is: by name if all match, and else in order, if no name says otherwise.
fn match_signals(labels: &[String], names: &[String], what: &str, needs_all: bool) -> Result<Vec<usize>> {
    let by_name = |label: &String| {
        names
            .iter()
            .position(|name| name == label)
            .or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(label)))
    };
    let is_in_order = labels.iter().enumerate().all(|(index, label)| by_name(label).is_none_or(|own| own == index));
    match labels.iter().map(by_name).collect::<Option<indexmap::IndexSet<_>>>() {
        Some(indices) if indices.len() == labels.len() && (!needs_all || indices.len() == names.len()) => {
            Ok(indices.into_iter().collect())
        }
        _ if labels.len() == names.len() && is_in_order => Ok((0..names.len()).collect()),
        _ => Err(Error::input(format!(
            "the model's {what}s are {}: give a column for each in that order{}",
            quoted(names),
            if needs_all { "" } else { ", or list the measured ones as its `outputs`" }
        ))),
    }
}
