//! Expression graphs, and an interpreter that runs them over many cases at once.
//!
//! The pipeline has four stages:
//!
//! 1. [`Formula`] parses text, and [`Expr`]'s operators do the same job from Rust.
//! 2. [`Graph`] holds the result, sharing equal subexpressions and folding constants. A [`Function`] is a piece cut
//!    from it, which can be stored, differentiated and called inside another graph.
//! 3. [`Tape`] compiles assignments to register instructions.
//! 4. [`Machine`] runs a tape with one case in each SIMD lane, in `f64` or `f32`.
//!
//! A function can also be [printed](mod@print) as C, Rust or ONNX.
//!
//! Every stage takes each operation from one definition, so all give the same bits on every CPU.
//!
//! ```
//! use upright_graph::{Graph, Machine, Tape};
//!
//! let graph = Graph::new();
//! let (x, rate) = (graph.variable(), graph.variable());
//! let decay = vec![(x, x - 0.5 * rate * x)];
//! let tape = Tape::compile(&graph, &[], &[decay]);
//!
//! let mut machine = Machine::<f64>::new(&tape, 2);
//! machine.row_mut(x.slot()).fill(8.0);
//! machine.row_mut(rate.slot())[..2].copy_from_slice(&[1.0, 0.5]);
//! machine.prepare();
//! machine.run(0);
//! assert_eq!(machine.row(x.slot())[..2], [4.0, 6.0]);
//! ```

pub mod batch;
mod expression;
mod formula;
mod lanes;
mod machine;
mod math;
mod noise;
mod operation;
pub mod print;
mod rare;

pub use expression::{Expr, FeatureKind, Function, Graph, NonFiniteOrigin, Operand, Slot, TimeFeature};
pub use formula::{FUNCTIONS, Formula, FormulaError, Scope, Term, is_name, is_reserved};
pub use lanes::{Real, SimdLevel};
pub use machine::{Machine, Routine, Tape};
pub use noise::Noise;
pub use operation::{Binary, Unary};
