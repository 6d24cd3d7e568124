//! A live loop over a serial port. `drive` is the controller's side, and `play` is a simulated rig's.

mod drive;
mod handshake;
mod link;
mod log;
mod message;
mod play;
mod port;
mod timing;

use std::time::Duration;

pub use drive::{Drive, Driven, Ending};
pub use play::{Played, Rig};

/// How long either side waits for the other, once running.
fn compute_timeout(period: f64) -> Duration {
    Duration::from_secs_f64((0.5 + 4.0 * period).min(1e6))
}
