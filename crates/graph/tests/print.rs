//! Prints random graphs, compiles them, and holds them to the engine's bits.

mod random;

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use random::{BINARY, UNARY, random_values};
use upright_graph::print::{Argument, Language};
use upright_graph::{Function, Graph};

/// Many random graphs over four inputs and every operation alone, as one function; and arguments for it.
fn example(seed: u64) -> (Function, Vec<[f32; 4]>) {
    let (graph, mut rng) = (Graph::new(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let inputs = graph.variables(4);
    let mut outputs =
        [UNARY.map(|one| inputs[0].unary(one)).to_vec(), BINARY.map(|one| inputs[0].binary(one, inputs[1])).to_vec()]
            .concat();
    for _ in 0..20 {
        outputs.extend(random_values(&graph, &inputs, &mut rng).into_iter().rev().step_by(4));
        let sums = graph.dense((0..8).map(|_| rng.random()).collect(), [0.5, -1.0].into(), &inputs);
        let activation = UNARY[rng.random_range(0..UNARY.len())];
        let hidden: Vec<_> = sums.iter().map(|sum| sum.unary(activation)).collect();
        outputs.extend(graph.dense([1.5, -0.7].into(), [0.1].into(), &hidden));
    }
    let mut argument = |_| match rng.random_range(0..10) {
        0 => [0.0, -0.0, 1.0, -2.0, f32::INFINITY, f32::NEG_INFINITY][rng.random_range(0..6)],
        1 => Some(f32::from_bits(rng.random())).filter(|value| !value.is_nan()).unwrap_or(1e-40),
        _ => rng.random_range(-3.0..3.0),
    };
    (Function::new(&graph, &inputs, &outputs), (0..200).map(|_| [0; 4].map(&mut argument)).collect())
}

/// A program that prints the bits of each output for each row of arguments.
fn program(language: Language, function: &Function, rows: &[[f32; 4]]) -> String {
    // The labels clash once they are made into names.
    let argument = |input: usize| Argument { label: format!("y_θ{}*/", input / 2), source: format!("row[{input}]") };
    let listing = function.print(language, &[0, 1, 2, 3].map(argument));
    let (count, numbers) = (4 * rows.len(), language.numbers(rows.concat(), ""));
    let shown = listing.results.iter().fold(String::new(), |mut all, result| {
        writeln!(all, "show({result});").unwrap();
        all
    });
    let (definitions, statements) = (listing.definitions, listing.statements);
    match language {
        Language::C => format!(
            "#include <math.h>\n#include <stdint.h>\n#include <stdio.h>\n{definitions}\n\
             static void show(float x) {{ printf(\"%lu\\n\", (unsigned long)to_bits(x)); }}\n\
             static void step(const float *row) {{\n{statements}{shown}}}\nconst float rows[] = {{{numbers}}};\n\
             int main(void) {{ for (int at = 0; at < {count}; at += 4) step(rows + at); return 0; }}\n"
        ),
        Language::Rust => format!(
            "mod libm {{ pub fn fmaf(a: f32, b: f32, c: f32) -> f32 {{ a.mul_add(b, c) }}\n\
             pub fn fabsf(a: f32) -> f32 {{ a.abs() }}\npub fn sqrtf(a: f32) -> f32 {{ a.sqrt() }}\n\
             pub fn floorf(a: f32) -> f32 {{ a.floor() }} }}\n{definitions}\n\
             fn show(x: f32) {{ println!(\"{{}}\", x.to_bits()); }}\nfn step(row: &[f32]) {{\n{statements}{shown}}}\n\
             fn main() {{ [{numbers}].chunks(4).for_each(step); }}\n"
        ),
    }
}

fn output(command: &mut Command, folder: &Path) -> String {
    let output = command.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{:.3000}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn check(language: Language, seed: u64, compiler: &str) {
    let (folder, (function, rows)) = (tempfile::tempdir().unwrap(), example(seed));
    let source = if language == Language::C { "main.c" } else { "main.rs" };
    std::fs::write(folder.path().join(source), program(language, &function, &rows)).unwrap();
    let words: Vec<_> = compiler.split(' ').collect();
    output(Command::new(words[0]).args([source, "-o", "main"]).args(&words[1..]), folder.path());
    let printed = output(&mut Command::new(folder.path().join("main")), folder.path());
    let found: Vec<_> = printed.lines().map(|bits| f32::from_bits(bits.parse().unwrap())).collect();
    assert_eq!(found.len(), rows.len() * function.shape().1);
    for (row, found) in rows.iter().zip(found.chunks(function.shape().1)) {
        for (place, (found, expected)) in found.iter().zip(function.evaluate(row)).enumerate() {
            // Debug text tells every number apart, the zeros too, and no NaN from another.
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "output {place} of seed {seed} at {row:?}");
        }
    }
}

#[test]
fn printed_c_gives_the_same_bits() {
    for (seed, level) in ["-O0", "-O2", "-Os", "-O3"].into_iter().enumerate() {
        check(
            Language::C,
            seed as u64,
            &format!("cc -std=c99 -Wall -Wextra -Werror -pedantic -ffp-contract=off {level} -lm"),
        );
    }
}

#[test]
fn printed_rust_gives_the_same_bits() {
    (4..6).for_each(|seed| check(Language::Rust, seed, "rustc --edition 2024 -C opt-level=1"));
}
