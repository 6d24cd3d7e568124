//! The stated limits, all well above real use. `docs/limits.md` lists them.

/// Bytes in a model or study file.
pub const STUDY_BYTES: u64 = 2 << 20;
/// Bytes in a controller file or a table.
pub const DATA_BYTES: u64 = 256 << 20;
/// Bytes in a row of a table, and its cells in all.
pub const ROW_BYTES: usize = 16_384;
pub const CELLS: usize = 100_000_000;
/// Worksheets of a workbook that are searched for a table.
pub const WORKSHEETS: usize = 20;
/// Rows at which a logged reference changes.
pub const REFERENCE_POINTS: usize = 20_000;
/// Equations in a model or a controller.
pub const EQUATIONS: usize = 5_000;
/// States, inputs or outputs of a model, and memory cells of a user's law.
pub const SIGNALS: usize = 200;
/// Order of a transfer function.
pub const TRANSFER_ORDER: usize = 40;
/// Controllers, scenarios, sweeps or metrics in a study, and shapes in a drawing.
pub const ENTRIES: usize = 100;
/// Characters in the name of a controller, scenario or sweep.
pub const NAME_LENGTH: usize = 64;
/// Cases in a scenario.
pub const CASES: usize = 20_000_000;
/// Cases that a run keeps results for, over all its controllers and scenarios.
pub const KEPT_CASES: usize = 100_000_000;
/// Periods in one case.
pub const PERIODS: usize = 100_000_000;
/// Periods in a run, over all its cases, and in one controller's tuning.
pub const TOTAL_STEPS: f64 = 1e11;
/// Periods in a delay.
pub const DELAY_PERIODS: usize = 100_000;
/// Periods of delay that an observer or a predictor keeps commands for.
pub const REMEMBERED_PERIODS: usize = 300;
/// Integration steps in a period.
pub const SUBSTEPS: usize = 4_096;
/// Operations in one period of a closed loop.
pub const OPERATIONS: usize = 4_000_000;
/// Hidden layers of a network.
pub const LAYERS: usize = 32;
/// Weights of a network.
pub const WEIGHTS: usize = 1_000_000;
/// Weights × samples in a network's training.
pub const TRAINING_WORK: f64 = 1e13;
/// Actions of an emotion table, its boxes × actions, and the periods of its training.
pub const ACTIONS: usize = 32;
pub const TABLE_ENTRIES: usize = 1_000_000;
pub const EMOTION_STEPS: usize = 1_000_000_000;
/// Numbers that are tuned together.
pub const TUNED_NUMBERS: usize = 200;
/// Pixels along either side of a map's image.
pub const FITTED_ORDER: usize = 30;
pub const FITTED_SIGNALS: usize = 24;
pub const MAP_SIDE: u32 = 10_000;
/// Edges and discs in a world, and corners of one polygon.
pub const SHAPES: usize = 1_000_000;
pub const CORNERS: usize = 5_000;
/// Metres from the origin to anything in a world.
pub const EXTENT: f64 = 1e7;
/// A robot's range sensors.
pub const SENSORS: usize = 1_024;
/// Categories of an ART2 network.
pub const CATEGORIES: usize = 1_024;
/// Bytes in a map's image.
pub const IMAGE_BYTES: u64 = 512 << 20;
/// Threads of a job.
pub const THREADS: usize = 1_024;
/// Copies of a plant or a robot that a learner steps together.
pub const COPIES: usize = 1_000_000;
/// Periods in an export's self-test.
pub const SELF_TEST_STEPS: usize = 100_000;
/// Bytes in a line of the serial protocol.
pub const LINE_BYTES: usize = 16_384;
