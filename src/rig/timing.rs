//! Explains late commands: by the baud rate, or by the latency of the link.

use super::handshake::RoundTrip;
use crate::base::number::significant;

/// A start bit, eight data bits and a stop bit.
const BITS_PER_BYTE: f64 = 10.0;
/// Seconds of latency that the operating system's scheduling can explain.
const SCHEDULING_LATENCY: f64 = 0.004;

/// What is known of a link's speed.
#[derive(Clone, Copy, Debug)]
pub struct LinkTiming {
    /// The controller's period in seconds.
    pub period: f64,
    pub baud: u32,
    /// As the handshake measured it.
    pub round_trip: Option<RoundTrip>,
}

impl LinkTiming {
    /// Why a sample and its command, of `byte_count` bytes together, cannot fit in a period. `None` if they can, or if
    /// the round trip was not measured.
    pub fn diagnose(&self, byte_count: usize) -> Option<String> {
        let (round_trip, baud) = (self.round_trip?, self.baud);
        let [handshake_transfer, sample_transfer] =
            [round_trip.byte_count, byte_count].map(|count| count as f64 * BITS_PER_BYTE / f64::from(baud));
        // A pseudo-terminal or a native USB port ignores the baud rate, and is faster than it allows.
        let is_limited_by_baud = round_trip.seconds > 0.9 * handshake_transfer;
        let [measured, transfer, period] =
            [round_trip.seconds, sample_transfer, self.period].map(|seconds| significant(1e3 * seconds, 3));
        let latency = round_trip.seconds - handshake_transfer;
        if is_limited_by_baud && sample_transfer > self.period {
            Some(format!(
                "at {baud} baud a sample and its command take {transfer} ms, and the period is {period} ms: raise \
                 the baud rate on both sides, or lengthen the period"
            ))
        } else if latency > SCHEDULING_LATENCY && round_trip.seconds + sample_transfer > self.period {
            Some(format!(
                "the link's round trip takes {measured} ms, and the period is {period} ms. The likely cause is a USB \
                 adapter's latency timer, which is 16 ms by default on an FTDI chip: lower it (on Linux in \
                 /sys/bus/usb-serial/devices/ttyUSB*/latency_timer, on Windows in the port's properties in Device \
                 Manager), or lengthen the period"
            ))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnose(period: f64, baud: u32, seconds: f64, byte_count: usize) -> Option<String> {
        LinkTiming { period, baud, round_trip: Some(RoundTrip { seconds, byte_count: 42 }) }.diagnose(byte_count)
    }

    #[test]
    fn the_diagnosis_separates_the_latency_from_the_baud_rate() {
        assert!(diagnose(0.01, 115_200, 0.016, 48).unwrap().contains("round trip takes 16 ms"));
        assert!(diagnose(0.01, 9600, 0.045, 48).unwrap().contains("at 9600 baud a sample and its command take 50 ms"));
        assert!(diagnose(0.005, 115_200, 0.005, 110).unwrap().contains("take 9.55 ms"));
        assert_eq!(diagnose(0.05, 115_200, 0.016, 48), None);
        assert_eq!(diagnose(0.01, 115_200, 0.005, 48), None);
        // A pseudo-terminal.
        assert_eq!(diagnose(1e-5, 115_200, 1e-4, 110), None);
    }
}
