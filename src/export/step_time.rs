//! Estimates the time of one step of exported C on two common chips, from its operation counts.

use std::fmt;

use upright_graph::print::{OperationClass, OperationCounts};

use crate::base::number::significant;

const CORTEX_M4_HZ: f64 = 80e6;
const AVR_HZ: f64 = 16e6;

/// The estimated time of one step of the controller as C. All values are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepTime {
    /// On a Cortex-M4 at 80 MHz, with its FPU and no flash wait states.
    pub cortex_m4: f64,
    /// On an AVR at 16 MHz, such as an Arduino Uno's.
    pub avr: f64,
    /// The controller's period.
    pub period: f64,
}

/// The cycles of one operation on a Cortex-M4 at `-O2` and on an AVR at `-Os`, with the moves of its operands. The
/// tests in `tests/suite/chips.rs` compare the totals with simulated chips.
fn get_cycles(class: OperationClass) -> (f64, f64) {
    match class {
        OperationClass::Add => (2.0, 120.0),
        OperationClass::Multiply => (2.0, 150.0),
        OperationClass::Divide => (15.0, 500.0),
        OperationClass::MultiplyAdd => (4.0, 270.0),
        OperationClass::UnrolledWeight => (5.5, 330.0),
        OperationClass::LoopedWeight => (13.0, 330.0),
        OperationClass::Compare => (4.0, 60.0),
        OperationClass::Round => (25.0, 100.0),
        OperationClass::Bitwise => (2.0, 20.0),
    }
}

impl StepTime {
    pub(super) fn estimate(counts: &OperationCounts, period: f64) -> Self {
        Self {
            cortex_m4: counts.sum_costs(|class| get_cycles(class).0) / CORTEX_M4_HZ,
            avr: counts.sum_costs(|class| get_cycles(class).1) / AVR_HZ,
            period,
        }
    }
}

impl fmt::Display for StepTime {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [cortex_m4, avr] = [self.cortex_m4, self.avr].map(|seconds| significant(1e3 * seconds, 2));
        write!(
            formatter,
            "In C a step takes about {cortex_m4} ms on a Cortex-M4 at {} MHz, and {avr} ms on an AVR at {} MHz.\n\
             The period is {} ms",
            CORTEX_M4_HZ / 1e6,
            AVR_HZ / 1e6,
            significant(1e3 * self.period, 4)
        )?;
        // The estimate can be low, and the firmware has other work.
        let is_tight = |seconds: f64| seconds > 0.5 * self.period;
        formatter.write_str(match () {
            () if self.cortex_m4 > self.period => ": both are too slow.",
            () if is_tight(self.cortex_m4) => ": the AVR is too slow, and the Cortex-M4 may be.",
            () if self.avr > self.period => ": the AVR is too slow.",
            () if is_tight(self.avr) => ": the AVR may be too slow.",
            () => ".",
        })
    }
}
