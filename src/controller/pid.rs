//! PID control: `u = kp (b r − y) + ki ∫(r − y) dt + kd d(c r − y)/dt + kr r + kv dr/dt`.

use upright_graph::Expr;

use super::tracking::{Channel, Loops, tracking_law};
use super::{Law, LawBuilder};
use crate::base::error::Result;

/// The open numbers of each loop, as [`PidGains`] has them.
pub const PID_NUMBERS: [&str; 10] =
    ["kp", "ki", "kd", "filter", "b", "c", "kr", "kv", "reference_filter", "integral_limit"];

/// The numbers of one loop.
#[derive(Clone, Copy)]
pub(super) struct PidGains<'g> {
    pub kp: Expr<'g>,
    pub ki: Expr<'g>,
    pub kd: Expr<'g>,
    /// The derivative filter's time constant.
    pub filter: Expr<'g>,
    /// The set-point weights of the proportional and the derivative term.
    pub b: Expr<'g>,
    pub c: Expr<'g>,
    /// Feedforward from the reference and from its rate.
    pub kr: Expr<'g>,
    pub kv: Expr<'g>,
    /// The time constant of the filter on the reference's rate.
    pub reference_filter: Expr<'g>,
    /// How far the integral may move the command from the operating point.
    pub integral_limit: Expr<'g>,
}

impl<'g> PidGains<'g> {
    pub fn open(law: &mut LawBuilder<'g>) -> Self {
        let [kp, ki, kd, filter, b, c, kr, kv, reference_filter, integral_limit] = PID_NUMBERS.map(|_| law.gain());
        Self { kp, ki, kd, filter, b, c, kr, kv, reference_filter, integral_limit }
    }
}

pub fn pid_law(loops: &Loops) -> Result<Law> {
    tracking_law(loops, |channel| {
        let gains = PidGains::open(channel.law);
        Ok(channel.pid(gains))
    })
}

impl<'g> Channel<'_, 'g> {
    pub(super) fn pid(&mut self, gains: PidGains<'g>) -> Expr<'g> {
        let PidGains { kp, ki, kd, filter, b, c, kr, kv, reference_filter, integral_limit } = gains;
        let (y, r) = (self.measured, self.aligned);
        // The start is bumpless: as if the reference had rested at y, and the last command had held it there.
        let derivative = self.rate("smoothed", c * r - y, c * y - y, filter);
        let reference_rate = self.rate("smoothed_reference", self.reference, y, reference_filter);
        let bumpless = self.previous() - (kp * (b * y - y) + kr * y);
        let integral = self.remember("integral", ki.equals(0.0).select(y.graph().constant(self.rest), bumpless));

        let wanted = kp * (b * r - y) + kr * self.reference + integral + kd * derivative + kv * reference_rate;
        self.integrate(
            integral,
            ki * self.period() * self.error(),
            wanted,
            (self.rest - integral_limit, self.rest + integral_limit),
        );
        wanted
    }
}
