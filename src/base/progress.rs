//! How long jobs say where they are.

/// Hears how far the parts of a run have come. Several may be under way at once, on different threads.
pub trait Progress: Sync {
    /// `done` of the `total` units of `activity` are finished. Its last call has `done == total`.
    fn update(&self, activity: &str, done: usize, total: usize);
}

/// Ignores progress.
impl Progress for () {
    fn update(&self, _: &str, _: usize, _: usize) {}
}

/// One named activity's line to a [`Progress`].
#[derive(Clone, Copy)]
pub struct Meter<'a> {
    pub listener: &'a dyn Progress,
    pub activity: &'a str,
}

impl Meter<'_> {
    pub const SILENT: Self = Self { listener: &(), activity: "" };

    pub fn update(&self, done: usize, total: usize) {
        super::job::checkpoint();
        self.listener.update(self.activity, done, total);
    }
}
