//! Each fault gets a message that says what to do, at its line and column.

use proptest::prelude::*;
use upright::Study;

use crate::support::{builtin, properties, refusal};

const GOOD: &str = r#"[plant]
equations = """
  x' = v        # a comment
  v' = u - k*x
  k  = 2*m
"""
parameters = { m = 1 }
[loop]
period = 0.1
limits = { u = [-1, 1] }
[task]
duration = 1
start = { x = 1 }
cost = "x^2"
[controllers.lqr]
kind = "lqr"
q = [1, 1]
"#;

#[test]
fn faults_are_pointed_at() {
    for (good, bad, place, advice) in [
        ("u - k*x", "u - kk*x", "4:12", "unknown name `kk`: did you mean `k`?"),
        ("u - k*x", "u - sine(x)", "4:12", "did you mean `sin`?"),
        ("u - k*x", "u - k x", "4:14", "needs its `*`"),
        ("2*m", "2*j\n  j = k", "5:3", "circular definition, k → j → k"),
        ("k  = 2*m", "v = 2", "5:3", "`v` is defined twice"),
        ("x' = v", "x'' = v", "3:3", "two equations"),
        ("x' = v", "x' = x", "15:1", "the mode at +1 does not decay and cannot be reached"),
        ("2*m", "2*m + 1/x", "15:1", "operating point"),
        ("m = 1", "m = nan", "7:20", "must be a finite number"),
        ("period = 0.1", "period = 0", "9:10", "`period` must be greater than zero"),
        ("period = 0.1", "perod = 0.1", "9:1", "did you mean `period`?"),
        ("period = 0.1", "period = 0,1", "9:11", "not valid TOML"),
        ("period = 0.1", "period = 0.1\ninput_delay = -0.1", "10:15", "`input_delay` cannot be negative"),
        ("period = 0.1", "period = 0.1\ninput_delay = 1e9", "1:2", "limit of 100000 periods"),
        ("[-1, 1]", "[1, -1]", "10:16", "lower end must come first"),
        ("{ x = 1 }", "{ X = 1 }", "13:11", "unknown state `X`: did you mean `x`?"),
        ("duration = 1", "duration = 1e12", "12:12", "over the limit"),
        ("duration = 1", "duration = 1e6\ncases = 1e6", "11:2", "the limits are 1e11 steps"),
        ("\"x^2\"", "\"x^2 + ref(w)\"", "14:19", "unknown output `w`"),
        ("cost = \"x^2\"", "metrics.e = \"abs(x)\"", "14:14", "use `mean`"),
        ("cost = \"x^2\"", "metrics.e = \"rms(x - mean(x))\"", "14:14", "no other summary inside"),
        ("\"lqr\"", "\"lqq\"", "16:8", "did you mean `lqr`?"),
        ("[1, 1]", "[1, 1, 1]", "17:5", "has 3 entries, but needs 2, one for each state (x, v)"),
        ("[1, 1]", "[[1, 2], [2, 1]]", "17:5", "Q has the eigenvalue -1"),
        ("[1, 1]", "[1, 1]\nr = [0]", "18:5", "positive definite"),
        ("\"lqr\"\nq = [1, 1]", "\"gain\"\nk = [1]", "17:5", "is 1 × 1, but must be 1 × 2"),
        ("\"lqr\"\nq = [1, 1]", "\"network\"\nteacher = \"lqr\"", "15:1", "circular definition"),
        ("\"lqr\"\nq = [1, 1]", "\"pid\"", "15:1", "say which output each input steers"),
        ("\"lqr\"\nq = [1, 1]", "\"equations\"\nequations = \"w = x\"", "17:13", "no equation sets the input `u`"),
        ("\"lqr\"\nq = [1, 1]", "\"saved\"\nfile = \"none.json\"", "17:8", "cannot read none.json"),
        (
            "q = [1, 1]",
            "q = [1, 1]\n[controllers.n]\nkind = 'network'\nteacher = 'lqr'\nhidden = [5000, 5000]",
            "18:1",
            "the limits are",
        ),
        ("[plant]", "format = 2\n[plant]", "1:10", "upgrade Upright"),
    ] {
        for text in [GOOD.replacen(good, bad, 1), GOOD.replacen(good, bad, 1).replace('\n', "\r\n")] {
            let message = refusal(&text);
            assert!(message.contains(advice) && message.contains(&format!("study:{place}\n")), "{message}");
        }
    }
}

#[test]
fn impossible_plants_name_their_cause() {
    for (plant, kind, cause) in [
        ("transfer = '(s + 1)^2/(s + 2)'", "pid", "improper"),
        ("transfer = 'exp(s)/(s + 1)'", "pid", "a delay cannot be negative"),
        ("transfer = 'exp(-s)/s + 1/(s + 1)'", "pid", "different dead times"),
        ("transfer = '1/(s - s)'", "pid", "divides by zero"),
        ("transfer = '1/s^0.5'", "pid", "whole number"),
        ("transfer = '1/((s + 1)^30*(s + 2)^30)'", "pid", "limit of 40"),
        ("a = [[2, 0], [0, -1]], b = [1, 1], c = [0, 1]", "lqr", "the mode at +2 does not decay and is unobservable"),
        ("a = [[2, 0], [0, -1]], b = [1, 1], c = [0, 1]", "pid", "no tuning of this law stabilises"),
        ("a = [[0, 1], [0, 0]], b = [[1], [1], [1]]", "lqr", "is 3 × 1, but must be 2 × 1"),
        ("a = [[0, 1], [0]], b = [1, 1]", "lqr", "has 1 entries in this row"),
        ("model = 'double-pendulm'", "lqr", "did you mean `double-pendulum`?"),
    ] {
        let message = refusal(&format!("plant = {{ {plant} }}\ncontrollers.c.kind = '{kind}'"));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn sizes_past_the_limits_are_refused_and_those_below_work() {
    let chain = |length: usize| {
        let helpers: String = (0..length).map(|i| format!("h{i} = h{} + 1\n", i + 1)).collect();
        GOOD.replace("k  = 2*m", &format!("k = h0/{length}\n{helpers}h{length} = 0"))
    };
    assert!(Study::from_toml(&chain(4_000)).unwrap().run().is_ok());
    assert!(refusal(&chain(6_000)).contains("the limit is 5000"));
    assert!(refusal(&GOOD.replace("x^2", &"(".repeat(10_000))).contains("nested more than 100"));
    assert!(refusal(&GOOD.replace("[1, 1]", &"[".repeat(10_000))).contains("not valid TOML"));
}

proptest! {
    #![proptest_config(properties(600))]

    #[test]
    fn no_number_in_a_study_causes_a_panic(
        place: prop::sample::Index,
        value in prop::sample::select(vec!["0", "-1", "1e-99", "1e99", "1e-9", "1e9", "inf", "nan", "[]", "[0, 0]", "{}", "'x'", "true", "0.5"]),
    ) {
        let text = builtin("dc-motor").replace("cases = 200", "cases = 2").replace("duration = 4", "duration = 0.1") + "[tuning]\nbudget = 4000\ncases = 1";
        let is_digit = |c: char| c.is_ascii_digit() || c == '.';
        let starts: Vec<usize> = text.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at).filter(|&at| !text[..at].ends_with(is_digit)).collect();
        let start = *place.get(&starts);
        let changed = format!("{}{value}{}", &text[..start], text[start..].trim_start_matches(is_digit));
        // A billion of anything that is allowed would only take long.
        prop_assume!(value != "1e9" || !text[..start].ends_with("budget = "));
        let folder = tempfile::TempDir::new().unwrap();
        if let Err(error) = Study::from_toml(&changed).and_then(|study| study.run()?.write(folder.path())) {
            prop_assert!(error.is_bad_input() && !error.to_string().is_empty(), "{error}");
        }
    }
}
