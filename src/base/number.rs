//! Numbers for people to read.

/// `value` to four significant digits, without trailing zeros.
pub fn brief(value: f64) -> String {
    significant(value, 4)
}

/// `value` to so many significant digits, without trailing zeros.
pub fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0;
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// A share as a percentage with one decimal. Only all and none read as 100 % and 0 %.
pub fn percent(share: f64) -> String {
    let shown = if share > 0.0 && share < 1.0 { share.clamp(0.001, 0.999) } else { share };
    format!("{:.1} %", 100.0 * shown)
}

/// The largest of 1, 2, 5, 10, 20 and so on, up or down, that does not exceed `value`.
pub fn round_down(value: f64) -> f64 {
    let text = format!("{value:.6e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or(("1", "0"));
    let leading = ["5", "2"].into_iter().find(|&digit| mantissa >= digit).unwrap_or("1");
    format!("{leading}e{exponent}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([124.54789, -0.0, 0.5, 1.23456e-7, 2e9].map(brief), ["124.5", "0", "0.5", "1.235e-7", "2e9"]);
        assert_eq!([0.0, 1e-6, 0.25, 0.99999, 1.0].map(percent), ["0.0 %", "0.1 %", "25.0 %", "99.9 %", "100.0 %"]);
        assert_eq!([0.0049, 0.005, 19.0, 0.31].map(round_down), [0.002, 0.005, 10.0, 0.2]);
    }
}
