//! Expressions: the arena that holds them, their operators, and functions cut from them.

mod derivative;
mod function;
mod graph;
mod margin;
mod node;
mod non_finite;
mod operators;
mod time_features;

pub use function::Function;
pub use graph::{Expr, Graph, Slot};
pub(crate) use node::{Id, Node, Nodes};
pub use non_finite::NonFiniteOrigin;
pub use operators::Operand;
pub use time_features::{FeatureKind, TimeFeature};
