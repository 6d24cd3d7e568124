//! Time stamps in logs. Expected times come from the instants that the stamps were formatted from.

use std::fs;

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use tempfile::TempDir;
use upright::{Form, Identify, Timing};

use crate::logs::{assert_parameter, fit_case};
use crate::support::assert_close;

const ROW_COUNT: i64 = 24;
const HOUR: f64 = 3_600.0;
const DAY: f64 = 24.0 * HOUR;

/// The times and the notes of a log whose rows begin with `format_time(row)`, or the message that refuses it.
fn read_times(
    header: &str,
    unit: Option<&str>,
    format_time: impl Fn(i64) -> String,
) -> Result<(Vec<f64>, String), String> {
    let separator = if header.contains(',') { "," } else { " " };
    let format_row = |row: i64| {
        let (input, output) = (u8::from(row > 3), 1.0 - (-0.3 * (row - 4).max(0) as f64).exp());
        match header {
            "" => format!("time={} u={input} y={output:.5}\n", format_time(row)),
            _ => format!("{}{separator}{input}{separator}{output:.5}\n", format_time(row)),
        }
    };
    let (directory, rows) = (TempDir::new().unwrap(), (0..ROW_COUNT).map(format_row).collect::<String>());
    fs::write(directory.path().join("log.csv"), format!("{header}\n{rows}")).unwrap();
    let identify = Identify {
        inputs: vec!["u".into()],
        outputs: vec!["y".into()],
        timing: Timing { unit: unit.map(String::from), ..Timing::default() },
        form: Some(Form::FirstOrder),
        ..Identify::default()
    };
    let identified = identify.run(directory.path().join("log.csv")).map_err(|error| error.to_string())?;
    Ok((identified.times().to_vec(), identified.summary().notes.join("\n")))
}

/// Checks that the rows are `period` seconds apart, and returns the notes.
#[track_caller]
fn assert_period(header: &str, period: f64, format_time: impl Fn(i64) -> String) -> String {
    println!("{header}: {}", format_time(1));
    let (times, notes) = read_times(header, None, format_time).unwrap_or_else(|message| panic!("{message}"));
    let periods: Vec<_> = times.iter().map(|time| time / period).collect();
    assert_close(&periods, &(0..ROW_COUNT).map(|row| row as f64).collect::<Vec<_>>(), 1e-5);
    notes
}

#[track_caller]
fn assert_refused(header: &str, cause: &str, format_time: impl Fn(i64) -> String) {
    let message = read_times(header, None, format_time).unwrap_err();
    assert!(message.contains(cause), "{message}");
}

/// Formats instants that are `period` seconds apart.
fn format_from(start: DateTime, period: f64, format: &str) -> impl Fn(i64) -> String {
    move |row| (start + SignedDuration::from_secs_f64(period * row as f64)).strftime(format).to_string()
}

#[test]
fn the_case_files_give_their_lags() {
    for (name, columns, lag) in [
        ("epoch-milliseconds.csv", ["power", "temperature"], 59.9),
        ("hours-minutes.csv", ["power", "temperature"], 59.9 * 60.0),
        ("slash-dates.csv", ["u", "y"], 1.8e6),
        ("utc-suffix.csv", ["u", "y"], 20.0),
    ] {
        assert_parameter(&fit_case(name, columns, None).unwrap(), "lag", lag, 0.01);
    }
}

#[test]
fn dates_count_in_every_format() {
    let start = date(2027, 12, 20).at(3, 4, 0, 0);
    for format in [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M",
        "%Y/%m/%d %H:%M:%S%.3f",
        "%Y.%m.%d %H:%M:%S:000",
        "%d/%m/%Y %H:%M:%S",
        "%-m/%-d/%Y %-I:%M:%S %p",
        "%m-%d-%y %H:%M",
        "%d.%m.%Y %H:%M",
        "%y/%m/%d %H:%M:%S",
        "%d-%b-%Y %H:%M:%S",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S -0500",
        "%Y-%m-%dT%H:%M:%S+05:30[Asia/Kolkata]",
    ] {
        for header in ["time,u,y", "time u y", ""] {
            assert_period(header, 25.0 * HOUR, format_from(start, 25.0 * HOUR, format));
        }
    }
    for format in ["\"%B %-d, %Y %I:%M %P\"", "%a %b %e %H:%M:%S %Y", "%d %b %Y %H:%M GMT+1", "%F %T +0100 CET"] {
        assert_period("time,u,y", 25.0 * HOUR, format_from(start, 25.0 * HOUR, format));
    }
    for format in ["%F", "%d/%m/%Y", "%-d %b %Y", "%Y%m%d"] {
        assert_period("date,u,y", DAY, format_from(start, DAY, format));
    }
    assert_period("time,u,y", 25.0 * HOUR, format_from(start, 25.0 * HOUR, "%Y%m%d%H%M%S"));
    assert_period("Date,Time,u,y", 25.0 * HOUR, format_from(start, 25.0 * HOUR, "%d/%m/%Y,%H:%M"));
    assert_period("Time,Date,u,y", 25.0 * HOUR, format_from(start, 25.0 * HOUR, "%T,%F"));
}

#[test]
fn an_ambiguous_order_of_day_and_month_is_refused() {
    let start = date(2026, 3, 1).at(20, 0, 0, 0);
    let twice_daily = |format| format_from(start, 12.0 * HOUR + 1.0, format);
    let (short, ambiguous) =
        (format_from(start, 11.0 * HOUR, "%m/%d/%Y %T"), "order of day and month in `time` is ambiguous");
    assert!(assert_period("time,u,y", 11.0 * HOUR, short).contains("with the month first"));
    // From 1 to 12 March, with a pause in each night.
    let working_days = |format: &'static str| {
        move |row: i64| {
            date(2026, 3, 1 + row as i8 / 2).at(9 + 6 * (row as i8 % 2), 0, 0, 0).strftime(format).to_string()
        }
    };
    assert_refused("time,u,y", ambiguous, working_days("%d/%m/%Y %T"));
    assert_refused("time,u,y", "log.csv:4:", working_days("%m/%d/%Y %T"));
    for (header, format) in [("time (mm/dd/yyyy),u,y", "%m/%d/%Y %T"), ("time,u,y", "%d.%m.%Y %T")] {
        assert_eq!(read_times(header, None, working_days(format)).unwrap().0.last(), Some(&(11.25 * DAY)));
    }
    assert_period("time,u,y", 12.0 * HOUR + 1.0, twice_daily("%d/%m/%Y %T"));
    assert_eq!(assert_period("time,u,y", 1.0, format_from(start, 1.0, "%d/%m/%Y %T")), "");
    assert_refused("time,u,y", "no order of day and month", |row| match row {
        0 => "13/01/2026 08:00".into(),
        _ => format!("01/13/2026 09:{row:02}"),
    });
}

#[test]
fn a_change_of_time_zone_is_applied_or_refused() {
    let spring = |[winter, summer]: [&'static str; 2]| {
        move |row: i64| match row {
            ..10 => format!("2026-03-29 01:{}:00{winter}", 50 + row),
            _ => format!("2026-03-29 03:{:02}:00{summer}", row - 10),
        }
    };
    for zones in [["+01:00", "+02:00"], [" CET", " CEST"], [" GMT", " BST"], [" EST", " EDT"], ["Z", " UTC+1"]] {
        assert_period("time,u,y", 60.0, spring(zones));
    }
    for zones in [[" CET", " JST"], ["", "+02:00"]] {
        assert_refused("time,u,y", "time zone of `time` changes", spring(zones));
    }
    assert_refused("time,u,y", "a date in only some rows", |row| {
        format!("{}08:{row:02}:00", if row == 0 { "2026-03-29 " } else { "" })
    });
    let format_stale =
        |last_day: i64| move |row: i64| format!("2026-03-{} {:02}:00:00", 29 + last_day * (row / 23), (12 + row) % 24);
    assert!(assert_period("time,u,y", HOUR, format_stale(0)).contains("its date never changes"));
    assert_refused("time,u,y", "backwards", format_stale(1));
}

#[test]
fn unix_times_have_their_unit_and_all_their_digits() {
    for (scale, unit) in [(1, "in seconds"), (1_000, "milli"), (1_000_000, "micro"), (1_000_000_000, "nano")] {
        let notes = assert_period("timestamp,u,y", 2.0, |row| ((1_709_556_900 + 2 * row) * scale).to_string());
        assert!(notes.contains(unit) && notes.contains("2024-03-04 12:55:00 UTC"), "{notes}");
    }
    assert_period("%time,u,y", 1e-6, |row| (1_709_556_900_123_456_789 + 1_000 * row).to_string());
    assert_period("epoch,u,y", 1e-6, |row| format!("1709556900.{:09}", 7 + 1_000 * row));
    assert_period("time (ms),u,y", 0.002, |row| (1_709_556_900 + 2 * row).to_string());
    assert_period("header.stamp.sec,header.stamp.nanosec,u,y", 0.25, |row| {
        format!("{},{}", 1_709_556_900 + (row + 1) / 4, (row + 1) % 4 * 250_000_000)
    });
    assert_period("time_s,latency_ms,u,y", 1.0, |row| format!("{row},{}", row * row));
    assert_refused("time,u,y", "too coarse", |_| "1.70956E+12".into());
}

#[test]
fn serial_dates_are_told_from_seconds() {
    for period in [2.0, 90.0, HOUR] {
        let notes = assert_period("time,u,y", period, |row| format!("{:.10}", 45_355.5 + row as f64 * period / DAY));
        assert!(notes.contains("serial dates in days, from 2024-03-04 12:00:00"), "{notes}");
    }
    assert_period("date,u,y", DAY, |row| (45_355 + row).to_string());
    assert_period("time (days),u,y", DAY / 4.0, |row| (row as f64 / 4.0).to_string());
    for period in [1.0, 0.01, 2e-5, 0.010_123_457] {
        let notes = assert_period("time,u,y", period, |row| format!("{:.9}", 45_355.0 + row as f64 * period));
        assert!(notes.contains("`--time-unit d`"), "{notes}");
    }
    assert_eq!(read_times("time,u,y", Some("d"), |row| (45_355 + row).to_string()).unwrap().0[1], DAY);
}

#[test]
fn clocks_and_durations_keep_their_scale() {
    let evening = date(2026, 3, 1).at(23, 59, 50, 0);
    assert!(assert_period("time,u,y", 120.0, format_from(evening, 120.0, "%H:%M")).contains("hours and minutes"));
    assert_period("time,u,y", HOUR, format_from(evening, HOUR, "%-I:%M %p"));
    assert_period("time (mm:ss),u,y", 2.0, format_from(evening, 2.0, "%M:%S"));
    assert_period("time,u,y", 0.5, format_from(evening, 0.5, "%M:%S%.1f"));
    assert_refused("time,u,y", "`--time-unit s`", format_from(evening, 2.0, "%M:%S"));
    assert_eq!(read_times("time,u,y", Some("s"), format_from(evening, 2.0, "%M:%S")).unwrap().0[23], 46.0);
    assert_period("time,u,y", 5.0 * HOUR, |row| format!("{}:00:00", 5 * row));
    assert_period("time,u,y", 1.0, |row| format!("{}0:00:{:02}", if row < 5 { "-" } else { "" }, (row - 5).abs()));

    let format_timedelta = |row: i64| {
        let hours = 13 * (row - 2);
        format!(
            "{} days {}{:02}:00:00.250000",
            hours.div_euclid(24),
            if hours < 0 { "+" } else { "" },
            hours.rem_euclid(24)
        )
    };
    for header in ["time,u,y", ",u,y", "time u y"] {
        assert_period(header, 13.0 * HOUR, format_timedelta);
    }
    assert_period("time,u,y", DAY, |row| format!("{row} days"));
    assert_period("time,u,y", 13.0 * HOUR, |row| match 13 * row {
        hours @ ..24 => format!("{hours}:00:00"),
        hours => format!("\"{} day{}, {}:00:00\"", hours / 24, if hours < 48 { "" } else { "s" }, hours % 24),
    });
    assert_period("time,u,y", 1.5, |row| format!("P0DT0H0M{}S", 1.5 * row as f64));
    assert_refused("time,u,y", "`noon` here", |_| "noon".into());
}
