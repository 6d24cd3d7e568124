//! The controller's side: it answers each of the rig's samples, and leaves the rig safe however the run ends.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use upright_graph::{Function, Graph};

use super::compute_timeout;
use super::handshake::{Handshake, RoundTrip, perform_handshake};
use super::link::{Heard, Link};
use super::log::Log;
use super::message::Message;
use super::port::open_port;
use super::timing::LinkTiming;
use crate::base::error::{Error, Result, unknown};
use crate::base::number::{brief, significant};
use crate::controller::{Control, Controller, HOLD, Running};
use crate::model::{Expression, Names};

/// A link that is too slow for the period stops the run if more than `HOLD` of so many first periods are missed.
const TRIAL_PERIODS: u64 = 20;

/// How to drive a rig.
#[derive(Clone, Copy, Debug)]
pub struct Drive<'a> {
    /// The serial port's path or name.
    pub port: &'a str,
    /// Its rate.
    pub baud: u32,
    /// Expressions of `t`, each as `OUTPUT = …`. The name may be left out where there is no choice.
    pub references: &'a [String],
    /// Seconds after which to stop.
    pub duration: Option<f64>,
    /// The CSV file to write, which must not exist.
    pub log: &'a Path,
    /// Setting this stops the run.
    pub interrupted: &'a AtomicBool,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The duration was up, or the rig ended the run.
    Finished,
    /// It was told to.
    Interrupted,
    /// The cause, in words.
    Fault(String),
}

/// How a run went.
#[derive(Clone, Debug)]
pub struct Driven {
    /// Why it stopped.
    pub ending: Ending,
    /// Whether the safe command could be sent.
    pub left_safe: bool,
    /// Samples that were answered.
    pub samples: u64,
    /// Periods whose sample was lost, or whose command came too late.
    pub missed: u64,
    /// Lines that were no message.
    pub garbled: u64,
    /// Why periods were missed, if the link is too slow for the period and the ending does not say so.
    pub warning: Option<String>,
    /// From reading a sample to having written its command.
    reply: Latency,
    /// From sending a sample to having its command, as the rig measured it.
    rig_latency: Latency,
    timing: LinkTiming,
}

#[derive(Clone, Copy, Debug, Default)]
struct Latency {
    count: f64,
    total: f64,
    longest: f64,
}

impl Latency {
    fn add(&mut self, seconds: f64) {
        *self = Self { count: self.count + 1.0, total: self.total + seconds, longest: self.longest.max(seconds) };
    }
}

impl Driven {
    /// Its figures, each with a label.
    pub(crate) fn facts(&self) -> Vec<(String, String)> {
        let latency =
            |Latency { count, total, longest }| match [total / count, longest].map(|time| significant(1e3 * time, 3)) {
                [mean, longest] if count > 0.0 => format!("{mean} ms on average, and {longest} ms at most"),
                _ => "not measured".into(),
            };
        let round_trip =
            self.timing.round_trip.map(|trip| format!("{} ms in the handshake", significant(1e3 * trip.seconds, 3)));
        let facts = [
            ("samples", self.samples.to_string()),
            ("missed periods", self.missed.to_string()),
            ("garbled lines", self.garbled.to_string()),
            ("round trip", round_trip.unwrap_or("not measured".into())),
            ("latency here", latency(self.reply)),
            ("latency at the rig", latency(self.rig_latency)),
            ("safe command", if self.left_safe { "sent" } else { "NOT sent: the rig's own watchdog must act" }.into()),
        ];
        facts.map(|(label, value)| (label.into(), value)).into()
    }
}

impl Controller {
    /// Runs against a rig until the run ends, and then sends the safe command if it still can.
    ///
    /// # Errors
    /// If the run cannot begin: a reference is at fault, the log or the port cannot be opened, or the rig does not
    /// answer or is another one. Whatever goes wrong later is the [`Ending`].
    pub fn drive(&self, drive: Drive) -> Result<Driven> {
        if drive.duration.is_some_and(|seconds| seconds.is_nan() || seconds <= 0.0) {
            return Err(Error::input("the duration must be greater than zero"));
        }
        let reference = self.reference(drive.references)?;
        // The log comes first, since the handshake takes the rig out of manual control.
        let log = Log::create(drive.log, self)?;
        let (link, running, round_trip) = self.connect(drive).inspect_err(|_| drop(std::fs::remove_file(drive.log)))?;

        let driven = Driven {
            ending: Ending::Finished,
            left_safe: false,
            samples: 0,
            missed: 0,
            garbled: 0,
            warning: None,
            reply: Latency::default(),
            rig_latency: Latency::default(),
            timing: LinkTiming { period: self.period, baud: drive.baud, round_trip },
        };
        let mut session = Session { controller: self, running, reference, link, log, driven, exchange_bytes: 0 };
        let ending = session.run(drive.duration.unwrap_or(f64::INFINITY)).unwrap_or_else(Ending::Fault);
        let left_safe = session.link.send_last(&Message::Stop { safe: self.safe_commands(&self.limits) }).is_ok();
        let ending = match (ending, session.log.finish()) {
            (Ending::Finished | Ending::Interrupted, Err(fault)) => Ending::Fault(fault),
            (ending, _) => ending,
        };
        let diagnosis = session.diagnose_missed_periods();
        let warning = diagnosis.filter(|cause| !matches!(&ending, Ending::Fault(fault) if fault.contains(cause)));
        Ok(Driven { ending, left_safe, warning, ..session.driven })
    }

    /// From the time to every output's reference.
    fn reference(&self, given: &[String]) -> Result<Function> {
        let graph = Graph::new();
        let (time, mut names, mut values) =
            (graph.variable(), Names::new(&graph), graph.constants(&self.operating_outputs));
        names.define("t", time);
        for text in given {
            let named = text
                .split_once('=')
                .filter(|(name, rest)| upright_graph::is_name(name.trim()) && !rest.starts_with('='));
            let (output, formula) = match (named, &self.tracked[..], self.outputs.len()) {
                (Some((name, formula)), ..) => {
                    let found = self.outputs.iter().position(|output| output == name.trim());
                    (found.ok_or_else(|| Error::input(unknown("output", name.trim(), &self.outputs)))?, formula)
                }
                (None, &[only], _) => (only, &text[..]),
                (None, _, 1) => (0, &text[..]),
                _ => {
                    return Err(Error::input(format!(
                        "name the reference's output, as in \"{} = {text}\"",
                        self.outputs[0]
                    )));
                }
            };
            let value = Expression::generated(formula).and_then(|formula| names.evaluate(&formula));
            values[output] = value.map_err(|error| error.during(format!("the reference `{text}`")))?;
        }
        Ok(Function::new(&graph, &[time], &values))
    }

    fn connect<'a>(&self, drive: Drive<'a>) -> Result<(Link<'a>, Running, Option<RoundTrip>)> {
        let (mut link, mut running) = (Link::new(open_port(drive.port, drive.baud)?, drive.interrupted), self.start());
        let take_over = |Handshake { manual, round_trip }| {
            if !manual.is_empty() {
                running.take_over(&manual)?;
            }
            Ok(round_trip)
        };
        // This may be another rig, for which the controller's safe commands are not safe.
        let round_trip = perform_handshake(self, &mut link, drive)
            .and_then(take_over)
            .inspect_err(|_| drop(link.send_last(&Message::Stop { safe: Vec::new() })))?;
        Ok((link, running, round_trip))
    }
}

struct Session<'a> {
    controller: &'a Controller,
    running: Running,
    reference: Function,
    link: Link<'a>,
    log: Log,
    driven: Driven,
    /// The bytes of the last sample and its command.
    exchange_bytes: usize,
}

impl Session<'_> {
    /// An error is a fault, in words.
    fn run(&mut self, duration: f64) -> std::result::Result<Ending, String> {
        let (lost, period) = (|error| format!("the port was lost: {error}"), self.controller.period);
        self.link.send(&Message::Start).map_err(lost)?;
        let (mut expected, mut elapsed, mut troubles, mut deadline) =
            (0_u32, 0_u64, 0, Instant::now() + compute_timeout(period));
        let mut late_streak = 0;
        loop {
            let bytes_before = self.link.count_bytes();
            let trouble = match self.link.listen(deadline).map_err(lost)? {
                Heard::Interrupt => return Ok(Ending::Interrupted),
                Heard::Silence => return Err(self.explain_silence(late_streak)),
                Heard::Message(Message::End) => return Ok(Ending::Finished),
                // It was asked more than once.
                Heard::Message(Message::Rig { .. }) if self.driven.samples == 0 => continue,
                Heard::Message(Message::Sample { sequence, waited, values })
                    if values.len() == self.controller.outputs.len() =>
                {
                    let skipped = sequence.wrapping_sub(expected);
                    if skipped as usize > HOLD {
                        return Err(format!(
                            "the rig sent sample {sequence} in place of {expected}: it restarted, or too many were lost"
                        ));
                    }
                    let time = (elapsed + u64::from(skipped)) as f64 / period.recip();
                    if time >= duration {
                        return Ok(Ending::Finished);
                    }
                    self.driven.missed += u64::from(skipped) + u64::from(waited < 0 && skipped == 0 && elapsed > 0);
                    late_streak = if waited < 0 && elapsed > 0 { late_streak + 1 } else { 0 };
                    let waited = (waited >= 0 && elapsed > 0).then_some(waited as f64 / 1e6);
                    (expected, elapsed) = (sequence.wrapping_add(1), elapsed + u64::from(skipped) + 1);
                    deadline = Instant::now() + compute_timeout(period);
                    let status = self.answer(sequence, time, &values, waited)?;
                    self.exchange_bytes = self.link.count_bytes() - bytes_before;
                    if elapsed <= TRIAL_PERIODS
                        && self.driven.missed > HOLD as u64
                        && let Some(cause) = self.diagnose_missed_periods()
                    {
                        return Err(cause);
                    }
                    match status {
                        Control::CutOut => return Err(format!("the controller cut out at {} s", brief(time))),
                        Control::BadSample => Some("numbers that are not finite"),
                        _ => None,
                    }
                }
                _ => {
                    self.driven.garbled += 1;
                    Some("garbage")
                }
            };
            troubles = if trouble.is_some() { troubles + 1 } else { 0 };
            if let Some(trouble) = trouble.filter(|_| troubles > HOLD) {
                return Err(format!("the rig sent {trouble}, {troubles} times in a row"));
            }
        }
    }

    /// `None` unless periods were missed and the link is too slow for the period.
    fn diagnose_missed_periods(&self) -> Option<String> {
        let cause = self.driven.timing.diagnose(self.exchange_bytes).filter(|_| self.driven.missed > 0)?;
        Some(format!("commands came too late: {cause}"))
    }

    /// `late_streak` is how many of the last samples in a row reported a late command.
    fn explain_silence(&self, late_streak: usize) -> String {
        let timeout = brief(compute_timeout(self.controller.period).as_secs_f64());
        if late_streak == 0 {
            return format!("the rig was silent for {timeout} s");
        }
        let cause = self.diagnose_missed_periods().unwrap_or_else(|| {
            format!("commands came too late ({late_streak} in a row), and the rig was then silent for {timeout} s")
        });
        format!("the rig's watchdog seems to have stopped it, because {cause}")
    }

    /// The command goes out before the row is written.
    fn answer(
        &mut self,
        sequence: u32,
        time: f64,
        measured: &[f64],
        waited: Option<f64>,
    ) -> std::result::Result<Control, String> {
        let (received, reference) = (Instant::now(), self.reference.evaluate(&[time]));
        let values =
            self.running.step(measured, Some(&reference)).map_err(|error| error.message().to_string())?.to_vec();
        let sent = self.link.send(&Message::Command { sequence, values: values.clone() });
        let (latency, status) = (received.elapsed().as_secs_f64(), self.running.status(0));
        self.driven.samples += 1;
        self.driven.reply.add(latency);
        waited.into_iter().for_each(|waited| self.driven.rig_latency.add(waited));

        self.log.append(time, &[measured, &values, &reference].concat(), status, sequence, (latency, waited))?;
        sent.map(|()| status).map_err(|error| format!("the port was lost: {error}"))
    }
}
