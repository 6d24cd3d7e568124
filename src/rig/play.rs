//! The rig's side, played by a study's plant. The plant waits for each command, so a run can be repeated exactly.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use serialport::SerialPort;

use super::compute_timeout;
use super::link::{Heard, Link};
use super::message::{Message, VERSION};
use super::port::open_port;
use crate::base::error::{Error, Result};
use crate::base::number::brief;
use crate::simulate::{Plants, Purpose, Status};
use crate::study::{Selection, Study};

/// A simulated rig, ready on a port.
pub struct Rig {
    port: Box<dyn SerialPort>,
    /// A pseudo-terminal's other end, which is kept open so that it outlives each program that uses it.
    far_end: Option<Box<dyn SerialPort>>,
    plants: Plants,
    introduction: Message,
    inputs: usize,
    period: f64,
}

/// How a rig's case went.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Played {
    /// As in a study, or `None` if the run stopped before the case had ended.
    pub status: Option<Status>,
    /// The seconds that were simulated.
    pub time: f64,
    /// The task's cost up to then.
    pub cost: f64,
    /// Commands that took longer than a period, and that a real rig would have missed.
    pub late: usize,
}

impl Played {
    /// Its figures, each with a label.
    pub(crate) fn facts(&self) -> Vec<(String, String)> {
        let status = self.status.map_or("stopped early", Status::name);
        let facts = [
            ("case", status.into()),
            ("time", format!("{} s", brief(self.time))),
            ("cost", brief(self.cost)),
            ("late commands", self.late.to_string()),
        ];
        facts.map(|(label, value)| (label.into(), value)).into()
    }
}

impl Study {
    /// Readies one test case as a rig on the serial `port` with this baud rate, or else on a new pseudo-terminal.
    ///
    /// # Errors
    /// If the selection names nothing in the study, or the port cannot be opened.
    pub fn rig(&self, selection: Selection, port: Option<(&str, u32)>) -> Result<Rig> {
        let (scenario, cases) = self.test_case(selection)?;
        let mut plants = Plants::for_any_law(scenario, &cases, Purpose::Step, 1)?;
        plants.reset(0, &cases.get(selection.case));
        let (port, far_end) = match port {
            Some((path, baud)) => (open_port(path, baud)?, None),
            None => pseudo_terminal().map(|(near, far)| (near, Some(far)))?,
        };
        let (period, outputs, inputs) =
            (scenario.rig.period, scenario.model.outputs.clone(), scenario.model.inputs.clone());
        let introduction = Message::Rig { version: VERSION, period, outputs, inputs, manual: Vec::new() };
        Ok(Rig { port, far_end, plants, introduction, inputs: scenario.model.inputs.len(), period })
    }
}

#[cfg(unix)]
fn pseudo_terminal() -> Result<(Box<dyn SerialPort>, Box<dyn SerialPort>)> {
    let (near, far) =
        serialport::TTYPort::pair().map_err(|error| Error::job(format!("cannot make a pseudo-terminal: {error}")))?;
    Ok((Box::new(near), Box::new(far)))
}

#[cfg(not(unix))]
fn pseudo_terminal() -> Result<(Box<dyn SerialPort>, Box<dyn SerialPort>)> {
    Err(Error::input("this system has no pseudo-terminals: give one of a pair of linked ports"))
}

impl Rig {
    /// The path that a controller is to open, if the rig made a pseudo-terminal.
    pub fn terminal(&self) -> Option<String> {
        self.far_end.as_ref()?.name()
    }

    /// Waits for a controller, and plays the case: in real time if `paced`, and else as fast as the commands come.
    ///
    /// # Errors
    /// If the port is lost, or the rig's watchdog finds that the commands have stopped.
    pub fn play(mut self, paced: bool, interrupted: &AtomicBool) -> Result<Played> {
        let (mut link, lost) =
            (Link::new(self.port, interrupted), |error| Error::job(format!("the port was lost: {error}")));
        let mut played = Played { status: None, time: 0.0, cost: 0.0, late: 0 };
        loop {
            match link.listen(Instant::now() + compute_timeout(0.0)).map_err(lost)? {
                Heard::Message(Message::Hello { .. }) => link.send(&self.introduction).map_err(lost)?,
                Heard::Message(Message::Start) => break,
                Heard::Interrupt => return Ok(played),
                _ => {}
            }
        }
        let (begun, mut waited) = (Instant::now(), 0);
        for sequence in 0.. {
            let due = begun + Duration::from_secs_f64(played.time.min(1e9));
            // In short naps, so that a long period does not keep Ctrl-C waiting.
            while paced && Instant::now() < due && !interrupted.load(std::sync::atomic::Ordering::Relaxed) {
                std::thread::sleep(due.saturating_duration_since(Instant::now()).min(Duration::from_millis(50)));
            }

            link.send(&Message::Sample { sequence, waited, values: self.plants.observe().measured }).map_err(lost)?;
            let sent = Instant::now();
            let commands = loop {
                match link.listen(sent + compute_timeout(self.period)).map_err(lost)? {
                    Heard::Message(Message::Command { sequence: answered, values })
                        if answered == sequence && values.len() == self.inputs =>
                    {
                        break values;
                    }
                    Heard::Message(Message::Stop { .. }) | Heard::Interrupt => return Ok(played),
                    Heard::Silence => {
                        return Err(Error::job(format!(
                            "the watchdog stopped the rig: no command came for sample {sequence}"
                        )));
                    }
                    _ => {}
                }
            };
            let is_late = sent.elapsed().as_secs_f64() > self.period;
            waited = if is_late { -1 } else { sent.elapsed().as_micros() as i64 };
            played.cost += self.plants.step(&commands);
            played.time = f64::from(sequence + 1) / self.period.recip();
            played.late += usize::from(is_late);
            played.status = self.plants.outcome(0).map(|outcome| outcome.status);
            if played.status.is_some() {
                break;
            }
        }
        // Closing a pseudo-terminal discards what has not been read, so wait for the answer.
        link.send(&Message::End).map_err(lost)?;
        let deadline = Instant::now() + compute_timeout(0.0);
        while matches!(link.listen(deadline), Ok(Heard::Garbage | Heard::Message(Message::Command { .. }))) {}
        Ok(played)
    }
}
