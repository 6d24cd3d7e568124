//! A column of time stamps as instants. The column as a whole decides the order of day and month, the meaning of
//! `08:15`, and where a clock passes midnight.

use jiff::civil::{Date, date};

use super::layout::words;
use super::stamp::{Clock, DAY, DateOrder, Day, HOUR, MINUTE, SEASONAL_ZONES, SECOND, Stamp, Zone};

/// The index of the stamp at fault, and the cause.
pub type Fault = (usize, String);

pub struct StampColumn<'a> {
    pub stamps: Vec<Stamp<'a>>,
    pub label: String,
    /// It may state the format, as in `Date (dd/mm/yyyy)` or `Time (mm:ss)`.
    pub heading: String,
    /// The seconds in the unit that the user gave. For `08:15` it is that of the last field.
    pub unit: Option<f64>,
}

impl StampColumn<'_> {
    /// Each stamp in nanoseconds from an arbitrary origin. The column must not be empty.
    pub fn compute_instants(&self, notes: &mut Vec<String>) -> Result<Vec<i128>, Fault> {
        let (stamps, label) = (&self.stamps, &self.label);
        if let Some(index) = stamps.iter().position(|stamp| stamp.has_date() != stamps[0].has_date()) {
            return Err((index, format!("`{label}` has a date in only some rows: write all its time stamps alike")));
        }
        let field_unit = self.choose_field_unit(notes)?;
        let read_clock = |(index, stamp): (usize, &Stamp)| {
            let time = match stamp.clock {
                Clock::Absent => 0,
                Clock::Nanoseconds(time) | Clock::MinutesSeconds(time) => time.into(),
                Clock::TwoFields(count) => i128::from(count) * field_unit,
            };
            let offset = compute_zone_offset(stamps[0].zone, stamp.zone).ok_or_else(|| {
                (index, format!("the time zone of `{label}` changes here: give every row an offset, as in `+01:00`"))
            })?;
            Ok(time - offset)
        };
        let mut times = stamps.iter().enumerate().map(read_clock).collect::<Result<Vec<_>, Fault>>()?;
        if stamps[0].has_date() && stamps.iter().all(|stamp| stamp.day == stamps[0].day) {
            if unwrap_clock(&mut times, DAY) {
                notes.push(format!("`{label}` is taken to pass midnight, although its date never changes"));
            }
            return Ok(times);
        }
        if stamps.iter().any(|stamp| stamp.day != Day::Absent) {
            return self.add_days(&times, notes);
        }
        let has_hours = field_unit == MINUTE || stamps.iter().any(|stamp| matches!(stamp.clock, Clock::Nanoseconds(_)));
        unwrap_clock(&mut times, if has_hours { DAY } else { HOUR });
        Ok(times)
    }

    /// The nanoseconds in the last field of a time such as `08:15`.
    fn choose_field_unit(&self, notes: &mut Vec<String>) -> Result<i128, Fault> {
        let (label, heading) = (&self.label, self.heading.to_lowercase());
        let has_clock = |test: fn(Clock) -> bool| self.stamps.iter().position(|stamp| test(stamp.clock));
        let is_stated = |formats: [&str; 2]| formats.iter().any(|format| heading.contains(format));
        if has_clock(|clock| matches!(clock, Clock::MinutesSeconds(_))).is_some() {
            return Ok(SECOND);
        }
        let Some(first) = has_clock(|clock| matches!(clock, Clock::TwoFields(_))) else { return Ok(MINUTE) };
        const CHOICE: &str = "give `--time-unit min` for hours and minutes, or `--time-unit s` for minutes and seconds";
        match self.unit {
            Some(60.0 | 3_600.0) => Ok(MINUTE),
            Some(1.0) => Ok(SECOND),
            Some(_) => Err((first, format!("`{label}` has times of two fields: {CHOICE}"))),
            None if is_stated(["h:m", "hour"]) => Ok(MINUTE),
            None if is_stated(["m:s", "min:s"]) => Ok(SECOND),
            None => match has_clock(|clock| matches!(clock, Clock::TwoFields(count) if count > 24 * 60)) {
                Some(index) => Err((index, format!("`{label}` is ambiguous, as it is no time of day here: {CHOICE}"))),
                None => {
                    notes.push(format!(
                        "`{label}` is taken as hours and minutes; for minutes and seconds, give `--time-unit s`"
                    ));
                    Ok(MINUTE)
                }
            },
        }
    }

    /// `times` plus each stamp's day, in the one order of day and month that the column allows.
    fn add_days(&self, times: &[i128], notes: &mut Vec<String>) -> Result<Vec<i128>, Fault> {
        let (stamps, label) = (&self.stamps, &self.label);
        let apply_order = |order: DateOrder| {
            let add_day = |(index, (stamp, time)): (usize, (&Stamp, &i128))| {
                Ok(time + DAY * count_days(stamp.day, order).ok_or(index)?)
            };
            let instants = stamps.iter().zip(times).enumerate().map(add_day).collect::<Result<Vec<_>, usize>>()?;
            Ok(instants.iter().map(|instant| instant - instants[0]).collect::<Vec<_>>())
        };
        let (mut candidates, mut first_invalid) = (Vec::new(), 0);
        for order in self.list_orders() {
            match apply_order(order) {
                Ok(instants) => candidates.push((order, instants)),
                Err(index) => first_invalid = first_invalid.max(index),
            }
        }
        if candidates.iter().any(|(_, instants)| instants.is_sorted()) {
            candidates.retain(|(_, instants)| instants.is_sorted());
        } else {
            // The caller reports where time goes backwards.
            candidates.truncate(1);
        }
        let Some((first_order, first)) = candidates.first() else {
            return Err((first_invalid, format!("no order of day and month fits all dates of `{label}` up to here")));
        };
        let differs = |&index: &usize| candidates.iter().any(|(_, instants)| instants[index] != first[index]);
        let Some(difference) = (0..stamps.len()).find(differs) else { return Ok(candidates.swap_remove(0).1) };

        // A log that runs through midnight has short steps there in one order, and steps of a month in the other.
        let is_continuous = |instants: &[i128]| {
            (1..stamps.len()).all(|index| {
                stamps[index].day == stamps[index - 1].day || instants[index] - instants[index - 1] < DAY / 2
            })
        };
        let has_dots = matches!(stamps[difference].day, Day::Unordered { has_dots: true, .. });
        let is_conventional = has_dots && *first_order == DateOrder::DayMonthYear;
        let chosen = candidates.iter().position(|(_, instants)| is_continuous(instants));
        let Some(chosen) = chosen.or(is_conventional.then_some(0)) else {
            let advice = "write dates as in `2026-03-31`, or add `(dd/mm/yyyy)` or `(mm/dd/yyyy)` to the heading";
            return Err((difference, format!("the order of day and month in `{label}` is ambiguous: {advice}")));
        };
        let (order, instants) = candidates.swap_remove(chosen);
        let field = match order {
            DateOrder::DayMonthYear => "day",
            DateOrder::MonthDayYear => "month",
            DateOrder::YearMonthDay => "year",
        };
        notes.push(format!("the dates of `{label}` are taken with the {field} first"));
        Ok(instants)
    }

    /// The order that the heading states, or else all that could matter.
    fn list_orders(&self) -> Vec<DateOrder> {
        if !self.stamps.iter().any(|stamp| matches!(stamp.day, Day::Unordered { .. })) {
            return vec![DateOrder::YearMonthDay];
        }
        let fields: Vec<_> = words(&self.heading).collect();
        let stated = fields.windows(2).find_map(|pair| match [&pair[0][..], &pair[1][..]] {
            ["dd" | "d" | "tt", "mm" | "m"] => Some(DateOrder::DayMonthYear),
            ["mm" | "m", "dd" | "d"] => Some(DateOrder::MonthDayYear),
            ["yy", "mm"] => Some(DateOrder::YearMonthDay),
            _ => None,
        });
        stated.map_or(DateOrder::ALL.into(), |order| vec![order])
    }
}

/// The days since 1970, or of a duration. `None` if there is no such date in this `order`.
fn count_days(day: Day, order: DateOrder) -> Option<i128> {
    let count_from_epoch = |day: Date| day.duration_since(date(1970, 1, 1)).as_nanos() / DAY;
    match day {
        Day::Absent => Some(0),
        Day::Count(count) => Some(count.into()),
        Day::Date(day) => Some(count_from_epoch(day)),
        Day::Unordered { fields, .. } => order.build_date(fields).map(count_from_epoch),
    }
}

/// The nanoseconds by which `zone` is ahead of `origin`, if that is known.
fn compute_zone_offset(origin: Zone, zone: Zone) -> Option<i128> {
    match (origin, zone) {
        _ if origin == zone => Some(0),
        (Zone::Offset(origin), Zone::Offset(minutes)) => Some(i128::from(minutes - origin) * MINUTE),
        (Zone::Offset(0), Zone::Named("BST")) => Some(HOUR),
        (Zone::Named("BST"), Zone::Offset(0)) => Some(-HOUR),
        (Zone::Named(origin), Zone::Named(name)) if SEASONAL_ZONES.contains(&[origin, name]) => Some(HOUR),
        (Zone::Named(origin), Zone::Named(name)) if SEASONAL_ZONES.contains(&[name, origin]) => Some(-HOUR),
        _ => None,
    }
}

/// Adds a `cycle` wherever the clock falls back by more than half of one, and returns whether it does.
fn unwrap_clock(times: &mut [i128], cycle: i128) -> bool {
    let (mut previous, mut added) = (times[0], 0);
    for time in times {
        if (-cycle..-cycle / 2).contains(&(*time - previous)) {
            added += cycle;
        }
        (previous, *time) = (*time, *time + added);
    }
    added > 0
}
