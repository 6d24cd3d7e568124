//! The expression language.

use std::f64::consts::PI;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use upright_graph::{Expr, Formula, FormulaError, Function, Graph, Scope};

struct OnlyX<'g>(Expr<'g>);

impl<'g> Scope<'g> for OnlyX<'g> {
    fn name(&mut self, name: &str) -> Result<Expr<'g>, String> {
        if name == "x" { Ok(self.0) } else { Err("unknown name".into()) }
    }

    fn about(&mut self, _: &str, name: &str) -> Result<Expr<'g>, String> {
        self.name(name).map(|x| x * 10.0)
    }

    fn call(&mut self, _: &str, _: &[Expr<'g>]) -> Result<Expr<'g>, String> {
        Err("unknown function".into())
    }
}

/// The value at x = 3.
fn evaluate(text: &str) -> Result<f64, FormulaError> {
    let graph = Graph::new();
    let x = graph.variable();
    let value = Formula::parse(text)?.build(&graph, &mut OnlyX(x))?;
    Ok(Function::new(&graph, &[x], &[value]).evaluate(&[3.0])[0])
}

#[test]
fn formulas_mean_what_they_say() {
    for (text, expected) in [
        ("-x^2", -9.0),
        ("2^x^2", 512.0),
        ("x**-2 * 18", 2.0),
        ("12 / x / 2 - 1 - 1", 0.0),
        ("1 − -x * +2", 7.0),
        ("1.5e1 + .5 + 2. + 1E-1", 17.6),
        ("180*deg", PI),
        ("x^1.5", 27_f64.sqrt()),
        ("not x > 4 and x >= 3 or 0", 1.0),
        ("(x != 3) + (x == 3) + (x <= 2)", 1.0),
        ("if(x < 0, sqrt(-x), 7)", 7.0),
        ("min(x, 2, 5) + max(x, 4) + clamp(x, 0, 1) + sign(-x) + sign(x - 3)", 6.0),
        ("mod(-x, 2) + floor(-x/2)", -1.0),
        ("wrap(x + 1)", 4.0 - 2.0 * PI),
        ("step(x - 3) + step(-x)", 1.0),
        ("atan2(x, -x)", 0.75 * PI),
        ("interp(x, [0, 2, 4], [0, 10, 30])", 20.0),
        ("interp(x, [4, 5], [1, 2]) + interp(x, [0, 1], [1, 2])", 3.0),
        ("interp(x, [0, 3, 3, 4], [0, 0, 5, 5])", 5.0),
        ("ref(x) + prev(x)", 60.0),
    ] {
        let value = evaluate(text).unwrap();
        assert!((value - expected).abs() < 1e-14, "{text} = {value}");
    }
}

#[test]
fn errors_point_at_the_fault() {
    for (text, place, advice) in [
        ("2x", "x", "needs its `*`"),
        ("1 + y", "y", "unknown name"),
        ("(1 + x", "(", "never closed"),
        ("1 < x < 4", "<", "do not chain"),
        ("x && 1", "&", "`and`"),
        ("0,5", ",", "with a point"),
        ("1e999", "1e999", "too large"),
        ("clamp(x, 1)", "clamp", "clamp(x, low, high)"),
        ("[1] + 2", "+", "only in `interp"),
        ("interp(x, [1, 0], [0, 1])", "interp", "rising"),
        ("x *", "", "expected a number"),
    ] {
        let error = evaluate(text).unwrap_err();
        assert_eq!(&text[error.span], place, "{text}");
        assert!(error.message.contains(advice), "{text}: {}", error.message);
    }
}

#[test]
fn long_formulas_work_and_deep_ones_are_refused() {
    assert_eq!(evaluate(&["x"; 100_000].join("+")), Ok(300_000.0));
    for opening in ["(", "-", "x^", "not ", "sin("] {
        assert!(evaluate(&opening.repeat(100_000)).unwrap_err().message.contains("nested"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(3000) })]

    #[test]
    fn any_error_lies_within_the_text(text in r"(x|1|\.|e|[-+*/^<>=!(),\[\] ]|not |and |if|interp|ref|θ|²){0,12}") {
        if let Err(error) = evaluate(&text) {
            prop_assert!(text.get(error.span).is_some());
        }
    }
}

#[test]
fn a_long_interpolation_is_like_a_short_one() {
    let graph = Graph::new();
    // Every seventh point repeats its x, which makes a jump.
    let xs = graph.constants(&(0..1_000).map(|point| f64::from(point - point / 7)).collect::<Vec<_>>());
    let ys = graph.constants(&(0..1_000).map(|point| f64::from(point).sin()).collect::<Vec<_>>());
    let x = graph.variable();
    let long = upright_graph::Function::new(&graph, &[x], &[x.interpolate(&xs, &ys)]);
    assert!(long.size() < 100);
    for at in (-8..3_500).map(|quarter| f64::from(quarter) / 4.0) {
        let near = ((at * 7.0 / 6.0) as usize).clamp(5, 995);
        let short = graph.constant(at).interpolate(&xs[near - 5..near + 5], &ys[near - 5..near + 5]);
        assert_eq!(Some(long.evaluate(&[at])[0]), short.value(), "{at}");
    }
}
