//! The one error type.

use std::fmt;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::source::Place;

/// The result of anything that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a job stopped. It displays as a message, with the line and column at fault where there is one.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    place: Place,
    bad_input: bool,
    is_over_limit: bool,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error in what the user gave.
    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Place::default(), bad_input: true, is_over_limit: false, cause: None }
    }

    /// Input that is past one of the stated limits.
    pub(crate) fn over_limit(message: impl Into<String>) -> Self {
        Self { is_over_limit: true, ..Self::input(message) }
    }

    /// A failure of the job itself, such as a full disk.
    pub(crate) fn job(message: impl Into<String>) -> Self {
        Self { bad_input: false, ..Self::input(message) }
    }

    /// A failure of code that another program supplied.
    pub(crate) fn caused_by(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        let error = Self::job(cause.to_string());
        Self { cause: Some(Arc::new(cause)), ..error }
    }

    /// Points at `place`, unless the error already points somewhere more exact.
    pub(crate) fn at(self, place: &Place) -> Self {
        if self.place.located().is_some() { self } else { Self { place: place.clone(), ..self } }
    }

    /// Whether it ends a run even if it arose in the design of one controller among several. One that points into the
    /// study's text, or that passes a limit, is a fault to correct first.
    pub(crate) fn is_fatal(&self) -> bool {
        self.place.located().is_some() || self.is_over_limit || !self.bad_input
    }

    /// Says what was being done.
    pub(crate) fn during(self, activity: impl fmt::Display) -> Self {
        Self { message: format!("{activity}: {}", self.message), ..self }
    }

    /// Adds a sentence.
    pub(crate) fn adding(self, advice: &str) -> Self {
        let stop = if self.message.ends_with('?') { "" } else { "." };
        Self { message: format!("{}{stop} {advice}", self.message), ..self }
    }

    /// Replaces all after the first sentence with more specific `advice`.
    pub(crate) fn with_advice(self, advice: &str) -> Self {
        Self { message: self.message.split(". ").next().unwrap_or_default().into(), ..self }.adding(advice)
    }

    /// Whether the input was at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.bad_input
    }

    /// The message without the excerpt of the file.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let excerpt = self.place.located().map(|(source, span)| {
            Snippet::source(&source.text).path(&source.name).annotation(AnnotationKind::Primary.span(span.clone()))
        });
        let report = Group::with_title(Level::ERROR.no_name().primary_title(&self.message)).elements(excerpt);
        formatter.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

/// The message for a name that is not among `known`: it suggests the nearest, or lists them.
pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let name: String = name.chars().take(super::limits::NAME_LENGTH).collect();
    let distance = |other: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let candidates = known.iter().map(AsRef::as_ref).filter(|other| other.len() <= 4 * super::limits::NAME_LENGTH);
    let nearest = candidates.map(|other| (distance(other), other)).min_by_key(|&(distance, _)| distance);
    let advice = match nearest {
        None => "there is none here".into(),
        Some((distance, other)) if distance <= name.len().div_ceil(3).max(name.len().min(3) - name.len().min(1)) => {
            format!("did you mean `{other}`?")
        }
        Some((_, other)) if known.len() > 24 => format!("the nearest is `{other}`"),
        Some(_) => format!("choose from {}", quoted(&known)),
    };
    format!("unknown {what} `{name}`: {advice}")
}

/// Names in backticks, between commas.
pub fn quoted<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}
