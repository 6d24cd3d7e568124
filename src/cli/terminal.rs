//! Remarks and progress bars.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::Progress;

/// A line on standard error. If nobody is reading there, that is no reason to stop.
pub fn remark(label: &str, message: &str) {
    let _ = writeln!(io::stderr(), "{label}: {message}");
}

/// A bar for each activity that is under way. They show only on a terminal.
#[derive(Default)]
pub struct Bars {
    display: MultiProgress,
    running: Mutex<HashMap<String, ProgressBar>>,
}

impl Progress for Bars {
    fn update(&self, activity: &str, done: usize, total: usize) {
        if self.display.is_hidden() {
            return;
        }
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        if done >= total {
            return running.remove(activity).iter().for_each(ProgressBar::finish_and_clear);
        }
        let bar = running.entry(activity.into()).or_insert_with(|| {
            let style = ProgressStyle::with_template("{bar:30} {percent:>3} % {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            self.display.add(ProgressBar::new(total as u64).with_style(style).with_message(activity.to_string()))
        });
        bar.set_position(done as u64);
    }
}
