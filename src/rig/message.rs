//! The line protocol. A line is words between spaces, a `*`, and four hexadecimal digits of their checksum.

use std::fmt::Write;

use crc::{CRC_16_IBM_3740, Crc};

pub const VERSION: u32 = 1;
/// Also known as CRC-16/CCITT-FALSE.
const CHECKSUM: Crc<u16> = Crc::<u16>::new(&CRC_16_IBM_3740);

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    // From the controller.
    Hello {
        version: u32,
    },
    Start,
    Command {
        sequence: u32,
        values: Vec<f64>,
    },
    Stop {
        safe: Vec<f64>,
    },
    // From the rig.
    Rig {
        version: u32,
        period: f64,
        outputs: Vec<String>,
        inputs: Vec<String>,
        manual: Vec<f64>,
    },
    /// `waited` is the microseconds that the last command took to come, or negative if it came too late.
    Sample {
        sequence: u32,
        waited: i64,
        values: Vec<f64>,
    },
    End,
}

impl Message {
    /// `None` for anything but a whole message.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let (body, checksum) = str::from_utf8(line).ok()?.trim_ascii().rsplit_once('*')?;
        if u16::from_str_radix(checksum, 16).ok()? != CHECKSUM.checksum(body.as_bytes()) {
            return None;
        }
        let numbers = |words: &[&str]| words.iter().map(|word| word.parse().ok()).collect::<Option<Vec<f64>>>();
        let names = |list: &str| list.split(',').map(String::from).collect();
        Some(match body.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            ["HELLO", version] => Self::Hello { version: version.parse().ok()? },
            ["START"] => Self::Start,
            ["U", sequence, ref values @ ..] => {
                Self::Command { sequence: sequence.parse().ok()?, values: numbers(values)? }
            }
            ["STOP", ref safe @ ..] => Self::Stop { safe: numbers(safe)? },
            ["RIG", version, period, outputs, inputs, ref manual @ ..] => Self::Rig {
                version: version.parse().ok()?,
                period: period.parse().ok()?,
                outputs: names(outputs),
                inputs: names(inputs),
                manual: numbers(manual)?,
            },
            ["Y", sequence, waited, ref values @ ..] => Self::Sample {
                sequence: sequence.parse().ok()?,
                waited: waited.parse().ok()?,
                values: numbers(values)?,
            },
            ["END"] => Self::End,
            _ => return None,
        })
    }

    /// Numbers are sent in single precision, which keeps lines short.
    pub fn line(&self) -> String {
        let (mut line, numbers) = match self {
            Self::Hello { version } => (format!("HELLO {version}"), &[][..]),
            Self::Start => ("START".into(), &[][..]),
            Self::Command { sequence, values } => (format!("U {sequence}"), &values[..]),
            Self::Stop { safe } => ("STOP".into(), &safe[..]),
            Self::Rig { version, period, outputs, inputs, manual } => {
                (format!("RIG {version} {period} {} {}", outputs.join(","), inputs.join(",")), &manual[..])
            }
            Self::Sample { sequence, waited, values } => (format!("Y {sequence} {waited}"), &values[..]),
            Self::End => ("END".into(), &[][..]),
        };
        for &number in numbers {
            let _ = write!(line, " {:?}", number as f32);
        }
        format!("{line}*{:04X}\n", CHECKSUM.checksum(line.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_carry_the_standard_checksum() {
        // Python's binascii.crc_hqx(b"U 7 -1.5 1e-9", 0xFFFF)
        let command = Message::Command { sequence: 7, values: vec![-1.5, 1e-9] };
        assert_eq!(command.line(), "U 7 -1.5 1e-9*9870\n");
        assert_eq!(Message::parse(b"U 7 -1.5 1e-9*9870\r"), Some(command));
        assert_eq!(Message::parse(b"U 7 -1.6 1e-9*9870"), None);
    }
}
