//! What each command does. Results go to `output`; progress and remarks go to standard error.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::Failure;
use super::arguments::{Analyze, Command, Drive, Export, Identify, New, Rig, Run, Simulate, TestCase};
use super::terminal::{Bars, remark};
use crate::base::staging::Staging;
use crate::report::{Destination, facts, name_controller_file};
use crate::{Controller, Document, Ending, Job, STUDIES, Selection, Study};

type Done = Result<(), Failure>;

fn load(path: &Path, seed: Option<u64>) -> Result<Study, Failure> {
    let study = Study::load(path)?;
    study.chosen().iter().for_each(|choice| remark("chosen", choice));
    Ok(if let Some(seed) = seed { study.with_seed(seed) } else { study })
}

pub fn run(arguments: &Run, output: &mut impl Write) -> Done {
    let study = load(&arguments.study, arguments.seed)?;
    // A file named `...toml` has the stem `..`.
    let name = Some(study.name()).filter(|name| !name.trim_matches('.').is_empty()).unwrap_or("study");
    let folder = arguments.out.clone().unwrap_or_else(|| Path::new("results").join(name));
    Staging::check(&folder)?;
    let fixed_files = ["cases.csv", "report.html", "summary.json"].map(String::from);
    let files: Vec<_> = study.controller_names().into_iter().map(name_controller_file).chain(fixed_files).collect();
    Destination::new(&folder, study.document()).check_inputs(&files)?;
    let results = Job::default().run(arguments.threads.map(usize::from), || {
        let results = study.run_with(&Bars::default())?;
        results.write(&folder).map(|()| results)
    })?;

    let summary = results.summary();
    summary.warnings.iter().for_each(|warning| remark("warning", warning));
    let printed = match arguments.json {
        true => output.write_all(summary.to_json().as_bytes()),
        false => writeln!(output, "{summary}\nReport: {}", folder.join("report.html").display()),
    };
    let errors = summary
        .controllers
        .iter()
        .filter_map(|(name, about)| Some(format!("controller `{name}`: {}", about.error.as_ref()?)));
    match errors.reduce(|all, next| format!("{all}\nerror: {next}")) {
        Some(message) => Err(Failure::Job(message)),
        None => Ok(printed?),
    }
}

pub fn new(arguments: &New, output: &mut impl Write) -> Done {
    let Some(name) = &arguments.name else {
        let list: Vec<_> = STUDIES.iter().map(|study| (study.name.into(), study.description().into())).collect();
        return Ok(writeln!(
            output,
            "{}\nRun one with `upright run NAME`, or copy it with `upright new NAME`.",
            facts(&list, 0)
        )?);
    };
    let study = crate::BuiltIn::named(name.trim_end_matches(".toml"))?;
    let mut files = vec![(format!("{}.toml", study.name), study.text.to_string())];
    if let Some((model, text)) = study.model().filter(|_| arguments.model) {
        let file = format!("{model}-model.toml");
        files[0].1 = study.text.replacen(&format!("model = \"{model}\""), &format!("model = \"{file}\""), 1);
        files.push((file, text.into()));
    }
    let exists = |file: &str| {
        Failure::BadInput(format!("{file} exists, and is left as it is: move it, or work in another folder"))
    };
    if let Some((file, _)) = files.iter().find(|(file, _)| Path::new(file).exists()) {
        return Err(exists(file));
    }
    for (file, text) in &files {
        // Half a file would stand in the way of the next try.
        let write =
            |mut created: File| created.write_all(text.as_bytes()).inspect_err(|_| drop(std::fs::remove_file(file)));
        File::create_new(file).and_then(write).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => exists(file),
            _ => Failure::Job(format!("cannot write {file}: {error}")),
        })?;
    }
    let names: Vec<_> = files.iter().map(|(file, _)| file.as_str()).collect();
    Ok(writeln!(output, "Wrote {}. Run it with `upright run {}`.", names.join(" and "), names[0])?)
}

pub fn analyze(arguments: &Analyze, output: &mut impl Write) -> Done {
    let analysis = Document::open(&arguments.file)?.analyze()?;
    if arguments.json {
        return Ok(writeln!(output, "{:#}", serde_json::json!(analysis))?);
    }
    Ok(write!(output, "{analysis}")?)
}

pub fn simulate(arguments: &Simulate, output: &mut impl Write) -> Done {
    let Simulate { study, controller, which: TestCase { scenario, case, seed }, from } = arguments;
    let selection = Selection {
        controller: controller.as_deref(),
        scenario: scenario.as_deref(),
        case: *case,
        from: from.as_deref(),
    };
    let replay = load(study, *seed)?.replay_with(selection, &Bars::default())?;
    replay.write_csv(output)?;
    replay.warning().inspect(|warning| remark("warning", warning));
    Ok(())
}

pub fn identify(arguments: Identify, output: &mut impl Write) -> Done {
    let Identify { log, model, check, out, json, .. } = arguments;
    let target = out.as_ref().and_then(|out| out.canonicalize().ok());
    if let Some(read) = [&log]
        .into_iter()
        .chain(&model)
        .chain(&check)
        .find(|read| target.is_some() && read.canonicalize().ok() == target)
    {
        return Err(Failure::BadInput(format!("`--out` would overwrite {}: choose another file", read.display())));
    }
    let identify = crate::Identify {
        inputs: arguments.input,
        outputs: arguments.output,
        timing: crate::Timing { column: arguments.time, unit: arguments.time_unit, period: arguments.period },
        encoding: arguments.encoding,
        input_interpolation: arguments.input_interpolation,
        initial_input: arguments.initial_input,
        form: arguments.form,
        order: arguments.order,
        model: model.map(Document::open_model).transpose()?,
        fit: arguments.fit,
        segment: arguments.segment,
        check: check.map(Into::into),
    };
    let identified = identify.run(&log)?;
    let usual = || format!("{}.toml", log.file_stem().unwrap_or_default().display()).into();
    let files = identified.write(out.clone().unwrap_or_else(usual), out.is_some())?;

    let summary = identified.summary();
    summary.notes.iter().for_each(|note| remark("note", note));
    summary.warnings.iter().for_each(|warning| remark("warning", warning));
    if json {
        return Ok(output.write_all(summary.to_json().as_bytes())?);
    }
    writeln!(output, "{summary}\nModel: {}", files.model.display())?;
    files.plots.iter().try_for_each(|plot| writeln!(output, "Plot:  {}", plot.display()))?;
    let Some(study) = files.study.map(|study| study.display().to_string()) else { return Ok(()) };
    let quote = if study.contains(|c: char| !c.is_alphanumeric() && !"-_./".contains(c)) { "\"" } else { "" };
    Ok(writeln!(output, "Next:  upright run {quote}{study}{quote}")?)
}

pub fn export(arguments: &Export, output: &mut impl Write) -> Done {
    let name = arguments.name.clone().unwrap_or_else(|| crate::export::choose_export_name(&arguments.controller));
    let usual = crate::Export::new(arguments.to, &name);
    let export = crate::Export { steps: arguments.steps.unwrap_or(usual.steps), force: arguments.force, ..usual };
    let exported = Controller::load(&arguments.controller)?.export(export, &arguments.out)?;
    exported.warnings.iter().for_each(|warning| remark("warning", warning));
    exported.files.iter().try_for_each(|file| writeln!(output, "Wrote {}", file.display()))?;
    if arguments.to == crate::Target::C && name.eq_ignore_ascii_case("network") {
        writeln!(output, "For an ESP32, choose another `--name`: on Windows and macOS {name}.h hides its Network.h.")?;
    }
    Ok(writeln!(output, "{}\n{}", exported.precision, exported.step_time)?)
}

/// Is set by Ctrl-C, by a request to end, and by the terminal's closing.
fn interruption() -> Result<&'static AtomicBool, Failure> {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    let caught = ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed));
    caught.map(|()| &INTERRUPTED).map_err(|error| Failure::Job(format!("cannot catch Ctrl-C: {error}")))
}

pub fn drive(arguments: &Drive, output: &mut impl Write) -> Done {
    let Drive { controller, port, baud, reference, duration, log } = arguments;
    let free = || (1..).map(|number| PathBuf::from(format!("drive-{number}.csv"))).find(|path| !path.exists());
    let (controller, log) = (Controller::load(controller)?, log.clone().or_else(free).unwrap_or_default());
    let drive = crate::Drive {
        port,
        baud: *baud,
        references: reference,
        duration: *duration,
        log: &log,
        interrupted: interruption()?,
    };
    let driven = controller.drive(drive)?;
    driven.warning.iter().for_each(|warning| remark("warning", warning));
    let printed = writeln!(output, "{driven}Log: {}", log.display());
    match driven.ending {
        Ending::Fault(cause) => Err(Failure::Job(cause)),
        Ending::Finished | Ending::Interrupted => Ok(printed?),
    }
}

pub fn rig(arguments: &Rig, output: &mut impl Write) -> Done {
    let Rig { study, port, baud, which: TestCase { scenario, case, seed }, fast } = arguments;
    let selection = Selection { scenario: scenario.as_deref(), case: *case, ..Selection::default() };
    let (rig, interrupted) =
        (load(study, *seed)?.rig(selection, port.as_deref().map(|port| (port, *baud)))?, interruption()?);
    if let Some(terminal) = rig.terminal() {
        writeln!(output, "{terminal}")?;
        output.flush()?;
        remark("waiting", &format!("run `upright drive CONTROLLER.json --port {terminal}`"));
    }
    Ok(write!(output, "{}", rig.play(!fast, interrupted)?)?)
}

pub fn completions(shell: clap_complete::Shell, output: &mut impl Write) -> Done {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <Command as clap::CommandFactory>::command(), "upright", &mut script);
    Ok(output.write_all(&script)?)
}
