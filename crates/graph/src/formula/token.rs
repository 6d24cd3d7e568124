//! Splits a formula into tokens.

use std::ops::Range;

use winnow::ascii::{digit0, digit1};
use winnow::combinator::{alt, opt, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{one_of, take_while};

use super::FormulaError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Word(&'a str),
    Symbol(&'a str),
    End,
}

pub(super) fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn continues_name(c: char) -> bool {
    starts_name(c) || c.is_ascii_digit()
}

/// The tokens with their places, ending with [`Token::End`].
pub(super) fn split(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, FormulaError> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let token =
            token(&mut rest).map_err(|_| FormulaError::new(stray(first), &(start..start + first.len_utf8())))?;
        tokens.push((token, start..text.len() - rest.len()));
        rest = rest.trim_start();
    }
    let end = text.trim_end().len();
    tokens.push((Token::End, end..end));
    Ok(tokens)
}

fn token<'a>(input: &mut &'a str) -> Result<Token<'a>, EmptyError> {
    let digits = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let number = (digits, opt((one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1))).take().parse_to();
    let name = || (one_of(starts_name), take_while(0.., continues_name));
    let word = (name(), repeat::<_, _, (), _, _>(0.., ('.', name()))).take();
    let symbol = alt(("**", "<=", ">=", "==", "!=", one_of(|c| "+-*/^<>()[],".contains(c)).take()));
    // Papers and web pages set a true minus sign.
    let minus = '−'.value("-");
    alt((number.map(Token::Number), word.map(Token::Word), alt((symbol, minus)).map(Token::Symbol))).parse_next(input)
}

fn stray(c: char) -> String {
    let advice = match c {
        '&' => "write `and`",
        '|' => "write `or`, or `abs(x)` for a magnitude",
        '!' | '~' => "write `not`",
        '=' => "compare with `==`, and give each equation a line of its own",
        '%' => "write `mod(a, b)` for a remainder, and start a comment with `#`",
        '·' | '×' | '∗' => "multiply with `*`",
        '²' | '³' => "write a power with `^`",
        '°' => "write degrees as in `14*deg`",
        '\'' | '’' | '′' => "a derivative can stand only on the left of `=`, so give this value a name of its own",
        '–' | '—' => "subtract with `-`",
        _ => "remove it",
    };
    format!("unexpected `{}`: {advice}", c.escape_debug().to_string().replace("\\'", "'"))
}
