//! The controller's side of the handshake: it finds the rig, checks that it is the right one, and times the link.

use std::io;
use std::time::{Duration, Instant};

use super::Drive;
use super::link::{Heard, Link};
use super::message::{Message, VERSION};
use super::port::get_boot_delay;
use crate::base::error::{Error, Result};
use crate::base::number::brief;
use crate::controller::Controller;

/// The time between two `HELLO`s, and how many each of the two attempts sends.
const HELLO_INTERVAL: Duration = Duration::from_millis(250);
const HELLO_COUNT: usize = 8;
/// The silence between the attempts. A Mega 2560's bootloader that has received a byte starts the sketch 5 s after the
/// last one.
const BOOTLOADER_TIMEOUT: Duration = Duration::from_millis(5500);
/// How many more `HELLO`s time the round trip.
const PROBE_COUNT: usize = 5;

/// What a handshake found.
pub struct Handshake {
    /// The manual commands that are acting, if any.
    pub manual: Vec<f64>,
    /// From sending `HELLO` to having its answer, unless the rig answered only once.
    pub round_trip: Option<RoundTrip>,
}

/// One exchange of lines.
#[derive(Clone, Copy, Debug)]
pub struct RoundTrip {
    /// Its duration.
    pub seconds: f64,
    /// The bytes in both directions.
    pub byte_count: usize,
}

/// A rig's `RIG` line, and the time since the last `HELLO`.
type Answer = (Message, RoundTrip);

/// Fails if no rig answers on `link`, or the rig's protocol, signals or period are not those of `controller`.
pub fn perform_handshake(controller: &Controller, link: &mut Link, drive: Drive) -> Result<Handshake> {
    let mut prober = Prober { link, port: drive.port, sent_at: Instant::now(), byte_count_before: 0 };
    let Some((Message::Rig { version, period, outputs, inputs, manual }, first)) = prober.find_rig()? else {
        return Err(Error::job(match link.received {
            0 => format!("no rig answers on {}", drive.port),
            bytes => format!(
                "{} sent {bytes} bytes, but no `RIG` line with a right checksum: is {} its baud rate?",
                drive.port, drive.baud
            ),
        }));
    };
    let properties = [
        ("protocol", version.to_string(), VERSION.to_string()),
        ("outputs", outputs.join(","), controller.outputs.join(",")),
        ("inputs", inputs.join(","), controller.inputs.join(",")),
    ];
    let is_same_period = (period / controller.period - 1.0).abs() < 1e-3;
    let periods = (!is_same_period).then(|| ("period", brief(period), brief(controller.period)));
    if let Some((property, actual, expected)) =
        properties.into_iter().find(|(_, actual, expected)| actual != expected).or(periods)
    {
        return Err(Error::input(format!(
            "the rig has the {property} {actual:?}, but the controller has {expected:?}"
        )));
    }
    // Another `HELLO` would delay the handover, and could replace the manual commands with the safe ones.
    let round_trip = if manual.is_empty() { prober.measure_round_trip()? } else { Some(first) };
    Ok(Handshake { manual, round_trip })
}

struct Prober<'a, 'link> {
    link: &'a mut Link<'link>,
    port: &'a str,
    /// When the last `HELLO` was sent, and the link's byte count before it.
    sent_at: Instant,
    byte_count_before: usize,
}

impl Prober<'_, '_> {
    fn find_rig(&mut self) -> Result<Option<Answer>> {
        let boot_deadline = Instant::now() + get_boot_delay(self.port);
        // A `RIG` line that arrives now answers an earlier run.
        while self.wait_for_answer(boot_deadline)?.is_some() {}
        for index in 0..2 * HELLO_COUNT {
            let is_in_bootloader = index + 1 == HELLO_COUNT && self.link.received == 0;
            if let Some(answer) = self.send_hello(if is_in_bootloader { BOOTLOADER_TIMEOUT } else { HELLO_INTERVAL })? {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// The median of consecutive exchanges. Each starts as a USB adapter's latency timer restarts, and so takes all of it.
    fn measure_round_trip(&mut self) -> Result<Option<RoundTrip>> {
        let mut round_trips = Vec::new();
        while round_trips.len() < PROBE_COUNT
            && let Some((_, round_trip)) = self.send_hello(HELLO_INTERVAL)?
        {
            round_trips.push(round_trip);
        }
        round_trips.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Ok(round_trips.get(round_trips.len() / 2).copied())
    }

    fn send_hello(&mut self, timeout: Duration) -> Result<Option<Answer>> {
        (self.sent_at, self.byte_count_before) = (Instant::now(), self.link.count_bytes());
        self.link.send_on_new_line(&Message::Hello { version: VERSION }).map_err(|error| self.describe_loss(&error))?;
        self.wait_for_answer(self.sent_at + timeout)
    }

    /// Skips boot messages, and whatever an earlier run left.
    fn wait_for_answer(&mut self, deadline: Instant) -> Result<Option<Answer>> {
        loop {
            match self.link.listen(deadline).map_err(|error| self.describe_loss(&error))? {
                Heard::Interrupt => return Err(Error::job("interrupted during the handshake")),
                Heard::Silence => return Ok(None),
                Heard::Message(message @ Message::Rig { .. }) => {
                    let byte_count = self.link.count_bytes() - self.byte_count_before;
                    return Ok(Some((
                        message,
                        RoundTrip { seconds: self.sent_at.elapsed().as_secs_f64(), byte_count },
                    )));
                }
                Heard::Message(_) | Heard::Garbage => {}
            }
        }
    }

    fn describe_loss(&self, error: &io::Error) -> Error {
        Error::job(format!("the port {} was lost: {error}", self.port))
    }
}
