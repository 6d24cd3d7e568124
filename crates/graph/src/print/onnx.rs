//! A function as an ONNX model. Each number is a column of a batch, and each layer is one matrix product.
//!
//! The runtime has its own elementary functions and order of summing, so it agrees with the engine only to rounding.

use std::ops::Range;

use prost::Message;

use super::proto::*;
use crate::expression::{Id, Node};
use crate::{Binary, Function};

const IR_VERSION: i64 = 7;
const OPERATOR_SET: i64 = 13;

/// A named matrix of a model, with a row for each case of the batch.
pub struct Port {
    /// Its name.
    pub name: &'static str,
    /// The function's inputs or outputs that are its columns.
    pub columns: Range<usize>,
}

/// What a model says of itself.
pub struct Onnx<'a> {
    /// The graph's name.
    pub name: &'a str,
    /// For people to read.
    pub description: &'a str,
    /// They cover the function's inputs, and the first has a column.
    pub inputs: &'a [Port],
    /// They cover the outputs that are wanted.
    pub outputs: &'a [Port],
}

impl Function {
    /// The bytes of an ONNX file.
    ///
    /// # Errors
    /// With the name of an operation that ONNX lacks.
    pub fn to_onnx(&self, about: &Onnx) -> Result<Vec<u8>, &'static str> {
        let (mut graph, stages) = (GraphProto { name: about.name.into(), ..GraphProto::default() }, self.stages());
        let arguments: Vec<String> =
            about.inputs.iter().flat_map(|port| graph.split(port.name, port.columns.len())).collect();
        let column_shape = graph.add("Shape", &[&arguments[0]]);
        let (mut values, mut layers) = (vec![String::new(); self.size()], vec![String::new(); stages.len()]);
        for (index, &node) in self.body.nodes.iter().enumerate() {
            let at = |id: Id| values[id.index()].as_str();
            values[index] = match node {
                _ if !values[index].is_empty() => continue,
                Node::Constant(number) => graph.constant(&[1, 1], &[number.0]),
                Node::Variable(input) => arguments[input as usize].clone(),
                // ONNX has each of these, by the same name.
                Node::Unary(operation, a) => graph.add(&format!("{operation:?}"), &[at(a)]),
                Node::Binary(operation, a, b) => graph.binary(operation, at(a), at(b))?,
                Node::Select(test, yes, no) => graph.select(at(test), at(yes), at(no)),
                Node::Lookup { .. } => return Err("a table"),
                Node::Unit { layer: number, row: 0 } => {
                    let (layer, stage) = (&self.body.layers[number as usize], &stages[number as usize]);
                    let inputs = match stages.iter().position(|earlier| earlier.results == layer.inputs) {
                        Some(earlier) => layers[earlier].clone(),
                        None => graph.join(layer.inputs.iter().copied().map(at), &column_shape),
                    };
                    let weights = graph.constant(&[layer.bias.len(), layer.inputs.len()], &layer.weights);
                    let bias = graph.constant(&[layer.bias.len()], &layer.bias);
                    let sums = graph.add_with("Gemm", &[&inputs, &weights, &bias], Some(("transB", 1)), 1).remove(0);
                    let whole = stage
                        .activation
                        .map_or(sums.clone(), |operation| graph.add(&format!("{operation:?}"), &[&sums]));
                    let columns = graph.split(&whole, layer.bias.len());
                    stage.results.iter().zip(columns).for_each(|(result, column)| values[result.index()] = column);
                    layers[number as usize] = whole;
                    continue;
                }
                Node::Unit { .. } => continue,
            };
        }
        for port in about.outputs {
            graph.join(self.outputs[port.columns.clone()].iter().map(|id| values[id.index()].as_str()), &column_shape);
            graph.node.last_mut().into_iter().for_each(|joined| joined.output = vec![port.name.into()]);
        }
        (graph.input, graph.output) =
            (about.inputs.iter().map(Port::describe).collect(), about.outputs.iter().map(Port::describe).collect());
        graph.prune();
        let model = ModelProto {
            ir_version: IR_VERSION,
            producer_name: "Upright".into(),
            doc_string: about.description.into(),
            graph: Some(graph),
            opset_import: vec![OperatorSetIdProto { version: OPERATOR_SET }],
        };
        Ok(model.encode_to_vec())
    }
}

impl GraphProto {
    fn add(&mut self, operation: &str, inputs: &[&str]) -> String {
        self.add_with(operation, inputs, None, 1).remove(0)
    }

    fn add_with(
        &mut self,
        operation: &str,
        inputs: &[&str],
        attribute: Option<(&str, i64)>,
        outputs: usize,
    ) -> Vec<String> {
        let output: Vec<_> = (0..outputs).map(|place| format!("{operation}_{}_{place}", self.node.len())).collect();
        self.node.push(NodeProto {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: output.clone(),
            op_type: operation.into(),
            attribute: attribute
                .map(|(name, i)| AttributeProto { name: name.into(), i, kind: INT })
                .into_iter()
                .collect(),
        });
        output
    }

    fn constant(&mut self, shape: &[usize], values: &[f64]) -> String {
        let name = format!("constant_{}", self.initializer.len());
        let (dims, float_data) =
            (shape.iter().map(|&side| side as i64).collect(), values.iter().map(|&value| value as f32).collect());
        self.initializer.push(TensorProto { dims, data_type: FLOAT, float_data, name: name.clone() });
        name
    }

    fn split(&mut self, matrix: &str, columns: usize) -> Vec<String> {
        self.add_with("Split", &[matrix], Some(("axis", 1)), columns)
    }

    /// Columns side by side. A constant one is first repeated down the batch.
    fn join<'a>(&mut self, columns: impl Iterator<Item = &'a str>, shape: &str) -> String {
        let columns: Vec<_> = columns.map(|column| self.add("Expand", &[column, shape])).collect();
        self.add_with("Concat", &columns.iter().map(String::as_str).collect::<Vec<_>>(), Some(("axis", 1)), 1).remove(0)
    }

    fn select(&mut self, test: &str, yes: &str, no: &str) -> String {
        let zero = self.constant(&[1, 1], &[0.0]);
        let fails = self.add("Equal", &[test, &zero]);
        self.add("Where", &[&fails, no, yes])
    }

    fn binary(&mut self, operation: Binary, a: &str, b: &str) -> Result<String, &'static str> {
        let [yes, no] = [1.0, 0.0].map(|value| self.constant(&[1, 1], &[value]));
        let mut choose = |test: &str, compared: [&str; 2], [yes, no]: [&str; 2]| {
            let holds = self.add(test, &compared);
            self.add("Where", &[&holds, yes, no])
        };
        Ok(match operation {
            Binary::Min => choose("Less", [b, a], [b, a]),
            Binary::Max => choose("Less", [a, b], [b, a]),
            Binary::Less => choose("Less", [a, b], [&yes, &no]),
            Binary::AtMost => choose("LessOrEqual", [a, b], [&yes, &no]),
            Binary::Equal => choose("Equal", [a, b], [&yes, &no]),
            Binary::And | Binary::Or => {
                let second = self.select(b, &yes, &no);
                if operation == Binary::And { self.select(a, &second, &no) } else { self.select(a, &yes, &second) }
            }
            Binary::Atan2 => return Err("`atan2`"),
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Pow => {
                self.add(&format!("{operation:?}"), &[a, b])
            }
        })
    }

    /// Drops what nothing reads, which runtimes warn of.
    fn prune(&mut self) {
        let mut read: rustc_hash::FxHashSet<String> = self.output.iter().map(|output| output.name.clone()).collect();
        self.node.reverse();
        self.node.retain(|node| {
            let is_read = node.output.iter().any(|output| read.contains(output));
            read.extend(node.input.iter().filter(|_| is_read).cloned());
            is_read
        });
        self.node.reverse();
        self.initializer.retain(|tensor| read.contains(&tensor.name));
    }
}

impl Port {
    fn describe(&self) -> ValueInfoProto {
        let batch = Dimension { dim_value: None, dim_param: Some("batch".into()) };
        let shape = Some(TensorShapeProto {
            dim: vec![batch, Dimension { dim_value: Some(self.columns.len() as i64), dim_param: None }],
        });
        ValueInfoProto {
            name: self.name.into(),
            kind: Some(TypeProto { tensor_type: Some(TensorType { elem_type: FLOAT, shape }) }),
        }
    }
}
