//! How C and Rust spell things.

use super::trace::Term;

/// A language that a function can be printed in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    /// C99 that is C++ too. It needs `<math.h>` and `<stdint.h>`, and the compiler must not contract.
    C,
    /// Rust without `std`. It needs the crate `libm`.
    Rust,
}

/// The ASCII letters and digits of any text, with one `_` for each run of anything else between them.
pub fn identifier(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").chars().take(48).collect::<String>().trim_end_matches('_').into()
}

/// Whether C asks the compiler to unroll a layer with `width` inputs and `rows` units.
pub(super) fn is_layer_unrolled(width: usize, rows: usize) -> bool {
    width.max(rows) <= 16
}

impl Language {
    fn either<T>(self, c: T, rust: T) -> T {
        if self == Self::C { c } else { rust }
    }

    /// A literal with exactly this value.
    pub fn number(self, value: f32) -> String {
        match value {
            _ if value.is_nan() => self.either("NAN", "f32::NAN").into(),
            f32::INFINITY => self.either("INFINITY", "f32::INFINITY").into(),
            f32::NEG_INFINITY => self.either("-INFINITY", "f32::NEG_INFINITY").into(),
            _ => format!("{value:?}{}", self.either("f", "")),
        }
    }

    /// A list of literals, without its brackets, in lines of a readable length.
    pub fn numbers(self, values: impl IntoIterator<Item = f32>, indent: &str) -> String {
        let literals: Vec<_> = values.into_iter().map(|value| self.number(value)).collect();
        let lines = literals.len().div_ceil(9).max(1);
        let lines = literals.chunks(literals.len().div_ceil(lines).max(1)).map(|line| line.join(", "));
        lines.collect::<Vec<_>>().join(&format!(",\n{indent}"))
    }

    /// A term, from its operands as they stand `alone` between commas, and as they stand `beside` an operator.
    pub(super) fn term(self, term: &Term, alone: &dyn Fn(usize) -> String, beside: &dyn Fn(usize) -> String) -> String {
        let list = |all: &[usize]| all.iter().map(|&place| alone(place)).collect::<Vec<_>>().join(", ");
        let choice = |test: String, yes: usize, no: usize| match self {
            Self::C => format!("{test} ? {} : {}", beside(yes), beside(no)),
            Self::Rust => format!("if {test} {{ {} }} else {{ {} }}", alone(yes), alone(no)),
        };
        let bits = |place: usize| format!("{}({})", self.either("to_bits", "f32::to_bits"), alone(place));
        let from_bits = |bits: String| format!("{}({bits})", self.either("from_bits", "f32::from_bits"));
        match *term {
            Term::Number(bits) => self.number(f32::from_bits(bits)),
            Term::Name(ref name) => name.clone(),
            Term::Neg(a) if alone(a).starts_with('-') => format!("-({})", alone(a)),
            Term::Neg(a) => format!("-{}", beside(a)),
            Term::Infix(sign, a, b) => format!("{} {sign} {}", beside(a), beside(b)),
            Term::Exact(name, ref all) => format!("{}{name}({})", self.either("", "libm::"), list(all)),
            Term::Call(helper, ref all) => format!("{}({})", helper.name(), list(all)),
            Term::Choice(sign, [a, b, yes, no]) => choice(format!("{} {sign} {}", beside(a), beside(b)), yes, no),
            Term::BySign([a, yes, no]) => choice(format!("{} >> 31 != 0", bits(a)), yes, no),
            Term::Shift(a, by) => from_bits(format!("{} {} {}", bits(a), if by < 0 { ">>" } else { "<<" }, by.abs())),
            Term::Xor(a, b) => from_bits(format!("{} ^ {}", bits(a), bits(b))),
            Term::Entry(table, index) => match self {
                Self::C => {
                    format!("OWN_READ({}[(int32_t){}])", self.table(&format!("table{}", table + 1)), beside(index))
                }
                Self::Rust => format!("{}[{} as usize]", self.table(&format!("table{}", table + 1)), beside(index)),
            },
        }
    }

    pub(super) fn table(self, name: &str) -> String {
        self.either(name.into(), name.to_uppercase())
    }

    pub(super) fn declare(self, name: &str, value: &str) -> String {
        self.either(format!("const float {name} = {value};"), format!("let {name}: f32 = {value};"))
    }

    pub(super) fn declare_array(self, name: &str, values: &[String]) -> String {
        let (count, list) = (values.len(), values.join(", "));
        self.either(
            format!("const float {name}[{count}] = {{{list}}};"),
            format!("let {name}: [f32; {count}] = [{list}];"),
        )
    }

    pub(super) fn define_table(self, name: &str, values: &[f32]) -> String {
        let (name, count, list) = (self.table(name), values.len(), self.numbers(values.iter().copied(), "    "));
        match self {
            Self::C => format!("static const float {name}[{count}] OWN_FLASH = {{\n    {list}\n}};\n"),
            Self::Rust => format!("#[rustfmt::skip]\nstatic {name}: [f32; {count}] = [\n    {list},\n];\n"),
        }
    }

    pub(super) fn define_function(self, name: &str, parameters: &[&str], body: &str, result: &str) -> String {
        let typed = parameters.iter().map(|name| self.either(format!("float {name}"), format!("{name}: f32")));
        let typed = typed.collect::<Vec<_>>().join(", ");
        match self {
            Self::C => format!("static inline float {name}({typed}) {{\n{body}    return {result};\n}}\n"),
            Self::Rust => format!("fn {name}({typed}) -> f32 {{\n{body}    {result}\n}}\n"),
        }
    }

    /// What the terms that work on bits need.
    pub(super) fn bit_casts(self) -> &'static str {
        self.either(
            "typedef union { float number; uint32_t bits; } own_word;\n\
             static inline uint32_t to_bits(float number) { own_word word; word.number = number; return word.bits; }\n\
             static inline float from_bits(uint32_t bits) { own_word word; word.bits = bits; return word.number; }\n",
            "",
        )
    }

    /// What tables need.
    pub(super) fn get_flash_macros(self) -> &'static str {
        self.either(include_str!("flash.h"), "")
    }

    /// What layers need.
    pub(super) fn loop_hints(self) -> &'static str {
        self.either(include_str!("loop_hints.h"), "")
    }

    /// The lines of a dense layer. Each sum takes its inputs in order, and the loop over the sums can be vectorised.
    pub(super) fn layer(
        self,
        number: usize,
        inputs: &str,
        [width, rows]: [usize; 2],
        activation: Option<String>,
    ) -> Vec<String> {
        let (name, [weights, bias]) =
            (format!("layer{number}"), ["weights", "bias"].map(|part| self.table(&format!("{part}{number}"))));
        let weight = format!("{weights}[{rows} * i + j]");
        let (prefix, weight) = self.either(("", format!("OWN_READ({weight})")), ("libm::", weight));
        let sum = format!("{name}[j] = {prefix}fmaf({inputs}[i], {weight}, {name}[j]);");
        match self {
            Self::C => {
                let is_small = is_layer_unrolled(width, rows);
                let [inputs_hint, sums_hint] = if is_small { ["OWN_UNROLL_ON_HOSTS ", "OWN_UNROLL "] } else { [""; 2] };
                let each = format!("for (int j = 0; j < {rows}; j++)");
                let lines = [
                    format!("float {name}[{rows}];"),
                    format!("{each} {name}[j] = OWN_READ({bias}[j]);"),
                    format!("{inputs_hint}for (int i = 0; i < {width}; i++) {{"),
                    format!("    {sums_hint}{each} {sum}"),
                    "}".into(),
                ];
                lines.into_iter().chain(activation.map(|value| format!("{each} {name}[j] = {value};"))).collect()
            }
            Self::Rust => {
                let each = |statement: String| format!("for j in 0..{rows} {{ {statement} }}");
                let lines = [
                    format!("let mut {name} = {bias};"),
                    format!("for i in 0..{width} {{"),
                    format!("    {}", each(sum)),
                    "}".into(),
                ];
                lines.into_iter().chain(activation.map(|value| each(format!("{name}[j] = {value};")))).collect()
            }
        }
    }
}
