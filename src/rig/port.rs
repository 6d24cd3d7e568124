//! Opens a serial port so that a board behaves the same on every operating system.

use std::path::Path;
use std::time::Duration;

use serialport::SerialPort;

use crate::base::error::{Error, Result};

/// Opening a port resets an Arduino, and a Mega 2560 stays in its bootloader for as long as bytes arrive.
const BOOT_DELAY: Duration = Duration::from_secs(2);

/// Opens the port at `path`, with DTR and RTS on.
pub fn open_port(path: &str, baud: u32) -> Result<Box<dyn SerialPort>> {
    // Linux turns both lines on by itself, and Windows neither. A Leonardo sends nothing while both are off, and
    // DTR without RTS holds an ESP32's boot pin low.
    let mut port = serialport::new(path, choose_baud_rate(path, baud, cfg!(target_os = "macos")))
        .dtr_on_open(true)
        .open()
        .map_err(|error| Error::input(format!("cannot open the serial port {path}: {error}")))?;
    // This fails on a port without modem lines, which needs none.
    let _ = port.write_request_to_send(true);
    Ok(port)
}

/// How long to send nothing after opening `path`. A link to a pseudo-terminal is usually a bridge to a real port, so it
/// is not resolved.
pub fn get_boot_delay(path: &str) -> Duration {
    if is_pseudo_terminal(Path::new(path)) { Duration::ZERO } else { BOOT_DELAY }
}

/// macOS refuses to set a pseudo-terminal's rate, and `serialport` skips that step for a rate of 0.
fn choose_baud_rate(path: &str, baud: u32, is_macos: bool) -> u32 {
    let resolve_links = || std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
    if is_macos && is_pseudo_terminal(&resolve_links()) { 0 } else { baud }
}

/// Whether `path` is `/dev/pts/N`, as on Linux, or `/dev/ttysN`, as on macOS.
fn is_pseudo_terminal(path: &Path) -> bool {
    let suffix = path.to_str().and_then(|path| path.strip_prefix("/dev/pts/").or(path.strip_prefix("/dev/ttys")));
    suffix.is_some_and(|suffix| suffix.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pseudo_terminal_skips_the_boot_delay_and_the_macos_baud_rate() {
        for path in ["/dev/pts/3", "/dev/ttys004"] {
            assert_eq!(get_boot_delay(path), Duration::ZERO);
            assert_eq!([true, false].map(|is_macos| choose_baud_rate(path, 9600, is_macos)), [0, 9600]);
        }
        for path in ["/dev/ttyS0", "/dev/ttyACM0", "/dev/ttysWK0", "/dev/cu.usbserial-10", "COM3"] {
            assert_eq!(get_boot_delay(path), BOOT_DELAY);
            assert_eq!(choose_baud_rate(path, 9600, true), 9600);
        }
    }
}
