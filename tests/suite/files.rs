//! Tables of starts, controller files, and what a run writes.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use upright::{Controller, Result, Study};

use crate::support::{builtin, refusal, run, summary};

/// The starts that a file gives, as the cases' final states.
fn starts(bytes: &[u8]) -> Result<Vec<Vec<f64>>> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("starts.csv"), bytes).unwrap();
    let study = "plant.equations = \"x' = 0; v' = 0; w' = 0\"\nloop.period = 1\ncontrollers.none.kind = 'none'
        task = { duration = 1, starts = 'starts.csv', metrics = { a = 'final(x)', b = 'final(v)', c = 'final(w)' } }";
    fs::write(folder.path().join("study.toml"), study).unwrap();
    let results = Study::load(folder.path().join("study.toml"))?.run()?;
    Ok(results.outcomes("nominal", "none").unwrap().iter().map(|outcome| outcome.metrics.to_vec()).collect())
}

#[test]
fn starts_are_read_however_they_were_saved() {
    let utf16: Vec<u8> = "\u{feff}x\tv\r\n0.5\t-1\r\n2\t0.25\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "x,v\n0.5,-1\n2,0.25",
        "\u{feff}V , X \r\n-1, 0.5\r\n\r\n2.5e-1, +2\r\n,\r\n",
        "Starts of x\n\nx;v;\n0,5;-1;\n2;0,25;\n",
        "\"x (m)\",\"v [m/s]\"\r\"0,5\",\"-1\"\r\"2\",\"0,25\"\r",
        ",x,v\n0,0.5,-1\n1,2,0.25\n",
        "# x   v\n  0.5  −1\n# a remark\n  2  0.25\n",
        "x,v,remark\n0.5,-1,first try\n2,0.25,\n",
        "case,x,date,v,remark\nnominal,0.5,2026-03-04,-1,\n\"heavy,\nhot\",2,2026-03-05,0.25,3 kg more\nTotal,2.5,,-0.75\n",
        "x,v,remark\n0.5,-1,\"\n2,0.25,\"\n",
        "Exported,2026-03-04 12:00:00\nx,v\n0.5,-1\n2,0.25\n",
        "x,v\n-,-\n0.5,-1\n2,0.25\n",
        "x,v\nm,m/s\n0.5,-1\n2,0.25\n",
    ];
    for bytes in texts.iter().map(|text| text.as_bytes()).chain([&utf16[..]]) {
        assert_eq!(starts(bytes).unwrap(), [[0.5, -1.0, 0.0], [2.0, 0.25, 0.0]], "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn doubtful_starts_are_refused_at_their_line() {
    for (text, line, cause) in [
        ("x,vv\n1,2", 1, "did you mean `v`?"),
        ("1,2\n3,4", 1, "no line names the states"),
        ("x,x\n1,2", 1, "two columns"),
        ("x (deg),v\n1,2", 1, "degrees"),
        ("x,v\n1,2\n3", 3, "`v` is `` here"),
        ("x,v\n1,\n2,\n3,4", 2, "`v` is `` here"),
        ("x,v\n0.5,\n2,", 2, "`v` is `` here"),
        ("x,v\n1,fast\n2,slow", 2, "`fast`"),
        ("x,v\n1,12:00\n2,12:30", 2, "time stamps"),
        ("x,vv\n1,2\n2,about 3\n3,4", 1, "did you mean `v`?"),
        ("x,v\n1,2\nNaN,4", 3, "finite"),
        ("x,v\n1,2\nabout 3,4", 3, "`about 3`"),
        ("x,v\n1,2\n#N/A,4", 3, "`#N/A`"),
        ("x,v\n0,5,1,5", 2, "decimal commas"),
        ("x;v\n1,234;2", 2, "thousands"),
    ] {
        let message = starts(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains(&format!("starts.csv:{line}:")), "{message}");
    }
}

#[test]
fn a_saved_controller_gives_the_same_results_and_keeps_its_limits() {
    let folder = TempDir::new().unwrap();
    let text = builtin("double-pendulum-rig").replace("cases = 1000", "cases = 50").replace("input_delay = {", "# ")
        + "steps = 300";
    let results = run(&text);
    results.write(folder.path()).unwrap();
    let file = folder.path().join("controllers/network.json");
    let saved = format!(
        "{}[controllers.saved]\nkind = 'saved'\nfile = '{}'",
        text.split("[controllers").next().unwrap(),
        file.display()
    );
    let costs = |results: &upright::Results, name| {
        results.outcomes("other-rods", name).unwrap().iter().map(|outcome| outcome.cost).collect::<Vec<_>>()
    };
    assert_eq!(costs(&run(&saved), "saved"), costs(&results, "network"));

    let unlimited = saved
        .replace("limits = { u = [-30, 30] }", "")
        .replace("metrics = {", "metrics = { most = 'peak(u)',")
        .replace("0.08", "0.3");
    assert_eq!(
        run(&unlimited)
            .outcomes("nominal", "saved")
            .unwrap()
            .iter()
            .map(|outcome| outcome.metrics[0])
            .fold(0.0, f64::max),
        30.0
    );
    assert!(refusal(&saved.replace("period = 0.005", "period = 0.01")).contains("made for a period of 0.005 s"));
    assert!(refusal(&saved.replace("[\"x\", \"theta1\",", "[\"theta1\", \"x\",")).contains("they must agree"));

    let json = fs::read_to_string(file).unwrap();
    for (damaged, cause) in [
        (json[..json.len() / 2].to_string(), "not a whole controller file"),
        (json.replace("\"format\": 1", "\"format\": 2"), "upgrade Upright"),
        (json.replace("\"inputs\": [\"u\"]", "\"inputs\": []"), "do not agree"),
        (json.replace("{\"variable\":0}", "{\"variable\":999}"), "does not exist"),
    ] {
        assert!(Controller::from_json(&damaged).unwrap_err().message().contains(cause), "{cause}");
    }
}

fn files(folder: &Path) -> Vec<String> {
    let within = |entry: fs::DirEntry| match entry.file_name().into_string().unwrap() {
        name if entry.path().is_dir() => {
            files(&entry.path()).into_iter().map(|file| format!("{name}/{file}")).collect()
        }
        name => vec![name],
    };
    let mut names: Vec<String> = fs::read_dir(folder).unwrap().flatten().flat_map(within).collect();
    names.sort();
    names
}

#[test]
fn names_stay_text_and_stay_in_the_folder() {
    let folder = TempDir::new().unwrap();
    let out = folder.path().join("deep/out");
    let text = r#"
        plant = { equations = "x' = u", drawing = [{ circle = ["x", 0, 1] }] }
        loop.period = 0.1
        task = { duration = 1, cases = 3, start.x = [0, 1] }
        scenarios."../</script><img src=x>".input_delay = 0.1
        controllers."../../escape" = { kind = "gain", k = [1] }
        controllers."=1+1" = { kind = "gain", k = [2] }
        controllers."</script><img src=x>" = { kind = "gain", k = [3] }
    "#;
    run(text).write(&out).unwrap();
    let written = files(folder.path());
    assert!(
        written.iter().all(|file| file.starts_with("deep/out/"))
            && written.contains(&"deep/out/controllers/%2E%2E%2F%2E%2E%2Fescape.json".into())
    );
    for file in written.iter().filter(|file| file.ends_with(".html") || file.ends_with(".svg")) {
        assert!(!fs::read_to_string(folder.path().join(file)).unwrap().contains("<img"), "{file}");
    }
    assert!(fs::read_to_string(out.join("cases.csv")).unwrap().contains("\nnominal,'=1+1,0,succeeded,"));
    assert!(summary(text)["controllers"]["=1+1"].is_object());
}

#[test]
fn a_failed_write_leaves_earlier_results_and_other_files_whole() {
    let folder = TempDir::new().unwrap();
    let out = folder.path();
    let results = |names: &str| {
        run(&format!(
            "plant.transfer = '1/s'\n{}",
            names.chars().map(|name| format!("controllers.{name}.kind = 'none'\n")).collect::<String>()
        ))
    };
    results("a").write(out).unwrap();
    fs::write(out.join("figures/mine.svg"), "mine").unwrap();
    fs::create_dir(out.join("controllers/b.json")).unwrap();
    let contents = || files(out).into_iter().map(|file| (fs::read(out.join(&file)).unwrap(), file)).collect::<Vec<_>>();
    let before = contents();
    assert!(!results("ab").write(out).unwrap_err().is_bad_input());
    assert_eq!(contents(), before);
    results("c").write(out).unwrap();
    assert!(
        ["figures/mine.svg", "earlier-controllers/a.json", "controllers/c.json"]
            .iter()
            .all(|file| out.join(file).is_file())
    );
}

#[test]
fn long_names_give_figures_of_their_own() {
    let (folder, name) = (tempfile::tempdir().unwrap(), "長".repeat(60));
    let law = |end| format!("controllers.'{name}{end}' = {{ kind = 'bel', variant = 'paper' }}\n");
    let text = format!("plant.transfer = '1/(s + 1)'\nscenarios.'{name}'.input_delay = 0.1\n{}{}", law(1), law(2));
    crate::support::run(&text).write(folder.path()).unwrap();
    assert_eq!(files(folder.path()).iter().filter(|file| file.contains("learning.")).count(), 4);
}
